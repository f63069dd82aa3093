"""The `variation` command."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from behavioral.errors import InputError
from behavioral.files.guard import claim_output
from spikesmith.cli.engine_options import ConditionOptions
from spikesmith.cli.options import (
    CalibrationFile,
    CelsiusList,
    Corner,
    Count,
    Duration,
    Json,
    LayoutFolder,
    MixProcesses,
    NetworkFile,
    OutputFolder,
    PlotFile,
    ProcessName,
    Scheduler,
    Seed,
    Workers,
    quantity,
)
from spikesmith.cli.output import emit, save_plot, save_report, text_table
from spikesmith.cli.progress import show_progress
from spikesmith.engines import make_engine


def variation(
    network: NetworkFile,
    /,
    *,
    spikes: Path | None = None,
    duration: Duration | None = None,
    process: ProcessName = None,
    mix_processes: MixProcesses = False,
    corner: list[Corner] | None = None,
    capacitors: list[Literal["typical", "low", "high"]] | None = None,
    temperature: CelsiusList | None = None,
    supply: Annotated[list[float], quantity("V")] | None = None,
    trim: float | None = None,
    only: Literal["conditions", "mismatch"] | None = None,
    engine: Literal["fastspice", "ngspice", "numba", "brian2"] | None = None,
    samples: Count | None = None,
    first_seed: Seed = 0,
    replays: Seed | None = None,
    timing_tolerance: float = 0.15,
    count_tolerance: float = 0.0,
    cell: Annotated[tuple[Path, ...], Parameter(show_default=False)] = (),
    layout: LayoutFolder = None,
    calibration: CalibrationFile = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    no_cache: Annotated[bool, Parameter(show_default=False)] = False,
    out: OutputFolder | None = None,
    plot: PlotFile = None,
    json: Json = False,
) -> None:
    """Try a network at every corner, temperature and supply, and under mismatch at the worst.

    Parameters
    ----------
    spikes
        A spikes file, which every chip must answer as the nominal one does. A filter from
        `ist design` and a receiver need none.
    duration
        How long to simulate those spikes.
    corner
        Repeatable. Default: all five.
    capacitors
        The corner of the drawn capacitors. Repeatable. Default: low and high.
    temperature
        In °C. Repeatable. Default: 0, 27 and 70.
    supply
        Repeatable. Default: nominal and ±10%.
    trim
        A factor on the untrimmed reference current of every chip. Default: each chip's tested code.
    only
        Leave out the other half of the study. Mismatch alone runs at one corner, temperature and
        supply, which you may choose.
    engine
        Default: fastspice, or numba for more than 1,000 samples. With numba or brian2, the
        corners, temperatures and supplies still run on fastspice.
    samples
        Mismatched chips. Default: 200, or 10,000 on numba.
    first_seed
        The chips' seeds count up from here; `run --mismatch-seed` replays one.
    replays
        How many of the worst conditions, and of the worst mismatched chips, ngspice runs again.
        Default: 1 and 2.
    timing_tolerance
        How far an output spike may move, as a share of its time since the first input.
    count_tolerance
        The share by which a spike count may differ, for networks that code in rates.
    cell
        The declaration (TOML) of a cell of your own. Repeatable.
    no_cache
        Simulate again the chips that an earlier study finished.
    out
        Write report.html, and the tables as netCDF and CSV, to this folder.
    """
    from behavioral.cells.cell import own_cells
    from behavioral.executors import open_executor
    from behavioral.network import Network
    from behavioral.spikes_file import read_spikes
    from behavioral.stimulus import Stimulus
    from circuits.calibrate.agreement.ladder import usual_engine
    from circuits.variation.conditions import TEMPERATURES
    from circuits.variation.result import TABLE_FILES
    from circuits.variation.study import engine_for
    from circuits.variation.trials import Job
    from spikesmith.jobs import study_variation
    from spikesmith.variation_report import sections, variation_report

    chip = ConditionOptions(
        calibration=calibration, process=process, mix_processes=mix_processes, trim=trim
    )
    fitted, nominal = chip.load_calibration(), chip.conditions()
    if only == "mismatch":
        one = _single(corner=corner, capacitors=capacitors, temperature=temperature, supply=supply)
        nominal = replace(nominal, **one)
    if out:
        for name in TABLE_FILES:
            claim_output(out / name)
    loaded = Network.load(network)
    job = None
    if duration is not None:
        stimulus = read_spikes(spikes, loaded.inputs) if spikes else Stimulus()
        job = Job.like_nominal(stimulus, duration, timing_tolerance, count_tolerance)
    elif spikes is not None:
        raise InputError("--spikes needs --duration")
    if engine is None and layout is None:
        cells = tuple(own_cells(cell).values())
        chosen = engine_for(usual_engine(loaded, fitted, nominal, cells), samples)
    else:
        chosen = make_engine(engine or "fastspice", fitted, nominal, cells=cell, layout=layout)
    with open_executor(scheduler, workers) as executor:
        study = study_variation(
            loaded,
            job,
            chosen,
            corners=() if only == "mismatch" else corner or None,
            capacitors=capacitors or None,
            temperatures=temperature or TEMPERATURES,
            supplies=supply,
            samples=0 if only == "conditions" else samples,
            first_seed=first_seed,
            replays=replays,
            executor=executor,
            cache=not no_cache,
            progress=show_progress,
        )
    save_plot(study, plot)
    texts = [
        f"{title}\n{text_table(header, rows)}" if rows else title
        for title, header, rows in sections(study)
    ]
    if out:
        save_report(out, lambda: variation_report(study, network.name), study.save)
    emit(json, study.as_dict(), "\n\n".join(texts))


def _single(**lists: list[Any] | None) -> dict[str, Any]:
    for name, values in lists.items():
        if values and len(values) > 1:
            raise InputError(f"--only mismatch runs at one --{name}, but got {len(values)}")
    return {name: values[0] for name, values in lists.items() if values}
