"""The `variation` command."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from behavioral.errors import InputError
from behavioral.plotting import save_figure
from behavioral.quantities import format_quantity
from spikesmith.cli.options import (
    CelsiusList,
    Count,
    Duration,
    Json,
    OutputFolder,
    PlotFile,
    Seed,
    quantity,
)
from spikesmith.cli.output import emit, text_table
from spikesmith.cli.progress import show_progress
from spikesmith.cli.run import NetworkFile
from spikesmith.engines import make_engine

if TYPE_CHECKING:
    from circuits.variation.result import Variation

Section = tuple[str, list[str], list[list[str]]]
_FAILURES_SHOWN = 10
_UNITS = {"_s": "s", "_w": "W"}


def variation(
    network: NetworkFile,
    /,
    *,
    spikes: Path | None = None,
    duration: Duration | None = None,
    corner: list[Literal["tt", "ss", "ff", "sf", "fs"]] | None = None,
    temperature: CelsiusList | None = None,
    supply: Annotated[list[float], quantity("V")] | None = None,
    only: Literal["conditions", "mismatch"] | None = None,
    engine: Literal["numba", "brian2", "ngspice"] = "numba",
    samples: Count | None = None,
    first_seed: Seed = 0,
    timing_tolerance: float = 0.15,
    count_tolerance: float = 0.0,
    calibration: Path | None = None,
    workers: Count | None = None,
    scheduler: str | None = None,
    no_cache: Annotated[bool, Parameter(show_default=False)] = False,
    out: OutputFolder | None = None,
    plot: PlotFile = None,
    json: Json = False,
) -> None:
    """Try a network at every corner, temperature and supply, and under mismatch.

    Parameters
    ----------
    spikes
        A spikes file, which every chip must answer as the nominal one does. A filter from
        `ist design` needs none.
    duration
        How long to simulate those spikes.
    corner
        Repeatable. Default: all five.
    temperature
        In °C. Repeatable. Default: 0, 27 and 70.
    supply
        Repeatable. Default: nominal and ±5%.
    only
        Leave out the other half of the study.
    engine
        The engine for mismatch. Corners, temperatures and supplies always run in ngspice.
    samples
        Mismatched chips. Default: 10,000 on numba, else 200.
    first_seed
        The chips' seeds count up from here; `run --mismatch-seed` replays one.
    timing_tolerance
        How far an output spike may move, as a share of its time since the first input.
    count_tolerance
        The share by which a spike count may differ, for networks that code in rates.
    calibration
        A file from `calibrate`. Default: the shipped one.
    workers
        Processes for ngspice. Default: one for each core.
    scheduler
        The address of a Dask scheduler, whose workers then run ngspice.
    no_cache
        Simulate again the chips that an earlier study finished.
    out
        Write report.html, and the tables as netCDF and CSV, to this folder.
    """
    from behavioral.calibration import Calibration
    from behavioral.executors import open_executor
    from behavioral.network import Network
    from behavioral.spikes_file import read_spikes
    from behavioral.stimulus import Stimulus
    from circuits.variation.study import CORNERS, TEMPERATURES, study_variation
    from circuits.variation.trials import Job

    loaded = Network.load(network)
    job = None
    if duration is not None:
        stimulus = read_spikes(spikes, loaded.inputs) if spikes else Stimulus()
        job = Job.like_nominal(stimulus, duration, timing_tolerance, count_tolerance)
    elif spikes is not None:
        raise InputError("--spikes needs --duration")
    chosen = make_engine(engine, Calibration.load(calibration) if calibration else None)
    with open_executor(scheduler, workers) as executor:
        study = study_variation(
            loaded,
            job,
            chosen,
            corners=() if only == "mismatch" else corner or CORNERS,
            temperatures=temperature or TEMPERATURES,
            supplies=supply,
            samples=0 if only == "conditions" else samples,
            first_seed=first_seed,
            executor=executor,
            cache=not no_cache,
            progress=show_progress,
        )
    sections = list(_sections(study))
    if plot:
        save_figure(study.plot(), plot)
    if out:
        study.save(out)
        _write_report(out / "report.html", network.name, study, sections)
    texts = [
        f"{title}\n{text_table(header, rows)}" if rows else title
        for title, header, rows in sections
    ]
    emit(json, study.as_dict(), "\n\n".join(texts))


def _write_report(path: Path, name: str, study: "Variation", sections: list[Section]) -> None:
    from spikesmith.report import Report

    report = Report(f"Variation of {name}").figure(study.plot(), f"Nominal: {study.nominal}.")
    for title, header, rows in sections:
        report.text(title)
        if rows:
            report.table(header, rows)
    report.save(path)


def _sections(study: "Variation") -> Iterator[Section]:
    if study.left_out:
        yield (
            f"Not required, as the nominal chip fails it too: {', '.join(study.left_out)}.",
            [],
            [],
        )
    if "conditions" in study.tables:
        yield _chips(
            f"Conditions in ngspice: {_tally(study, 'conditions')}.", study.rows("conditions")
        )
        yield _spreads("Shifts over the conditions:", study, "conditions", ("min", "max"))
    if "trims" in study.tables:
        nominal = study.nominal
        title = f"Suggested --trim at {nominal.temperature:g} °C and {nominal.supply:g} V:"
        yield _chips(title, study.rows("trims"))
    if "mismatch" in study.tables:
        title = f"Mismatch on {study.engine}: yield {study.mismatch_yield}."
        yield _spreads(title, study, "mismatch", ("mean", "sigma", "p2_5", "p97_5"))
        if failing := [row for row in study.rows("mismatch") if row["outcome"] != "ok"]:
            title = f"Outcomes: {_tally(study, 'mismatch')}. The first that fail:"
            yield _chips(title, failing[:_FAILURES_SHOWN])


def _tally(study: "Variation", table: str) -> str:
    return ", ".join(f"{count} {name}" for name, count in study.outcomes(table).items())


def _spreads(title: str, study: "Variation", table: str, keys: tuple[str, ...]) -> Section:
    names = [{"p2_5": "2.5% below", "p97_5": "2.5% above"}.get(key, key) for key in keys]
    spreads = study.spreads(table).items()
    return title, ["", *names], [[name, *(_share(s[key]) for key in keys)] for name, s in spreads]


def _chips(title: str, rows: list[dict[str, Any]]) -> Section:
    keys = [key for key in rows[0] if key != "where"]
    keys += ["where"] if any(row["where"] for row in rows) else []
    header = [(key[:-2] if key[-2:] in _UNITS else key).replace("_", " ") for key in keys]
    return title, header, [[_cell(key, row[key]) for key in keys] for row in rows]


def _cell(key: str, value: Any) -> str:
    if isinstance(value, str | int):
        return str(value)
    if key == "timing_shift" or math.isnan(value):
        return _share(value)
    return format_quantity(value, _UNITS[key[-2:]]) if key[-2:] in _UNITS else f"{value:g}"


def _share(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.1%}"
