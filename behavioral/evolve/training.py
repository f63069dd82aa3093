"""Evolve a network for a task."""

import os
import time
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from behavioral.errors import InputError
from behavioral.evolve.checkpoint import load_checkpoint, save_checkpoint
from behavioral.evolve.dense import SOLVED_ACCURACY
from behavioral.evolve.genome import Genome, Layout
from behavioral.evolve.ideal import Ideal
from behavioral.evolve.island import Problem, Stream, random_stream
from behavioral.evolve.record import EXAMPLE_INTERVALS, Record
from behavioral.evolve.result import Evolved, run_network
from behavioral.evolve.scoring import TRIAL_INTERVALS
from behavioral.evolve.search import (
    ADVANCE,
    Algorithm,
    Plan,
    Search,
    evaluations_left,
    next_round,
    start_search,
)
from behavioral.evolve.simulation import simulate
from behavioral.evolve.substrate import Substrate
from behavioral.evolve.task_file import StreamTask, find_task
from behavioral.evolve.tasks import RuleTask, Task
from behavioral.files import PathLike
from behavioral.progress import Progress, no_progress
from behavioral.rates import Proportion

Number = TypeVar("Number", int, float)

MAX_ISLANDS = 256
_DENSE_EVALUATIONS = 20_000
_CHECKPOINT_SECONDS = 2.0


def train(
    task: Task | str,
    *,
    hidden: int = 16,
    seed: int = 0,
    algorithm: Algorithm = "sparse",
    substrate: Substrate | None = None,
    curriculum: Sequence[Task] = (),
    goal: float | None = None,
    evaluations: int | None = None,
    trimming: int | None = None,
    islands: int | None = None,
    checkpoint: PathLike | None = None,
    executor: Executor | None = None,
    progress: Progress = no_progress,
) -> Evolved:
    """Search until the accuracy `goal` is reached or `evaluations` are spent.

    The tasks in `curriculum` are solved first, in order. The sparse search then spends `trimming`
    more evaluations on fewer spikes. If `checkpoint` exists the search resumes from it, and ends
    as it would have without the break. Islands run on `executor`, by default a thread for each
    core. Neither changes the result.
    """
    task = find_task(task) if isinstance(task, str) else task
    substrate = substrate or Ideal()
    sparse = algorithm == "sparse"
    if algorithm not in ADVANCE:
        raise InputError(f"algorithm must be one of {', '.join(ADVANCE)}, got {algorithm!r:.60}")
    if not sparse and not isinstance(substrate, Ideal):
        raise InputError(f"the {algorithm} algorithm is for ideal neurons; on cells use sparse")
    if any(lesson.shape != task.shape for lesson in curriculum):
        raise InputError("every task of a curriculum needs the same inputs and outputs")
    goal = _setting("goal", goal, substrate.goal if sparse else SOLVED_ACCURACY, 0.0, 1.0)
    budget = substrate.evaluations if sparse else _DENSE_EVALUATIONS
    layout, seed = Layout(*task.shape, hidden), _setting("seed", seed, 0, 0, 2**63 - 1)
    plan = Plan(
        [Problem(stage, substrate, layout, seed, goal) for stage in (*curriculum, task)],
        algorithm,
        _setting("islands", islands, 4 if sparse else 1, 1, MAX_ISLANDS),
        _setting("trimming", trimming, budget // 50, 0, 10**12) if sparse else 0,
    )
    budget = _setting("evaluations", evaluations, budget, 1, 10**12)
    path = None if checkpoint is None else Path(checkpoint)
    # The kernels release the GIL, and threads start in no time; unused, they cost nothing.
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        search = _search(plan, budget, path, executor or threads, progress)

    problem = plan.stages[-1]
    genome = search.champion.genome if search.champion else search.islands[0].population[0]
    held_out, spikes = held_out_score(problem, genome)
    record = Record(
        task=task.name,
        rule=task if isinstance(task, RuleTask) else None,
        algorithm=algorithm,
        seed=seed,
        substrate=substrate.name,
        interval=substrate.interval,
        genome=genome,
        evaluations=search.evaluations,
        solved_after=search.solved_after,
        held_out=held_out,
        spikes=spikes,
        curve=search.curve,
        example=task.first_bits(EXAMPLE_INTERVALS) if isinstance(task, StreamTask) else "",
    )
    return Evolved.of(substrate.network(genome), record)


def held_out_score(problem: Problem, genome: Genome) -> tuple[Proportion, float]:
    """The accuracy, and the spikes in 400 intervals, on bits that the search never saw."""
    substrate = problem.substrate
    trial = problem.task.held_out(random_stream(problem.seed, Stream.HELD_OUT))
    if (engine := substrate.judge()) is None:
        outcome = simulate(substrate.physics(None), genome.array, genome.layout.neurons, trial)
        counts, spikes = outcome.counts, outcome.spikes
    else:
        network = substrate.network(genome)
        response = run_network(network, genome, substrate.interval, trial.inputs, engine)
        counts, spikes = response.counts, sum(map(len, response.spikes.values()))
    rate = spikes * TRIAL_INTERVALS / max(1, len(counts))
    return Proportion(trial.correct(counts), trial.slots), rate


def _setting(name: str, given: Number | None, default: Number, low: Number, high: Number) -> Number:
    if given is not None and not low <= given <= high:
        raise InputError(f"{name} must be from {low:,} to {high:,}, got {given}")
    return default if given is None else given


def _search(
    plan: Plan, budget: int, checkpoint: Path | None, executor: Executor, progress: Progress
) -> Search:
    search = start_search(plan)
    if checkpoint and checkpoint.exists():
        search = load_checkpoint(checkpoint, plan)
    saved_at = time.monotonic()
    try:
        while (left := evaluations_left(plan, search, budget)) > 0:
            progress(_status(plan, search), search.evaluations, search.evaluations + left)
            search = next_round(plan, search, budget, executor)
            if checkpoint and time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
                save_checkpoint(checkpoint, plan, search)
                saved_at = time.monotonic()
    finally:
        if checkpoint and search.evaluations:
            save_checkpoint(checkpoint, plan, search)
    progress(_status(plan, search), search.evaluations, search.evaluations)
    return search


def _status(plan: Plan, search: Search) -> str:
    name, best = plan.stages[search.stage].task.name, search.champion
    if best is None:
        return name
    if best.solved:
        return f"{name}: solved with {best.spikes:.0f} spikes; trimming"
    return f"{name}: {best.accuracy:.2%} right; budget"
