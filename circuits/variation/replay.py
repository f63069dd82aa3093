"""Running a study's worst chips again, in ngspice."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from behavioral.network import Network
from behavioral.stimulus import Floats
from circuits.transistor_engine import TransistorEngine
from circuits.variation.bench import TransistorBench
from circuits.variation.measure import CLOCK, EDGES, Row
from circuits.variation.trials import Job
from circuits.variation.verdict import OUTCOMES, PASSED

AGREEMENT = 0.01
"""The most that an edge or a spike time may differ by, as a share, in a replay that agrees."""
CONDITIONS = ("corner", "capacitors", "temperature", "supply")


@dataclass(frozen=True, eq=False)
class Suspect:
    """A chip to replay, with the part of its job that decided its outcome."""

    table: str
    engine: str
    row: Row
    """With its conditions."""
    job: Job

    @property
    def point(self) -> Row:
        return {name: self.row[name] for name in (*CONDITIONS, "seed") if name in self.row}


def worst_chips(rows: Sequence[Row], shifts: Mapping[str, Floats], count: int) -> list[Row]:
    """The worst outcomes first, and within each the chips whose timing has moved furthest."""
    moved = np.fmax.reduce([np.zeros(len(rows)), *map(np.abs, shifts.values())])
    order = np.lexsort((-moved, [OUTCOMES.index(row["outcome"]) for row in rows]))
    return [rows[chip] for chip in order[:count]]


def deciding_part(job: Job, row: Row) -> Job:
    """The trial that a chip fails; or if it passes, the trials in which it has to fire."""
    if row["outcome"] == PASSED:
        trials = [t for t in job.trials if any(map(len, (t.expected or {}).values()))]
    else:
        trials = [trial for trial in job.trials if row["where"].startswith(f"{trial.name}: ")]
    # A window that was not found would take ngspice a whole search.
    is_found = all(math.isfinite(row.get(edge, math.nan)) for edge in EDGES)
    return replace(job, trials=tuple(trials) or job.trials, window=job.window if is_found else None)


class Replayer:
    """Call it with a suspect's number. It can travel to a worker, as its benches do."""

    def __init__(
        self, suspects: Sequence[Suspect], engine: TransistorEngine, network: Network
    ) -> None:
        self._suspects = suspects
        self._benches = [
            TransistorBench(s.job, engine, network, [(s.row["corner"], s.row["capacitors"])])
            for s in suspects
        ]
        self.identity = [
            (bench.key, suspect.point)
            for bench, suspect in zip(self._benches, suspects, strict=True)
        ]

    def __call__(self, replay: int) -> Row:
        suspect = self._suspects[replay]
        guesses = np.array([[suspect.row.get(edge, math.nan)] for edge in EDGES])
        return self._benches[replay](guesses=guesses, **suspect.point)


def side_by_side(suspect: Suspect, replayed: Row) -> Row:
    """A chip's outcome in the study and in ngspice, and the largest difference of its timing."""
    row = suspect.row
    errors = [
        row[edge] / replayed[edge] - 1 for edge in EDGES if suspect.job.window and edge in replayed
    ]
    shifts = [each.get("timing_shift", math.nan) for each in (row, replayed)]
    if all(map(math.isfinite, shifts)):
        errors.append(abs(shifts[0]) - abs(shifts[1]))
    if math.isfinite(slower := row.get(CLOCK, math.nan) - replayed.get(CLOCK, math.nan)):
        errors.append(slower)
    return {
        "table": suspect.table,
        "chip": ", ".join(f"{name} {value}" for name, value in suspect.point.items()),
        "engine": suspect.engine,
        "outcome": row["outcome"],
        "in_ngspice": replayed["outcome"],
        "timing_error": float(np.max(np.abs(errors))) if errors else math.nan,
        "agrees": row["outcome"] == replayed["outcome"] != OUTCOMES[0]
        and all(abs(error) <= AGREEMENT for error in errors),
        "where": replayed["where"],
    }
