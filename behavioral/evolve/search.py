"""Search: islands advanced in rounds, with a checkpoint between rounds.

Rounds are measured in evaluations, and their results are merged in island order, so neither the
machine nor the number of workers changes the outcome.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from behavioral.evolve.dense import advance_dense, breed_genetic, breed_mean
from behavioral.evolve.island import Champion, Island, Point, Problem
from behavioral.evolve.sparse import advance_sparse

Algorithm = Literal["sparse", "genetic", "mean"]

ADVANCE: dict[str, Callable[[Problem, Island, int], Island]] = {
    "sparse": advance_sparse,
    "genetic": partial(advance_dense, breed_genetic),
    "mean": partial(advance_dense, breed_mean),
}
_FIRST_ROUND = 4000
_DENSE_ROUND = 400
_ROUNDS_PER_BUDGET = 150


@dataclass(frozen=True)
class Plan:
    """What to search for and how. `stages` are solved in turn, each starting from the last."""

    stages: Sequence[Problem]
    algorithm: Algorithm
    islands: int
    trimming: int
    """Evaluations spent on fewer spikes after the last stage is solved."""


@dataclass(frozen=True)
class Search:
    """The state between two rounds."""

    islands: tuple[Island, ...]
    stage: int = 0
    rounds: int = 0
    """Of this stage."""
    solved_after: int | None = None
    """The evaluations of all islands until the last stage was solved."""
    curve: tuple[Point, ...] = ()

    @property
    def evaluations(self) -> int:
        return sum(island.evaluations for island in self.islands)

    @property
    def champion(self) -> Champion | None:
        champions = [island.champion for island in self.islands if island.champion]
        return max(champions, key=lambda champion: champion.rank, default=None)


def start_search(plan: Plan) -> Search:
    return Search(tuple(Island(index) for index in range(plan.islands)))


def evaluations_left(plan: Plan, search: Search, budget: int) -> int:
    if search.solved_after is not None:
        budget = min(budget, search.solved_after + plan.trimming)
    return budget - search.evaluations


def next_round(plan: Plan, search: Search, budget: int, executor: Executor) -> Search:
    """Advance the islands once. `budget` is that of the whole search."""
    # An easy task should not pay for several islands, so the first has a round to itself.
    active = search.islands if search.rounds else search.islands[:1]
    share = -(-evaluations_left(plan, search, budget) // len(active))
    advance, problem = ADVANCE[plan.algorithm], plan.stages[search.stage]
    # Rounds grow to about a second, which bounds what an interrupt can lose.
    longest = problem.substrate.evaluations // _ROUNDS_PER_BUDGET
    longest = longest if plan.algorithm == "sparse" else _DENSE_ROUND
    share = min(share, _FIRST_ROUND * max(1, search.rounds), longest)
    spread = executor.map if len(active) > 1 else map
    advanced = tuple(spread(advance, [problem] * len(active), active, [share] * len(active)))
    search = replace(
        search,
        islands=(*(replace(i, curve=()) for i in advanced), *search.islands[len(active) :]),
        rounds=search.rounds + 1,
        curve=search.curve + _merged_curve(search, active, advanced),
    )
    champion = search.champion
    if champion is None or not champion.solved:
        return search
    if search.stage + 1 < len(plan.stages):
        return _next_stage(plan, search, champion)
    if search.solved_after is None:
        search = replace(search, solved_after=search.evaluations)
    return replace(search, islands=tuple(_informed(i, champion) for i in search.islands))


def _informed(island: Island, champion: Champion) -> Island:
    """Every island learns what there is to beat; every other one also starts from it."""
    if island.solved or island.index % 2:
        return replace(island, champion=champion)
    return Island(island.index, (champion.genome,), island.epoch, island.evaluations, champion, 0.0)


def _next_stage(plan: Plan, search: Search, champion: Champion) -> Search:
    winner = next(island for island in search.islands if island.champion is champion)
    population = (champion.genome,) if plan.algorithm == "sparse" else winner.population
    islands = (Island(i.index, population, i.epoch, i.evaluations) for i in search.islands)
    return Search(tuple(islands), search.stage + 1, curve=search.curve)


def _merged_curve(
    search: Search, before: Sequence[Island], after: Sequence[Island]
) -> tuple[Point, ...]:
    """The leading island's points, placed as if all islands had advanced in step."""
    spent = [new.evaluations - old.evaluations for old, new in zip(before, after, strict=True)]
    ranks = [island.champion.rank if island.champion else () for island in after]
    leader = ranks.index(max(ranks))
    scale = sum(spent) / spent[leader]
    return tuple(
        replace(point, evaluations=search.evaluations + round(point.evaluations * scale))
        for point in after[leader].curve
    )
