"""The four published tables of the identity task, run again."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import product
from statistics import fmean
from typing import TYPE_CHECKING, Any

from behavioral.errors import InputError
from behavioral.evolve.dense import POPULATION, SOLVED_ACCURACY
from behavioral.evolve.genome import Layout
from behavioral.evolve.ideal import Ideal
from behavioral.evolve.island import Island, Problem
from behavioral.evolve.search import ADVANCE, Algorithm
from behavioral.evolve.tasks import RuleTask
from behavioral.evolve.training import held_out_score
from behavioral.executors import InlineExecutor
from behavioral.plotting import COLORS, new_figure
from behavioral.progress import Progress, no_progress

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DELAYS = (0, 1, 3, 9)
HIDDEN = (1, 2, 4, 8, 16)


@dataclass(frozen=True)
class Entry:
    """A table's row: means if every repeat reached 99%, else the least of those that did."""

    generations: float | None = None
    spikes: float | None = None
    all_solved: bool = False
    best_accuracy: float | None = None

    def cells(self) -> list[str]:
        generations = "never" if self.generations is None else f"{self.generations:.0f}"
        return [
            generations if self.all_solved or self.generations is None else f"> {generations}",
            "-" if self.spikes is None else f"{self.spikes:.0f}",
            "-" if self.best_accuracy is None else f"{self.best_accuracy:.1%}",
        ]


# From the README of github.com/ozzi7/Brainy; one entry for each count in HIDDEN.
# fmt: off
PUBLISHED = {
    0: [Entry(47, 1306, True), Entry(48, 1345, True), Entry(51, 1406, True),
        Entry(57, 1531, True), Entry(101, 1711, True)],
    1: [Entry(125, 1456), Entry(75, 1332), Entry(77, 1463),
        Entry(117, 1824, True), Entry(245, 2201, True)],
    3: [Entry(), Entry(794, 1858), Entry(327, 2015), Entry(175, 1984), Entry(326, 2274)],
    9: [Entry(best_accuracy=accuracy) for accuracy in (0.739, 0.751, 0.834, 0.853, 0.933)],
}
# fmt: on


@dataclass(frozen=True)
class Repeat:
    """One run. `accuracy` is on its training trial, as published; `held_out` on fresh bits."""

    solved: bool
    generations: int
    spikes: float
    accuracy: float
    held_out: float


@dataclass(frozen=True)
class Row:
    delay: int
    hidden: int
    repeats: tuple[Repeat, ...]

    @property
    def published(self) -> Entry:
        return PUBLISHED[self.delay][HIDDEN.index(self.hidden)]

    @property
    def solved(self) -> list[Repeat]:
        return [repeat for repeat in self.repeats if repeat.solved]

    @property
    def ours(self) -> Entry:
        best = max(repeat.accuracy for repeat in self.repeats)
        if not self.solved:
            return Entry(best_accuracy=best)
        every = len(self.solved) == len(self.repeats)
        summary: Any = fmean if every else min
        generations = summary(repeat.generations for repeat in self.solved)
        return Entry(generations, summary(repeat.spikes for repeat in self.solved), every, best)

    def cells(self) -> list[str]:
        """The values under `Tables.HEADER`."""
        pairs = zip(self.ours.cells(), self.published.cells(), strict=True)
        return [
            str(self.hidden),
            f"{len(self.solved)}/{len(self.repeats)}",
            *(ours if theirs == "-" else f"{ours} ({theirs})" for ours, theirs in pairs),
            f"{max(repeat.held_out for repeat in self.repeats):.1%}",
        ]


@dataclass(frozen=True)
class Tables:
    algorithm: str
    rows: tuple[Row, ...]

    HEADER = ("hidden", "solved", "generations", "spikes", "best accuracy", "on fresh bits")

    @property
    def by_delay(self) -> dict[int, list[Row]]:
        delays = dict.fromkeys(row.delay for row in self.rows)
        return {delay: [row for row in self.rows if row.delay == delay] for delay in delays}

    def plot(self) -> "Figure":
        """Every repeat beside the published figure: generations, or accuracy if none solved it."""
        tables = self.by_delay
        figure, axes = new_figure(1, len(tables), size=(3.2 * len(tables), 3.4), squeeze=False)
        for panel, (delay, rows) in zip(axes[0], tables.items(), strict=True):
            timed = any(row.published.generations for row in rows)
            ours = [
                (row.hidden, repeat.generations if timed else 100 * repeat.accuracy)
                for row in rows
                for repeat in (row.solved if timed else row.repeats)
            ]
            theirs = [
                row.published.generations if timed else 100 * (row.published.best_accuracy or 0)
                for row in rows
            ]
            panel.plot([x for x, _ in ours], [y for _, y in ours], "o", alpha=0.4, label="ours")
            hidden = [row.hidden for row in rows]
            panel.plot(hidden, theirs, "D", color=COLORS[1], label="published")
            panel.set(title=f"Delay {delay}", xlabel="Hidden neurons", xscale="log")
            panel.set_ylabel("Generations to 99%" if timed else "Best accuracy (%)")
            panel.set_xticks(hidden, map(str, hidden))
            panel.minorticks_off()
        axes[0, 0].legend()
        return figure


def reproduce_tables(
    algorithm: Algorithm = "genetic",
    *,
    delays: Sequence[int] = DELAYS,
    hidden: Sequence[int] = HIDDEN,
    repeats: int = 10,
    generations: int = 1000,
    seed: int = 0,
    executor: Executor | None = None,
    progress: Progress = no_progress,
) -> Tables:
    """Run a published algorithm `repeats` times for each row, for at most `generations`."""
    if algorithm not in ("genetic", "mean"):
        raise InputError(f"the published algorithms are genetic and mean, not {algorithm!r:.60}")
    for name, given, known in (("delay", delays, DELAYS), ("hidden", hidden, HIDDEN)):
        if not given or set(given) - set(known):
            raise InputError(f"{name} must be among the published {known}, got {tuple(given)}")
    if min(repeats, generations) < 1 or seed < 0:
        raise InputError("repeats and generations must be at least 1, and seed at least 0")
    executor = executor or InlineExecutor()
    settings = list(product(dict.fromkeys(delays), dict.fromkeys(hidden)))
    futures, total = [], len(settings) * repeats
    for (delay, count), repeat in product(settings, range(repeats)):
        task, layout = RuleTask("identity", delay), Layout(hidden=count)
        problem = Problem(task, Ideal(), layout, seed + repeat, SOLVED_ACCURACY)
        futures.append(executor.submit(_run_repeat, algorithm, problem, generations))
        if futures[-1].done():  # the inline executor works as it is handed a job
            progress("repeats", len(futures), total)
    results: list[Repeat] = []
    for future in futures:
        if not future.done():
            progress("repeats", len(results), total)
        results.append(future.result())
    rows = (
        Row(*setting, tuple(results[index * repeats : (index + 1) * repeats]))
        for index, setting in enumerate(settings)
    )
    return Tables(algorithm, tuple(rows))


def _run_repeat(algorithm: str, problem: Problem, generations: int) -> Repeat:
    island = ADVANCE[algorithm](problem, Island(0), generations * POPULATION)
    best = island.champion
    assert best is not None
    held_out, _ = held_out_score(problem, best.genome)
    return Repeat(best.solved, island.epoch, best.spikes, best.accuracy, held_out.value)
