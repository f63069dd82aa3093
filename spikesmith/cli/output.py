"""What commands print: one JSON object, or text for people."""

import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from behavioral.plotting import save_figure
from spikesmith.cli.progress import show_progress


def emit(as_json: bool, result: Mapping[str, Any], text: str) -> None:
    """Print `result` as strict JSON (NaN and infinity become null), or else print `text`."""
    show_progress.clear()
    print(json.dumps(_plain(result), allow_nan=False) if as_json else text)


def note(text: str) -> None:
    """Tell the user something without touching standard output."""
    show_progress.clear()
    print(text, file=sys.stderr)


def save_plot(result: Any, path: Path | None) -> None:
    """Draw `result` if the user asked for a plot."""
    if path is not None:
        save_figure(result.plot(), path)


def text_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if hasattr(value, "as_dict"):
        return _plain(value.as_dict())
    return str(value) if isinstance(value, Path) else value
