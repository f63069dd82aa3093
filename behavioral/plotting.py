"""The look that all plots share. Importing this module does not import Matplotlib."""

from __future__ import annotations

import functools
import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

from behavioral.errors import InputError
from behavioral.files import write_atomic

if TYPE_CHECKING:
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay distinct under colour blindness.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
TRANSISTOR_COLOR, MODEL_COLOR = COLORS[:2]
GUIDE_COLOR = "#777777"


def new_figure(
    rows: int = 1, columns: int = 1, size: tuple[float, float] | None = None, **options: Any
) -> tuple[Figure, Any]:
    """A figure and its axes, like `pyplot.subplots` but with no global state and no display."""
    from matplotlib.figure import Figure

    size = size or (3.0 + 3.4 * columns, 1.2 + 2.4 * rows)
    figure = Figure(figsize=size, dpi=110, layout="constrained")
    # Notebooks show figures made without pyplot only through this hook.
    figure._repr_png_ = functools.partial(figure_bytes, figure)  # type: ignore[attr-defined]
    axes = figure.subplots(rows, columns, **options)
    for panel in figure.axes:
        panel.set_prop_cycle(color=COLORS)
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(color="#e6e6e6", linewidth=0.6)
        panel.set_axisbelow(True)
        panel.tick_params(labelsize=9)
    return figure, axes


def label_axis(axis: Axis, label: str, unit: str) -> None:
    """Name `axis` (`axes.xaxis`) and print its SI values with prefixes. Set its scale first."""
    from matplotlib.ticker import EngFormatter, NullFormatter

    axis.set_label_text(label)
    axis.set_major_formatter(EngFormatter(unit=unit) if unit else "{x:,.8g}")
    axis.set_minor_formatter(NullFormatter())


def figure_bytes(figure: Figure, image_format: str = "png") -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=image_format)
    return buffer.getvalue()


def image_format_of(path: str | Path) -> str:
    image_format = Path(path).suffix.lower().removeprefix(".")
    if image_format not in ("png", "svg", "pdf"):
        raise InputError(f"{path}: a plot's name must end in .png, .svg or .pdf")
    return image_format


def save_figure(figure: Figure, path: str | Path) -> None:
    """Write `figure` whole or not at all, in the format that the ending of `path` names."""
    write_atomic(path, figure_bytes(figure, image_format_of(path)))
