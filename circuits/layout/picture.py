"""A picture of a chip's masks."""

from typing import TYPE_CHECKING

import numpy as np

from circuits.layout.chip import Chip

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Each mask's name in the legend, its colour and its opacity, from the bottom up.
_LOOKS = {
    "well": ("n-well", "#f3ecd2", 1.0),
    "poly": ("gates", "#eba58a", 1.0),
    "diffusion": ("diffusion", "#009e73", 0.45),
    "local": ("local interconnect", "#777777", 0.8),
    "metal1": ("metal 1", "#0072b2", 0.9),
    "metal2": ("metal 2", "#8e3a8e", 0.9),
    "plate": ("MIM capacitors", "#56b4e9", 0.3),
    "metal4": ("metal 4", "#000000", 0.8),
}
_INCHES = 12.0
_MOST_NAMES = 150


def plot_chip(chip: Chip, title: str) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch, PathPatch
    from matplotlib.path import Path

    width, height = chip.width / 1000, chip.height / 1000
    scale = _INCHES / max(width, 1.4 * height)
    size = max(width * scale, 9.0) + 1.0, height * scale + 1.9
    figure = Figure(figsize=size, dpi=160)
    axes = figure.add_axes((0.75 / size[0], 1.2 / size[1], 1 - 1.0 / size[0], 1 - 1.9 / size[1]))
    for layer, (_, colour, opacity) in _LOOKS.items():
        pieces = [np.reshape(chip.shapes.boxes.get(layer, ()), (-1, 4))]
        for _, master, x, y in chip.cells:
            pieces.append(
                np.reshape(master.shapes.boxes.get(layer, ()), (-1, 4)) + np.tile([x, y], 2)
            )
        corners = np.concatenate(pieces)[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2) / 1000
        path = Path.make_compound_path_from_polys(corners)
        axes.add_artist(PathPatch(path, color=colour, alpha=opacity, linewidth=0, snap=False))
    behind = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.8}
    for instance, master, x, y in chip.cells if len(chip.cells) <= _MOST_NAMES else ():
        top = y + master.cell.rows * chip.technology.rules.pitch
        axes.text(
            x / 1000 + 2.5,
            top / 1000 - 1.5,
            instance.name.lstrip("_"),
            size=6,
            va="top",
            bbox=behind,
        )
    _name_pins(axes, chip, scale)
    handles = [
        Patch(color=colour, alpha=alpha, label=name) for name, colour, alpha in _LOOKS.values()
    ]
    figure.legend(
        handles=handles, loc="lower center", ncols=len(handles), frameon=False, fontsize=8
    )
    figure.suptitle(
        f"{title}: {width:g} × {height:g} µm, {width * height / 1e6:.3g} mm²", parse_math=False
    )
    axes.set(xlim=(0, width), ylim=(0, height), aspect="equal", xlabel="µm", ylabel="µm")
    axes.tick_params(labelsize=8)
    axes.tick_params("x", length=0, pad=22)
    return figure


def _name_pins(axes: "Axes", chip: Chip, scale: float) -> None:
    """Names that would overlap are moved to the right."""
    free = {True: -np.inf, False: -np.inf}
    for text, _, box, _ in sorted(chip.shapes.labels, key=lambda label: label.box)[:_MOST_NAMES]:
        is_top, x = box[1] > 0, box[0] / 1000
        free[is_top] = max(x, free[is_top] + 0.1 / scale)
        y = chip.height / 1000 + 0.03 / scale if is_top else -0.03 / scale
        side = "bottom" if is_top else "top"
        axes.text(free[is_top], y, text, size=6, color="#8e3a8e", rotation=90, ha="center", va=side)
