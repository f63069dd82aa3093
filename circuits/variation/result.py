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
from behavioral.plotting import new_figure
from behavioral.rates import Proportion
from behavioral.stimulus import Floats
from behavioral.sweep.result import FAILURE, SweepResult
from circuits.variation.measure import EDGES
from circuits.variation.plot import draw_conditions, draw_mismatch
from circuits.variation.verdict import NOT_SIMULATED, OUTCOMES, PASSED

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TABLES = ("conditions", "trims", "mismatch", "replays")
TABLE_FILES = [f"{name}.{end}" for name in _TABLES for end in ("nc", "csv")]


def chip_rows(table: SweepResult) -> list[dict[str, Any]]:
    """A table's rows, with each failure of the simulator as an outcome."""
    rows = list(table.rows())
    for row in rows:
        if reason := row.pop(FAILURE):
            row |= {"outcome": NOT_SIMULATED, "where": reason}
        if "agrees" in row:
            row["agrees"] = bool(row["agrees"])
    return rows


@dataclass(frozen=True, eq=False)
class Variation:
    """What each chip did."""

    engine: str
    """The engine that ran the mismatch samples."""
    conditions_engine: str
    """The engine that ran the conditions and the trims."""
    nominal: Conditions
    window: tuple[float, float] | None
    left_out: tuple[str, ...]
    """Trials that the nominal chip itself fails, and that no chip was therefore held to."""
    tables: Mapping[str, SweepResult]
    """Those that were asked for, of ``conditions``, ``trims``, ``mismatch`` and ``replays``."""

    def table(self, name: str) -> SweepResult:
        if name not in self.tables:
            raise InputError(f"this study has no table {name!r}; it has {', '.join(self.tables)}")
        return self.tables[name]

    def rows(self, name: str) -> list[dict[str, Any]]:
        """One row a chip. A chip that could not be simulated says so, and why, in its outcome."""
        return chip_rows(self.table(name))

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

    @property
    def confirmed(self) -> bool | None:
        """Whether ngspice agrees on every chip that it replayed; None if it replayed none."""
        return bool(self.tables["replays"]["agrees"].all()) if "replays" in self.tables else None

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
                    "chips": len(known),
                    "mean": float(known.mean()),
                    "sigma": float(known.std(ddof=1)) if len(known) > 1 else np.nan,
                    "min": least, "p2_5": low, "p97_5": high, "max": most,
                }  # fmt: skip
        return spreads

    def as_dict(self) -> dict[str, Any]:
        """A summary; of the mismatch samples it lists only those that fail."""
        summary: dict[str, Any] = {"window_s": self.window, "left_out": self.left_out}
        for name in self.tables:
            if name == "replays":
                summary[name] = {"agree": self.confirmed, "chips": self.rows(name)}
                continue
            summary[name] = {"outcomes": self.outcomes(name), "shifts": self.spreads(name)}
            if name == "mismatch":
                failing = [row for row in self.rows(name) if row["outcome"] != PASSED]
                summary[name] |= {"engine": self.engine, "yield": self.mismatch_yield.as_dict()}
                summary[name]["failing"] = failing
            else:
                summary[name] |= {"engine": self.conditions_engine, "chips": self.rows(name)}
        return summary

    def save(self, folder: PathLike) -> None:
        """Write each table as netCDF and as CSV, in place of an earlier study's files."""
        with output_folder(folder) as staging:
            for file in map(Path, TABLE_FILES):
                if file.stem in self.tables:
                    self.tables[file.stem].save(staging / file)

    def plot(self) -> "Figure":
        """A map of the conditions, and the spread under mismatch."""
        count = len(self.tables.keys() & {"conditions", "mismatch"})
        figure, _ = new_figure(count, size=(9, 3.4 * count))
        if "conditions" in self.tables:
            axes, shifts = self.tables["conditions"].axes, self.shifts("conditions")
            outcomes = [row["outcome"] for row in self.rows("conditions")]
            draw_conditions(figure.axes[0], axes, outcomes, shifts, self.conditions_engine)
        if "mismatch" in self.tables:
            title = f"Mismatch on {self.engine}: yield {self.mismatch_yield}"
            draw_mismatch(
                figure.axes[-1], self.outcomes("mismatch"), self.shifts("mismatch"), title
            )
        return figure
