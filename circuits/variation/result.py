"""The tables of a variation study."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from behavioral.conditions import Conditions
from behavioral.errors import InputError
from behavioral.files import PathLike
from behavioral.files.folder import output_folder
from behavioral.rates import Proportion
from behavioral.stimulus import Floats
from behavioral.sweep.result import FAILURE, SweepResult
from circuits.variation.verdict import NOT_SIMULATED, OUTCOMES, PASSED

if TYPE_CHECKING:
    from matplotlib.figure import Figure

EDGES = ("low_edge_s", "high_edge_s")
TABLE_FILES = [f"{n}.{end}" for n in ("conditions", "trims", "mismatch") for end in ("nc", "csv")]


@dataclass(frozen=True, eq=False)
class Variation:
    """What each chip did."""

    engine: str
    """The engine that ran the mismatch samples."""
    nominal: Conditions
    window: tuple[float, float] | None
    left_out: tuple[str, ...]
    """Trials that the nominal chip itself fails, and that no chip was therefore held to."""
    tables: Mapping[str, SweepResult]
    """Those that were asked for, of ``conditions``, ``trims`` and ``mismatch``."""

    def table(self, name: str) -> SweepResult:
        if name not in self.tables:
            raise InputError(f"this study has no table {name!r}; it has {', '.join(self.tables)}")
        return self.tables[name]

    def rows(self, name: str) -> list[dict[str, Any]]:
        """One row a chip. A chip that could not be simulated says so, and why, in its outcome."""
        rows = list(self.table(name).rows())
        for row in rows:
            if reason := row.pop(FAILURE):
                row |= {"outcome": NOT_SIMULATED, "where": reason}
        return rows

    def outcomes(self, name: str) -> dict[str, int]:
        """How many chips of a table had each outcome."""
        table = self.table(name)
        found = table.arrays.get("outcome", np.full(table[FAILURE].shape, ""))
        counts = Counter(outcome or NOT_SIMULATED for outcome in found.ravel().tolist())
        return {outcome: counts[outcome] for outcome in reversed(OUTCOMES) if counts[outcome]}

    @property
    def mismatch_yield(self) -> Proportion:
        """The chips that pass every trial; one that could not be simulated counts as failing."""
        counts = self.outcomes("mismatch")
        return Proportion(counts.get(PASSED, 0), sum(counts.values()))

    def shifts(self, name: str) -> dict[str, Floats]:
        """Each chip's window edges against the design, or else its worst spike time, as shares."""
        arrays = self.table(name).arrays
        if self.window is not None and EDGES[0] in arrays:
            pairs = zip(("low edge", "high edge"), EDGES, self.window, strict=True)
            return {label: arrays[key].ravel() / designed - 1 for label, key, designed in pairs}
        return {"spike time": arrays["timing_shift"].ravel()} if "timing_shift" in arrays else {}

    def spreads(self, name: str) -> dict[str, dict[str, float]]:
        """Statistics of each of `shifts`, over the chips where it could be measured."""
        spreads = {}
        for label, shifts in self.shifts(name).items():
            if len(known := shifts[np.isfinite(shifts)]):
                least, low, high, most = np.percentile(known, [0, 2.5, 97.5, 100]).tolist()
                spreads[label] = {
                    "mean": float(known.mean()),
                    "sigma": float(known.std(ddof=1)) if len(known) > 1 else np.nan,
                    "min": least, "p2_5": low, "p97_5": high, "max": most,
                }  # fmt: skip
        return spreads

    def as_dict(self) -> dict[str, Any]:
        """A summary; of the mismatch samples it lists only those that fail."""
        summary: dict[str, Any] = {"window_s": self.window, "left_out": self.left_out}
        for name in self.tables:
            summary[name] = {"outcomes": self.outcomes(name), "shifts": self.spreads(name)}
            if name == "mismatch":
                failing = [row for row in self.rows(name) if row["outcome"] != PASSED]
                summary[name] |= {"engine": self.engine, "yield": self.mismatch_yield.as_dict()}
                summary[name]["failing"] = failing
            else:
                summary[name]["chips"] = self.rows(name)
        return summary

    def save(self, folder: PathLike) -> None:
        """Write each table as netCDF and as CSV, in place of an earlier study's files."""
        with output_folder(folder) as staging:
            for file in map(Path, TABLE_FILES):
                if file.stem in self.tables:
                    self.tables[file.stem].save(staging / file)

    def plot(self) -> "Figure":
        """A map of the conditions, and the spread under mismatch."""
        from circuits.variation.plot import plot_variation

        return plot_variation(self)
