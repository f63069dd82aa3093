"""The networks and stimuli on which a user's cell is tried, drawn at random from a seed.

They follow from the circuit alone, so every model of a cell meets the same ones.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from behavioral.calibration import Calibration
from behavioral.cells.cell import Cell
from behavioral.network import Axon, Network, Node, Wire
from behavioral.stimulus import Current, Floats, Stimulus, Voltage
from circuits.calibrate.own.bench import NODE, CellBench, lone_network
from circuits.calibrate.own.partners import PLAIN_MEMBRANE, neuron_among
from circuits.calibrate.own.player import STEP, Beat, Player, part_ends
from circuits.calibrate.own.record import spread
from circuits.calibrate.own.scout import Pace, scout
from circuits.circuit import Circuit

KINDS = ("random bursts", "lone spikes", "long drive", "long rests")
PARTNER = "partner"
_LONG_DRIVE = 60
"""Spikes."""
_PARTNER_SPIKES = {"random bursts": 16, "lone spikes": 8, "long drive": 20, "long rests": 10}
_PLAIN_SWING, _LEAST_MEMBRANE = 0.35, 500e-15
_USUAL_PIN, _LOW_PIN = 0.17, 0.03
"""Shares of the supply at which the membrane is clamped."""
_LEAKS = (0.25, 0.5, 1, 2, 4, 8, 16, 32)


@dataclass(frozen=True)
class Trial:
    """The cell is the node `NODE`. A cell that feeds a membrane has the neuron `PARTNER`."""

    kind: str
    knobs: Mapping[str, float]
    network: Network
    stimulus: Stimulus
    duration: float
    pace: Pace
    nodes: Sequence[str]
    """The cell's own nets."""
    spikes: float = 0.0
    """About how many spikes the cell or its partner fires."""
    devices: int = 0
    lasting: float = 0.0
    """How long a synapse's current lasts: its charge after the last spike, over its peak."""
    step: float = 0.0
    """On a plain membrane, each rise by this many volts counts as a spike."""

    @property
    def effort(self) -> float:
        """Spikes times devices, which is what ngspice's time follows."""
        return (self.spikes + sum(map(len, self.stimulus.spikes.values()))) * self.devices

    def __str__(self) -> str:
        knobs = ", ".join(f"{name} = {value:.3g}" for name, value in self.knobs.items())
        return f"{self.kind}, with {knobs}" if knobs else self.kind


def draw_trial(
    cell: Cell, others: Calibration, seed: int, knobs: Mapping[str, float] | None = None
) -> Trial:
    """Successive seeds take the kinds in turn. `others` holds the cells that it may be wired to."""
    generator, kind = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    drawn = {name: spread(generator, knob.min, knob.max) for name, knob in cell.knobs.items()}
    knobs = cell.knob_values(drawn if knobs is None else knobs)
    bench = CellBench(cell, others.conditions, knobs)
    pace = scout(bench)
    is_spiked = bool(bench.ports) and not len(pace.intervals)
    beats = (_spike_beats if is_spiked else _level_beats)(kind, bench, pace, generator)
    nodes = [bench.node_name(net) for net in bench.inner if net not in bench.shared]
    trial = Trial(
        kind, knobs, lone_network(cell, knobs), *_stimulus(bench, pace, beats), pace, nodes
    )
    trial = replace(trial, spikes=sum(beat.wait / beat.span for beat in beats if beat.span))
    if cell.ports_of("level_in"):
        trial = _behind_timers(trial, cell, others, generator)
    elif bench.pin is not None:
        trial = _before_a_neuron(trial, bench, beats, others, generator)
    elif kind in KINDS[:2] and bench.membrane is not None and not bench.takes_volts:
        trial = _behind_synapses(trial, bench, others, generator) or trial
    circuit = Circuit(trial.network, {**others.declarations, cell.name: cell}, others.conditions)
    return replace(trial, devices=sum(device.kind == "m" for device in circuit.flat.merged.devices))


def _spike_beats(
    kind: str, bench: CellBench, pace: Pace, generator: np.random.Generator
) -> list[Beat]:
    steady, climb = pace.memory / pace.filling, round(1.4 * pace.filling) + 2

    def burst(count: int, mean: float, rest: float, scatter: float = 3.0) -> list[Beat]:
        waits = [mean * spread(generator, 1 / scatter, scatter) for _ in range(count - 1)]
        ports = generator.integers(len(bench.ports), size=count).tolist()
        waits = [max(wait, 2 * pace.pulse_time) for wait in (*waits, rest * pace.memory)]
        return [Beat(wait, port, level) for wait, port in zip(waits, ports, strict=True)]

    level = pace.level(generator.random())[0]
    beats = [Beat(pace.memory / 20, level=level)]
    if kind == "lone spikes":
        return beats + [burst(1, 0, spread(generator, 1, 4))[0] for _ in range(8)]
    if kind == "long drive":
        return beats + burst(climb + 20, steady * spread(generator, 0.1, 0.35), 1.2, scatter=1)
    if kind == "long rests":
        for count, rest in ((min(climb, 10), spread(generator, 30, 100)), (climb + 4, 1.2)):
            beats += burst(count, steady * spread(generator, 0.04, 0.2), rest)
        return beats
    for count in (climb, *generator.integers(2, 10, size=4).tolist()):
        beats += burst(
            count, steady * spread(generator, 0.04, 0.3), spread(generator, 0.05, 0.3 + 3 / climb)
        )
    return [*beats[:-1], beats[-1]._replace(wait=1.2 * pace.memory)]


def _level_beats(
    kind: str, bench: CellBench, pace: Pace, generator: np.random.Generator
) -> list[Beat]:
    def drive(cycles: float, rest: float, place: float) -> list[Beat]:
        level, interval = pace.level(place)
        spike = [Beat(interval / 10, 0, level)] * bool(bench.ports)
        return [
            Beat(cycles * interval, level=level, span=interval),
            *spike,
            Beat(rest * usual, level=pace.quiet),
        ]

    middle = generator.uniform(0.35, 0.8)
    usual = pace.level(middle)[1]
    # Without an input the cell fires all the time, and there are no rests to wait out.
    rests = 1.0 if pace.can_rest else 0.03
    beats = [Beat(usual / 10, level=pace.quiet)]
    if kind == "long drive":
        return beats + drive(_LONG_DRIVE, 1, middle)
    if kind == "lone spikes":
        sizes = [generator.uniform(0.2, 0.4), *generator.uniform(0.3, 1.4, 11)]
        drives = [(size, rests * spread(generator, 2, 8)) for size in sizes]
    elif kind == "long rests":
        drives = [(generator.uniform(3, 6), rests * spread(generator, 100, 1000)) for _ in range(2)]
        drives.append((generator.uniform(3, 6), 1))
    else:
        drives = [(generator.uniform(1, 6), rests * spread(generator, 0.5, 5)) for _ in range(7)]
    for cycles, rest in drives:
        beats += drive(cycles, rest, middle + generator.uniform(-0.2, 0.2))
    return beats


def _stimulus(bench: CellBench, pace: Pace, beats: Sequence[Beat]) -> tuple[Stimulus, float]:
    ends = part_ends(beats, pace.pulse_time)[:, 1]
    starts, ports = np.append(0, ends[:-1]), np.array([beat.port for beat in beats])
    spikes = {f"in_{name}": starts[ports == port] for port, name in enumerate(bench.ports)}
    levels = [beat.level for beat in beats if beat.port == STEP]
    signal = (Voltage if bench.takes_volts else Current)(NODE, starts[ports == STEP], levels)
    return Stimulus(spikes, [signal] * bench.has_level), float(ends[-1])


def _before_a_neuron(
    trial: Trial,
    bench: CellBench,
    beats: Sequence[Beat],
    others: Calibration,
    generator: np.random.Generator,
) -> Trial:
    """The neuron is sized to fire about so often. Against a sink, it is also fed a current."""
    neuron, step = neuron_among(others), 0.0
    pace, wanted = trial.pace, _PARTNER_SPIKES[trial.kind] + generator.random()
    times, charges = _delivery(bench, pace, beats, _USUAL_PIN)
    waits, amps = np.diff(times), np.diff(charges) / np.diff(times)
    last = max(
        (spikes[-1] for spikes in trial.stimulus.spikes.values() if len(spikes)), default=np.inf
    )
    tail = np.abs(amps)[times[:-1] > last]
    lasting = float(tail @ waits[times[:-1] > last] / (tail.max() + 1e-30)) if len(tail) else 0.0
    usual = float(np.average(amps, weights=np.abs(amps) * waits + 1e-40))
    currents, port = list(trial.stimulus.currents), neuron.ports_of("membrane")[0]
    nodes, wires, values = list(trial.network.nodes), [Wire(NODE, PARTNER, port)], {}
    if usual < 0:  # A sink is only seen while there is something to hold back.
        fed = np.where(amps < usual / 20, -2 * usual, 0.0)
        currents.append(Current(PARTNER, times[:-1], fed))
        amps = amps + fed
    if neuron.name == "neuron":
        knob, threshold = neuron.knobs["capacitance"], others.parameters("neuron")["v_th"]
        unit = others.parameters("leak")["i_syn"] if "leak" in others.cells else np.inf
        # The leak is the strongest that leaves it firing, also if the cell gives little near 0 V.
        least = np.minimum(amps, np.diff(_delivery(bench, pace, beats, _LOW_PIN)[1]) / waits)
        for weight in [*(w for w in reversed(_LEAKS) if w * unit < usual / 4), 0]:
            leak = weight * unit if weight else 0.0
            farads = (amps - leak).clip(min=0) @ waits / (wanted * threshold)
            values["capacitance"] = float(np.clip(farads, 3 * knob.min, knob.max))
            if _firings((least - leak) * waits / (values["capacitance"] * threshold)) > wanted / 2:
                break
        if weight:
            nodes.append(Node("leak", "leak", values={"weight": weight}))
            wires.append(Wire("leak", PARTNER, port))
    elif neuron.name == PLAIN_MEMBRANE:
        step = _PLAIN_SWING * bench.supply / wanted
        farads = (amps.clip(min=0) @ waits) / (_PLAIN_SWING * bench.supply)
        values["capacitance"] = float(np.clip(farads, _LEAST_MEMBRANE, 1e-3))
    nodes.append(Node(PARTNER, neuron.name, values=values))
    network = replace(trial.network, nodes=nodes, wires=wires, outputs=[] if step else [PARTNER])
    stimulus = Stimulus(trial.stimulus.spikes, currents)
    return replace(
        trial, network=network, stimulus=stimulus, lasting=lasting, step=step, spikes=wanted
    )


def _firings(rises: Floats) -> int:
    """Of an ideal neuron whose membrane rises by these shares of its threshold in turn."""
    level, count = 0.0, 0
    for rise in rises.tolist():
        fired, level = divmod(max(level + rise, 0.0), 1)
        count += int(fired)
    return count


def _delivery(
    bench: CellBench, pace: Pace, beats: Sequence[Beat], pin: float
) -> tuple[Floats, Floats]:
    """Times, and the charge that the cell has sent into a clamped membrane by each."""
    player, times, charges = Player(bench, pace.pulse_time), [0.0], [0.0]
    for beat in beats:
        ends = beat.wait / 2.0 ** np.arange(12, -1, -1)
        pieces = np.diff([0, *ends[:-1][ends[:-1] > pace.memory / 100], beat.wait])
        for number, wait in enumerate(pieces.tolist()):
            player.play([Beat(wait, STEP if number else beat.port, beat.level, pin * bench.supply)])
            times.append(player.now)
            charges.append(player.delivered[-1])
    return np.array(times), np.array(charges)


def _behind_synapses(
    trial: Trial, bench: CellBench, others: Calibration, generator: np.random.Generator
) -> Trial | None:
    """A neuron behind a shipped synapse and leak, unless they are missing or too weak for it."""
    pace = trial.pace
    if not {"excitatory", "leak"} <= others.cells.keys() or not pace.weak > 0 or bench.ports:
        return None
    unit, weight = others.parameters("leak")["i_syn"], int(generator.integers(3, 7))
    interval = np.exp(
        np.interp(
            np.log((weight - 1) * unit), np.log(pace.levels), np.log(pace.intervals), np.nan, np.nan
        )
    )
    pulse = float(interval * generator.uniform(0.55, 0.8))
    low, high = others.timing_range("excitatory", 1.0)
    if not low < pulse < high:
        return None
    counts = (
        generator.integers(2, 9, size=6) if trial.kind == KINDS[0] else [1, 1, 2, 1, 2, 2, 1, 2, 2]
    )
    waits = [pulse]
    for count in counts:
        waits += [pulse * spread(generator, 0.4, 1.6) for _ in range(count - 1)]
        waits.append(pulse * weight * spread(generator, 1, 3))
    times, port = np.cumsum(waits), bench.cell.ports_of("membrane")[0]
    synapse = {**others.timing_knobs("excitatory", pulse, 1.0), "weight": weight}
    network = Network(
        [*trial.network.nodes, Node("synapse", "excitatory", values=synapse), Node("leak", "leak")],
        [Axon("in", "synapse", "start")],
        [Wire("synapse", NODE, port), Wire("leak", NODE, port)],
        outputs=[NODE],
    )
    return replace(
        trial, network=network, stimulus=Stimulus({"in": times[:-1]}), duration=float(times[-1])
    )


def _behind_timers(
    trial: Trial, cell: Cell, others: Calibration, generator: np.random.Generator
) -> Trial:
    """Each level comes from a shipped timer, which runs for about half of the time."""
    low, _ = others.timing_range("timer", 1.0)
    stretch = max(20 * low / trial.duration, 1.0)
    spikes = {name: stretch * times for name, times in trial.stimulus.spikes.items()}
    duration, network = stretch * trial.duration, trial.network
    for port in cell.ports_of("level_in"):
        timer = Node(f"timer_{port}", "timer", values=others.timing_knobs("timer", 2 * low, 1.0))
        spikes[f"in_{port}"] = np.sort(
            generator.uniform(0, duration, min(int(duration / (3 * low)), 12))
        )
        network = replace(
            network,
            nodes=[*network.nodes, timer],
            axons=[*network.axons, Axon(f"in_{port}", timer.name, "start")],
            wires=[*network.wires, Wire(timer.name, NODE, port)],
            inputs=[*network.inputs, f"in_{port}"],
        )
    return replace(trial, network=network, stimulus=Stimulus(spikes), duration=duration)
