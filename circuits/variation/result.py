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
from circuits.area import Area
from circuits.variation.bench import CODE
from circuits.variation.measure import CLOCK, EDGES
from circuits.variation.plot import draw_conditions, draw_mismatch
from circuits.variation.replay import CONDITIONS
from circuits.variation.verdict import NOT_SIMULATED, OUTCOMES, PASSED

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TABLES = ("conditions", "trims", "mismatch", "untrimmed", "replays")
TABLE_FILES = [f"{name}.{end}" for name in _TABLES for end in ("nc", "csv")]


def chip_rows(table: SweepResult) -> list[dict[str, Any]]:
    """A table's rows, with each failure of the simulator as an outcome."""
    rows = list(table.rows())
    for row in rows:
        if reason := row.pop(FAILURE):
            row |= {"outcome": NOT_SIMULATED, "where": reason}
        if np.isfinite(row.get(CODE, np.nan)):
            row[CODE] = int(row[CODE])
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
    sampled_at: Conditions
    """The conditions of the mismatch samples."""
    window: tuple[float, float] | None
    left_out: tuple[str, ...]
    """Trials that the nominal chip itself fails, and that no chip was therefore held to."""
    tables: Mapping[str, SweepResult]
    """Any of ``conditions``, ``trims``, ``mismatch``, ``untrimmed`` and ``replays``."""
    area: Area | None
    """None if the cells' netlists are not at hand."""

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
        return self._yield_of("mismatch")

    @property
    def untrimmed_yield(self) -> Proportion:
        """The yield of the same chips at the same conditions, all with the one untrimmed code."""
        return self._yield_of("untrimmed")

    def _yield_of(self, name: str) -> Proportion:
        counts = self.outcomes(name)
        return Proportion(counts.get(PASSED, 0), sum(counts.values()))

    @property
    def confirmed(self) -> bool | None:
        """Whether ngspice agrees on every chip that it replayed; None if it replayed none."""
        return bool(self.tables["replays"]["agrees"].all()) if "replays" in self.tables else None

    def shifts(self, name: str) -> dict[str, Floats]:
        """Each chip's window edges against the design, or else its timers or worst spike time."""
        arrays = self.table(name).arrays
        if self.window is not None and EDGES[0] in arrays:
            pairs = zip(("low edge", "high edge"), EDGES, self.window, strict=True)
            return {label: arrays[key].ravel() / designed - 1 for label, key, designed in pairs}
        labels = {CLOCK: "timers", "timing_shift": "spike time"}
        return {label: arrays[key].ravel() for key, label in labels.items() if key in arrays}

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
        summary |= self.area.as_dict() if self.area else {}
        for name in self.tables:
            if name == "replays":
                summary[name] = {"agree": self.confirmed, "chips": self.rows(name)}
            elif name == "trims":
                summary[name] = {"chips": self.rows(name)}
            else:
                summary[name] = {"outcomes": self.outcomes(name), "shifts": self.spreads(name)}
        if "conditions" in summary:
            chips = self.rows("conditions")
            summary["conditions"] |= {"engine": self.conditions_engine, "chips": chips}
        for name in self.tables.keys() & {"mismatch", "untrimmed"}:
            summary[name] |= {"engine": self.engine, "yield": self._yield_of(name).as_dict()}
        if "mismatch" in summary:
            summary["mismatch"] |= {
                "conditions": {name: getattr(self.sampled_at, name) for name in CONDITIONS},
                "failing": [row for row in self.rows("mismatch") if row["outcome"] != PASSED],
            }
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
        figure, _ = new_figure(count, size=(9, 4.2 * count))
        if "conditions" in self.tables:
            axes, shifts = self.tables["conditions"].axes, self.shifts("conditions")
            outcomes = [row["outcome"] for row in self.rows("conditions")]
            draw_conditions(figure.axes[0], axes, outcomes, shifts, self.conditions_engine)
        if "mismatch" in self.tables:
            title = f"Mismatch on {self.engine} at {self.sampled_at}: yield {self.mismatch_yield}"
            draw_mismatch(
                figure.axes[-1], self.outcomes("mismatch"), self.shifts("mismatch"), title
            )
        return figure
