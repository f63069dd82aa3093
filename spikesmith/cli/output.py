"""What commands print: one JSON object, or text for people."""

import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from behavioral.errors import SpikesmithError
from behavioral.files.folder import output_folder
from behavioral.plotting import save_figure
from spikesmith.cli.options import REPORT
from spikesmith.cli.progress import show_progress

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from spikesmith.report import Report

_at_end = ExitStack()


def emit(as_json: bool, result: Mapping[str, Any], text: str) -> None:
    """Print `result` as strict JSON (NaN and infinity become null), or else print `text`."""
    show_progress.clear()
    print(json.dumps(_plain(result), allow_nan=False) if as_json else text)


def note(text: str) -> None:
    """Tell the user something without touching standard output."""
    show_progress.clear()
    print(text, file=sys.stderr)


def save_plot(result: Any, path: Path | None, *arguments: Any) -> None:
    """If the user asked for a plot, draw `result` when the command ends."""
    if path is not None:
        _at_end.callback(_write_plot, path, partial(result.plot, *arguments))


def save_report(
    folder: Path, report: "Callable[[], Report]", tables: Callable[[Path], None] | None = None
) -> None:
    """When the command ends, make `folder` hold this run's report and tables."""
    _at_end.callback(_write_report, folder, report, tables)


@contextmanager
def plotting_last() -> Iterator[None]:
    """Run a command and then draw, so that no result is lost to a plot.

    Nor is a drawing lost to another, or to a reader that closes standard output.
    """
    with _at_end:
        try:
            yield
            sys.stdout.flush()
        except KeyboardInterrupt:
            _at_end.pop_all()
            raise


def _write_plot(path: Path, draw: "Callable[[], Figure]") -> None:
    with _drawing(path):
        save_figure(draw(), path)


def _write_report(
    folder: Path, report: "Callable[[], Report]", tables: Callable[[Path], None] | None
) -> None:
    with output_folder(folder) as staging:
        if tables is not None:
            tables(staging)
        try:
            with _drawing(folder / REPORT):
                report().save(staging / REPORT)
            return
        except (SpikesmithError, KeyboardInterrupt) as error:
            if tables is None:
                raise
            failure = error  # Raised once the tables are in place.
    raise failure


@contextmanager
def _drawing(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = error if isinstance(error, SpikesmithError) else repr(error)
        raise SpikesmithError(f"the results stand, but {path} was not drawn: {cause}") from error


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
