"""The `evolve` commands."""

from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from behavioral.errors import InputError
from behavioral.executors import open_executor
from behavioral.files.guard import claim_output
from spikesmith.cli.engine_options import EngineOptions
from spikesmith.cli.options import (
    CheckpointFile,
    Count,
    Duration,
    Json,
    OutputFile,
    PlotFile,
    Scheduler,
    Seed,
    Workers,
    usual_sample,
)
from spikesmith.cli.output import emit, note, save_plot, text_table
from spikesmith.cli.progress import show_progress

EvolvedFile = Annotated[Path, Parameter(help="A file from `evolve train`.")]


def train(
    *,
    task: str,
    out: OutputFile,
    delay: int = 0,
    hidden: int = 16,
    seed: Seed = 0,
    algorithm: Literal["sparse", "genetic", "mean"] = "sparse",
    curriculum: bool = False,
    goal: float | None = None,
    evaluations: Count | None = None,
    trimming: int | None = None,
    islands: Count | None = None,
    cells: bool = False,
    interval: Duration | None = None,
    mismatch: float | None = None,
    calibration: Path | None = None,
    checkpoint: CheckpointFile | None = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    plot: PlotFile = None,
    json: Json = False,
) -> None:
    """Evolve a network, and score it on bits that the search never saw.

    Parameters
    ----------
    task
        identity, xor, pattern, memory, or a CSV file with columns in0, in1, ... and out0, ...
    out
        The network file to write.
    delay
        Bits of the flattened stream by which the answer is later; 3 is one interval.
    hidden
        The most hidden neurons.
    seed
        Fixes the result, at any number of workers.
    algorithm
        sparse is ours; genetic and mean are the published ones.
    curriculum
        Solve the shorter delays first.
    goal
        The accuracy that solves the task. Default: 1; 0.9995 on cells; 0.99 as published.
    evaluations
        The budget. Default: 5,000,000; 500,000 on cells; 20,000 for genetic and mean.
    trimming
        Evaluations spent on fewer spikes once solved. Default: 100,000; 10,000 on cells.
    islands
        Searches run side by side. Default: 4; 1 for genetic and mean.
    cells
        Evolve calibrated cells instead of ideal neurons.
    interval
        On cells, the time between inputs. Default: 1ms.
    mismatch
        On cells, the multiple of the calibrated mismatch that the fitness sees. Default: 1.5.
    calibration
        On cells, a file from `calibrate`. Default: the shipped one.
    checkpoint
        Resume from this file, and keep it. Default: OUT.checkpoint, deleted at the end.
    """
    from behavioral.evolve import training
    from behavioral.evolve.task_file import find_task
    from behavioral.evolve.tasks import HELD_OUT_BITS, RuleTask

    chosen = find_task(task, delay)
    lessons = chosen.curriculum() if curriculum and isinstance(chosen, RuleTask) else []
    if curriculum and not lessons:
        raise InputError("--curriculum needs a built-in task with a --delay of at least 3")
    state = checkpoint or out.with_name(f"{out.name}.checkpoint")
    claim_output(state, resumed=True)
    if state.exists():
        note(f"Resuming from {state}")
    with open_executor(scheduler, workers) if scheduler or workers else nullcontext() as executor:
        evolved = training.train(
            chosen,
            hidden=hidden,
            seed=seed,
            algorithm=algorithm,
            substrate=_substrate(cells, interval, mismatch, calibration),
            curriculum=lessons,
            goal=goal,
            evaluations=evaluations,
            trimming=trimming,
            islands=islands,
            checkpoint=state,
            executor=executor,
            progress=show_progress,
        )
    evolved.save(out)
    if checkpoint is None:
        state.unlink(missing_ok=True)
    save_plot(evolved, plot)
    record, solved = evolved.record, evolved.record.solved_after
    if record.held_out.trials < HELD_OUT_BITS:
        note(f"Only {record.held_out.trials:,} bits are held out; {HELD_OUT_BITS:,} are advised.")
    result = {
        "held_out_accuracy": record.held_out.value,
        "held_out": record.held_out,
        "spikes_per_400_intervals": record.spikes,
        "solved_after": solved,
        "evaluations": record.evaluations,
        "hidden": record.genome.hidden_used,
        "axons": len(record.genome.axons),
        "interval_s": record.interval,
    }
    outcome = f"solved after {solved:,}" if solved else "the goal was not reached"
    text = (
        f"Held-out accuracy: {record.held_out}\n"
        f"Evaluations: {record.evaluations:,} ({outcome})\n"
        f"Network: {result['hidden']} hidden neurons, {result['axons']} axons, "
        f"{record.spikes:.0f} spikes in 400 intervals; saved to {out}"
    )
    emit(json, result, text)


def run(
    file: EvolvedFile,
    /,
    *,
    bits: str,
    options: EngineOptions = EngineOptions(),
    plot: PlotFile = None,
    json: Json = False,
) -> None:
    """Feed bits to an evolved network, and count each output's spikes in each interval.

    Parameters
    ----------
    bits
        Such as 110001, or "110 001". Zeros fill the last interval.
    """
    from behavioral.evolve.result import Evolved

    evolved = Evolved.load(file)
    options.note_if_no_cells(evolved.network)
    engine = None if options == EngineOptions() else options.build()
    response = evolved.run(bits, engine, options.mismatch_seed)
    save_plot(response, plot)
    joiner = "," if response.counts.max() > 9 else ""
    text = " ".join(joiner.join(map(str, row)) for row in response.counts.tolist())
    emit(json, {"counts": response.counts.ravel()}, text)


def score(
    file: EvolvedFile,
    /,
    *,
    intervals: Count | None = None,
    chips: int = 0,
    task: Path | None = None,
    seed: Seed = 0,
    options: EngineOptions = EngineOptions(),
    plot: PlotFile = None,
    json: Json = False,
) -> None:
    """Measure accuracy on fresh bits and, on cells, energy, area and yield.

    Parameters
    ----------
    intervals
        How many to run. Default: 30,000 or all held-out rows on numba, 100 on other engines.
    chips
        Mismatched chips to run for the yield: the share that loses at most 1 point of accuracy.
    task
        The CSV file, if the network learned one.
    seed
        Of the bits.
    """
    from behavioral.cells.cell import shipped_cells
    from behavioral.evolve.assessment import assess
    from behavioral.evolve.result import Evolved
    from behavioral.evolve.task_file import read_task
    from behavioral.evolve.tasks import HELD_OUT_BITS
    from behavioral.quantities import format_quantity
    from circuits.area import estimate_area

    evolved = Evolved.load(file)
    options.note_if_no_cells(evolved.network)
    engine = options.build()
    usual = usual_sample(engine, HELD_OUT_BITS)
    found = assess(
        evolved,
        engine,
        task=read_task(task) if task else None,
        intervals=intervals or (None if usual == HELD_OUT_BITS else usual),
        chips=chips,
        seed=seed,
        mismatch_seed=options.mismatch_seed,
        progress=show_progress,
    )
    save_plot(found, plot)
    lines = [f"Accuracy: {found.accuracy}"]
    if found.energy_per_bit is not None:
        lines.append(f"Energy: {format_quantity(found.energy_per_bit, 'J')} for each output bit")
    area = None
    if all(node.cell in shipped_cells() for node in evolved.network.nodes):
        area = estimate_area(evolved.network, engine.conditions)
        lines.append(f"Area: {area}")
    if found.working_chips:
        lines.append(f"Yield: {found.working_chips} reach {found.working_accuracy:.2%} accuracy")
    result = {
        "accuracy": found.accuracy,
        "energy_per_bit_j": found.energy_per_bit,
        "area": area,
        "yield": found.working_chips,
        "working_accuracy": found.working_accuracy if chips else None,
    }
    emit(json, result, "\n".join(lines))


def tables(
    *,
    algorithm: Literal["genetic", "mean"] = "genetic",
    delay: tuple[int, ...] = (0, 1, 3, 9),
    hidden: tuple[int, ...] = (1, 2, 4, 8, 16),
    repeats: Count = 10,
    generations: Count = 1000,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
    plot: PlotFile = None,
    json: Json = False,
) -> None:
    """Regenerate the four published tables, with the published figures in brackets.

    Parameters
    ----------
    algorithm
        Which of the published algorithms.
    delay
        Only this table. Repeatable.
    hidden
        Only this row. Repeatable.
    repeats
        Runs for each row.
    generations
        Give a run up after this many.
    seed
        Of the first repeat.
    """
    from behavioral.evolve.tables import reproduce_tables

    with open_executor(scheduler, workers) as executor:
        found = reproduce_tables(
            algorithm,
            delays=delay,
            hidden=hidden,
            repeats=repeats,
            generations=generations,
            seed=seed,
            executor=executor,
            progress=show_progress,
        )
    save_plot(found, plot)
    rows = [
        {**asdict(row), "ours": asdict(row.ours), "published": asdict(row.published)}
        for row in found.rows
    ]
    text = "\n\n".join(
        f"Delay {bits}, ours (published)\n" + text_table(found.HEADER, [r.cells() for r in table])
        for bits, table in found.by_delay.items()
    )
    emit(json, {"algorithm": algorithm, "rows": rows}, text)


def _substrate(
    cells: bool, interval: float | None, mismatch: float | None, calibration: Path | None
) -> Any:
    settings = {"interval": interval, "mismatch": mismatch, "calibration": calibration}
    given: dict[str, Any] = {name: value for name, value in settings.items() if value is not None}
    if not cells:
        if given:
            raise InputError(f"--{next(iter(given))} needs --cells")
        return None
    from behavioral.calibration import Calibration
    from behavioral.evolve.cells import Cells

    if calibration is not None:
        given["calibration"] = Calibration.load(calibration)
    return Cells(**given)
