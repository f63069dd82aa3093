"""Running one network on two engines."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from behavioral.cells.cell import Cell, shipped_cells
from behavioral.energy import estimate_energy
from behavioral.engine import Engine, Options
from behavioral.errors import InputError
from behavioral.network import Network
from behavioral.progress import Progress, no_progress
from behavioral.recording import Recording
from behavioral.stimulus import Stimulus
from circuits.calibrate.agreement.ladder import cells_of, next_rung, usual_engine
from circuits.calibrate.agreement.pairing import usual_tolerance
from circuits.calibrate.agreement.result import Agreement

_SAMPLES = 4000
_MOST_TRACES = 1000
_TRACES_SHOWN = 3


def compare(
    network: Network,
    stimulus: Stimulus | None,
    duration: float,
    engine: Engine | None = None,
    against: Engine | None = None,
    record: Sequence[str] | None = None,
    mismatch_seed: int | None = None,
    *,
    tolerance: float | None = None,
    progress: Progress = no_progress,
) -> Agreement:
    """Run a network on `engine`, by default numba, and on the reference `against`.

    By default equations are held against fastspice, and fastspice against ngspice. `record` names
    traces as ``node.variable``; by default each node's main variable is taken. Two spikes match
    within `tolerance` seconds, by default 5% of the time that the network's nodes take to spike.
    """
    if tolerance is not None and not 0 < tolerance < math.inf:
        raise InputError(f"the tolerance must be above 0, got {tolerance:g} s")
    stimulus, engine = stimulus or Stimulus(), engine or usual_engine(network)
    engines = engine, against or next_rung(engine, network)
    cells = {**shipped_cells(), **cells_of(engines[0]), **cells_of(engines[1])}
    traces = _main_variables(network, cells) if record is None else record
    interval = duration / _SAMPLES
    if network.dt:
        interval = network.dt * math.ceil(interval / network.dt)
    options = Options(
        record=traces, sample_interval=interval, mismatch_seed=mismatch_seed, progress=progress
    )
    tested, reference = (_metered(each, network, stimulus, duration, options) for each in engines)
    names = [each.name + " (layout)" * bool(getattr(each, "layout", None)) for each in engines]
    agreement = Agreement(
        tested,
        reference,
        tested.energy,
        (names[0], names[1] + " (reference)" * (names[0] == names[1])),
        tolerance
        or usual_tolerance(
            network, *({**stimulus.spikes, **r.spikes} for r in (tested, reference))
        ),
        _unseen(network, cells) if any(each.uses_transistors for each in engines) else frozenset(),
    )
    return replace(agreement, shown=_telling(agreement, network)) if record is None else agreement


def _metered(
    engine: Engine, network: Network, stimulus: Stimulus, duration: float, options: Options
) -> Recording:
    """A run with the energy of the whole network, or with none."""
    if engine.uses_transistors or not all(node.cell for node in network.nodes):
        run = engine.run(network, stimulus, duration, **options)
        return run if engine.solves_circuit else replace(run, energy=None)
    budget = estimate_energy(engine, network, stimulus, duration, **options)
    run = budget.recording
    asked = [options["record"]] if isinstance(options["record"], str) else options["record"]
    return replace(run, energy=budget.total, traces={key: run.traces[key] for key in asked})


def _main_variables(network: Network, cells: Mapping[str, Cell]) -> list[str]:
    """For each node, the first variable that every engine can show."""
    keys = []
    for node in network.nodes[:_MOST_TRACES]:
        if node.cell is None:
            variables = [*network.model_of(node.name).odes]
        else:
            variables = [*cells[node.cell].probes] if node.cell in cells else []
        keys += [f"{node.name}.{variable}" for variable in variables[:1]]
    return keys


def _unseen(network: Network, cells: Mapping[str, Cell]) -> frozenset[str]:
    return frozenset(
        node.name
        for node in network.nodes
        if node.cell and not cells[node.cell].ports_of("spike_out", "level_out")
    )


def _telling(agreement: Agreement, network: Network) -> list[str]:
    """The traces of the node that parts first, or else of the outputs, and of what feeds them."""
    first = agreement.first_difference
    nodes = [first.node] if first else list(network.outputs[:_TRACES_SHOWN])
    traces = {key.partition(".")[0]: key for key in agreement.transistors.traces}
    links = [
        (link.source, link.target) for links in (network.wires, network.axons) for link in links
    ]
    for node in nodes:  # The list grows upstream as it is read.
        if len(traces.keys() & nodes) < _TRACES_SHOWN:
            nodes += [source for source, target in links if target == node and source not in nodes]
    nearest = [traces[node] for node in dict.fromkeys(nodes) if node in traces]
    return (nearest or list(traces.values()))[:_TRACES_SHOWN]
