"""The default search on every task, over ten seeds, and what a curriculum is worth."""

import time
from statistics import fmean, median

from behavioral.evolve.dense import POPULATION
from behavioral.evolve.search import Algorithm
from behavioral.evolve.tables import PUBLISHED
from behavioral.evolve.tasks import RuleTask
from behavioral.evolve.training import train
from spikesmith.cli.output import text_table
from spikesmith.cli.progress import show_progress

SEEDS = range(10)
TARGET = 0.999
TASKS = [
    *(RuleTask("identity", delay) for delay in (0, 1, 3, 9)),
    RuleTask("xor"),
    RuleTask("xor", 3),
    RuleTask("pattern"),
    RuleTask("memory"),
]
CURRICULA: list[tuple[RuleTask, Algorithm, int]] = [
    (RuleTask("identity", 3), "genetic", 4),
    (RuleTask("identity", 18), "sparse", 24),
    (RuleTask("xor", 9), "sparse", 16),
]


def task_row(task: RuleTask) -> list[object]:
    records, seconds = [], []
    for seed in SEEDS:
        show_progress(task.name, seed, len(SEEDS))
        before = time.process_time()
        records.append(train(task, seed=seed).record)
        seconds.append(time.process_time() - before)
    spent = [record.solved_after or record.evaluations for record in records]
    spikes = [record.spikes for record in records]
    entries = PUBLISHED[task.delay] if task.rule == "identity" else []
    generations = [entry.generations for entry in entries if entry.generations]
    return [
        task.name,
        f"{sum(record.held_out.value >= TARGET for record in records)}/{len(SEEDS)}",
        f"{min(record.held_out.value for record in records):.3%}",
        f"{fmean(spent):,.0f} ({max(spent):,})",
        f"{POPULATION * min(generations):,}" if generations else "-",
        f"{median(spikes):.0f} ({max(spikes):.0f})",
        min((entry.spikes for entry in entries if entry.spikes), default="-"),
        f"{median(seconds):.1f} ({max(seconds):.1f})",
    ]


def curriculum_row(task: RuleTask, algorithm: Algorithm, hidden: int) -> list[object]:
    row: list[object] = [task.name, algorithm, hidden]
    for lessons in ([], task.curriculum()):
        spent = []
        for seed in SEEDS:
            show_progress(f"{task.name}, {len(lessons)} lessons", seed, len(SEEDS))
            evolved = train(
                task, hidden=hidden, seed=seed, algorithm=algorithm, curriculum=lessons, trimming=0
            )
            if evolved.record.solved_after:
                spent.append(evolved.record.solved_after)
        row.append(f"{len(spent)}/{len(SEEDS)}" + (f", {median(spent):,.0f}" if spent else ""))
    return row


def main() -> None:
    train("identity", trimming=0)  # compiles the kernels
    rows = [task_row(task) for task in TASKS]
    show_progress.clear()
    header = (
        "task",
        "reach 99.9%",
        "worst",
        "evaluations: mean (max)",
        "published",
        "spikes: median (max)",
        "published",
        "CPU s: median (max)",
    )
    print(text_table(header, rows), flush=True)
    rows = [curriculum_row(*case) for case in CURRICULA]
    show_progress.clear()
    print("\nSeeds solved, and their median evaluations")
    print(text_table(("task", "algorithm", "hidden", "direct", "curriculum"), rows))
