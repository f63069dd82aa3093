"""Commands that take any network."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from behavioral.errors import InputError
from behavioral.files import write_atomic
from behavioral.quantities import format_quantity
from spikesmith.cli.engine_options import EngineOptions
from spikesmith.cli.options import Duration, Json, NetworkFile, OutputFile, PlotFile, Seed
from spikesmith.cli.output import emit, note, save_plot, text_table
from spikesmith.cli.progress import show_progress

if TYPE_CHECKING:
    from behavioral.network import Network
    from behavioral.stimulus import Floats, Stimulus

SpikesFile = Annotated[
    Path, Parameter(help="A CSV file with a time_s column and, for several inputs, an input one.")
]
_SPIKES_SHOWN = 20


def run(
    network: NetworkFile,
    /,
    *,
    spikes: SpikesFile,
    duration: Duration,
    record: Annotated[tuple[str, ...], Parameter(show_default=False)] = (),
    device_noise: bool = False,
    noise_seed: Seed | None = None,
    out: OutputFile | None = None,
    plot: PlotFile = None,
    options: EngineOptions = EngineOptions(),
    json: Json = False,
) -> None:
    """Run a network on equations, on transistors or on both, and print its output spikes.

    Parameters
    ----------
    duration
        How long to simulate.
    record
        A trace for the plot and the JSON, as NODE.VARIABLE. Repeatable.
    device_noise
        Switch on the models' shot and kT/C noise.
    noise_seed
        The seed of that noise.
    out
        Write the output spikes to this CSV file.
    """
    from behavioral.spikes_file import write_spikes

    loaded, stimulus = load_run(network, spikes, duration)
    options.note_if_no_cells(loaded)
    if record and not (plot or json):
        note("Traces from --record appear only with --plot or --json.")
    recording = options.build().run(
        loaded,
        stimulus,
        duration,
        record=record,
        mismatch_seed=options.mismatch_seed,
        device_noise=device_noise,
        noise_seed=noise_seed,
        keep="all" if plot else "outputs",
        progress=show_progress,
    )
    outputs = {name: recording.spikes[name] for name in recording.outputs}
    save_plot(recording, plot)
    if out:
        write_spikes(out, outputs)
    lines = [_describe(name, times) for name, times in outputs.items()]
    if recording.energy is not None:
        energy, power = recording.energy, recording.energy / duration
        lines.append(f"supply: {format_quantity(energy, 'J')}, {format_quantity(power, 'W')} mean")
    result = {
        "output_spikes_s": recording.output_spikes,
        "spikes_by_output_s": outputs,
        "counts": recording.counts,
        "energy_j": recording.energy,
        "trace_times_s": recording.times,
        "traces": recording.traces,
    }
    emit(json, result, "\n".join(lines) or "The network names no outputs.")


def export(
    network: NetworkFile,
    /,
    *,
    spikes: Annotated[Path | None, Parameter(help="As for `run`. A front end takes none.")] = None,
    duration: Duration,
    out: OutputFile,
    options: EngineOptions = EngineOptions(),
    json: Json = False,
) -> None:
    """Write a self-contained deck of the whole network, for `ngspice -b -r out.raw DECK`.

    It takes the options of `run`, so that one can replace the other; the engine has no effect.

    Parameters
    ----------
    duration
        How long the deck simulates.
    out
        The deck to write.
    """
    from behavioral.front_end import FrontEnd
    from behavioral.network import Network
    from circuits.deck import export_deck

    loaded, stimulus = Network.load(network), None
    if FrontEnd.of(loaded, str(network)) is None:
        if spikes is None:
            raise InputError("give --spikes: only a receiver with a front end needs none")
        loaded, stimulus = load_run(network, spikes, duration)
    elif spikes is not None:
        note(f"{spikes} is left out: the deck starts at the antenna, whose source is vantenna.")
    calibration, conditions = options.load_calibration(), options.conditions()
    deck = export_deck(
        loaded,
        stimulus,
        duration,
        calibration,
        conditions,
        options.mismatch_seed,
        cells=options.cell,
        layout=options.layout,
    )
    write_atomic(out, deck)
    command = shlex.join(["ngspice", "-b", "-r", "out.raw", str(out)])
    emit(json, {"deck": out}, f"Wrote {out} ({conditions}). Run it with: {command}")


def energy(
    network: NetworkFile,
    /,
    *,
    spikes: SpikesFile,
    duration: Duration,
    plot: PlotFile = None,
    options: EngineOptions = EngineOptions(),
    json: Json = False,
) -> None:
    """Split a run's energy by cause, and give the area. Transistor engines check the energy.

    Parameters
    ----------
    duration
        How long to simulate.
    """
    from spikesmith.budget import estimate_energy

    loaded, stimulus = load_run(network, spikes, duration)
    engine = model = options.build()
    if engine.uses_transistors:
        model = replace(options, engine="numba", transistors=(), layout=None).build()
    run = loaded, stimulus, duration
    seed = options.mismatch_seed
    budget = estimate_energy(model, *run, mismatch_seed=seed, progress=show_progress)
    names = (
        "bias",
        "static",
        "receiving",
        "firing",
        "total",
        "per_input_spike",
        "per_output_spike",
    )
    joules = {name: getattr(budget, name) for name in names}
    if engine.uses_transistors:
        measured = engine.run(*run, mismatch_seed=seed, progress=show_progress)
        joules["supply_integral"] = measured.energy
    save_plot(budget, plot)
    rows = [
        [n.replace("_", " "), format_quantity(j, "J")] for n, j in joules.items() if j is not None
    ]
    rows.append(["mean power", format_quantity(budget.power, "W")])
    result = {f"{name}_j": value for name, value in joules.items()}
    result |= {"power_w": budget.power, "by_node_j": budget.by_node}
    text = text_table(["cause", "energy"], rows)
    try:
        result |= budget.area.as_dict()
        text += f"\nArea {budget.area}."
    except InputError as error:  # A calibration runs without its cells' netlists.
        note(f"No area: {error}")
    emit(json, result, text)


def load_run(network: Path, spikes: Path, duration: float) -> "tuple[Network, Stimulus]":
    from behavioral.network import Network
    from behavioral.spikes_file import read_spikes

    loaded = Network.load(network)
    stimulus = read_spikes(spikes, loaded.inputs)
    if late := sum(int((times > duration).sum()) for times in stimulus.spikes.values()):
        note(f"{spikes}: {late} of the spikes come after --duration and have no effect")
    return loaded, stimulus


def _describe(name: str, times: "Floats") -> str:
    shown = ", ".join(format_quantity(time, "s", 6) for time in times[:_SPIKES_SHOWN])
    more = ", ... (--out or --json gives all)" if len(times) > _SPIKES_SHOWN else ""
    count = "1 spike" if len(times) == 1 else f"{len(times)} spikes"
    return f"{name}: {count}{' at ' if shown else ''}{shown}{more}"
