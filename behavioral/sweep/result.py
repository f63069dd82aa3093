"""What a sweep returns: labelled arrays that save to netCDF and CSV."""

import csv
import io
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from behavioral.errors import InputError
from behavioral.files import PathLike, write_atomic
from behavioral.sweep.netcdf import FAILURE, as_dataset, load_netcdf, save_netcdf, unused

if TYPE_CHECKING:
    import xarray
    from matplotlib.figure import Figure

_LEGEND_ENTRIES = 12


@dataclass(frozen=True, eq=False)
class SweepResult:
    """One array per result, with one dimension per axis.

    A failed point holds NaN or "", and its reason is in ``failure``. A result that is itself an
    array has a last dimension of its own, padded with NaN.
    """

    axes: Mapping[str, Sequence[Any]]
    arrays: Mapping[str, NDArray[Any]]

    @classmethod
    def gather(
        cls, axes: Mapping[str, Sequence[Any]], outcomes: Sequence[Mapping[str, Any] | str]
    ) -> "SweepResult":
        """From each point's values, or reason for failing, with the last axis varying fastest."""
        shape = tuple(map(len, axes.values()))
        rows = [{FAILURE: row} if isinstance(row, str) else row for row in outcomes]
        names = dict.fromkeys(name for row in rows for name in row if name != FAILURE)
        columns = {name: _column([row.get(name) for row in rows]) for name in names}
        columns[FAILURE] = np.array([row.get(FAILURE, "") for row in rows], dtype=object)
        return cls(axes, {n: c.reshape(shape + c.shape[1:]) for n, c in columns.items()})

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self.arrays:
            cause = f" (the first failure: {self.failures[0][1]})" if self.failures else ""
            raise InputError(f"no result {name!r:.60}; there are {', '.join(self.arrays)}{cause}")
        return self.arrays[name]

    def rows(self) -> Iterator[dict[str, Any]]:
        """Each point with its results."""
        for index in np.ndindex(self.arrays[FAILURE].shape):
            point = {
                name: axis[at] for (name, axis), at in zip(self.axes.items(), index, strict=True)
            }
            yield point | {name: array[index] for name, array in self.arrays.items()}

    @cached_property
    def failures(self) -> list[tuple[dict[str, Any], str]]:
        """Each failed point, and why it failed."""
        reasons = zip(product(*self.axes.values()), self.arrays[FAILURE].flat, strict=True)
        return [(dict(zip(self.axes, at, strict=True)), why) for at, why in reasons if why]

    @cached_property
    def dataset(self) -> "xarray.Dataset":
        return as_dataset(self.axes, self.arrays)

    def save(self, path: PathLike) -> None:
        """Write netCDF (``.nc``), or CSV (``.csv``) with one row per point."""
        suffix = Path(path).suffix.lower()
        if suffix == ".csv":
            write_atomic(path, self._csv())
        elif suffix == ".nc":
            save_netcdf(path, self.axes, self.arrays)
        else:
            raise InputError(f"{path}: a sweep is saved as .nc or .csv")

    @classmethod
    def load(cls, path: PathLike) -> "SweepResult":
        """Read a netCDF file written by `save`."""
        return cls(*load_netcdf(path))

    def plot(self) -> "Figure":
        """Each numeric result against the longest axis, one line for each value of the others."""
        from behavioral.plotting import new_figure

        names = [n for n, a in self.arrays.items() if a.dtype == float and a.ndim == len(self.axes)]
        if not names:
            raise InputError("this sweep has no numeric result to plot")
        along = max(self.axes, key=lambda name: len(self.axes[name]))
        others = {name: values for name, values in self.axes.items() if name != along}
        labels = [", ".join(map("{} = {}".format, others, at)) for at in product(*others.values())]
        figure, panels = new_figure(len(names), sharex=True, squeeze=False)
        for name, panel in zip(names, panels[:, 0], strict=True):
            curves = np.moveaxis(self.arrays[name], list(self.axes).index(along), 0)
            lines = panel.plot(self.axes[along], curves.reshape(len(curves), -1), ".-")
            panel.set_ylabel(name, parse_math=False)
        panel.set_xlabel(along, parse_math=False)
        if others and len(labels) <= _LEGEND_ENTRIES:
            for text in figure.legend(lines, labels, loc="outside right upper").get_texts():
                text.set_parse_math(False)
        return figure

    def _csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        for number, row in enumerate(self.rows()):
            cells: dict[str, Any] = {}
            for name, value in row.items():
                if isinstance(value, np.ndarray):
                    cells |= {unused(f"{name}_{k}", row): v for k, v in enumerate(value)}
                else:
                    cells[name] = value
            if number == 0:
                writer.writerow(map(_csv_cell, cells))
            writer.writerow(map(_csv_cell, cells.values()))
        return text.getvalue()


def _column(values: list[Any]) -> NDArray[Any]:
    if any(isinstance(value, str) for value in values):
        return np.array(["" if value is None else str(value) for value in values], dtype=object)
    if not any(isinstance(value, list) for value in values):
        return np.array(values, dtype=float)
    rows = [np.array([] if value is None else value, dtype=float, ndmin=1) for value in values]
    column = np.full((len(rows), max(1, *map(len, rows))), np.nan)
    for target, row in zip(column, rows, strict=True):
        target[: len(row)] = row
    return column


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        # A spreadsheet would run text that starts like a formula.
        return f"'{value}" if value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
    return "" if isinstance(value, float) and math.isnan(value) else value
