"""Seeded random networks of the shipped cells, with stimuli: what agreement is measured on.

Cells are sized by rules of thumb and never from a calibration, so a seed means the same network
whatever the models are. A draw is refused only if it could fire too often to simulate cheaply.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from behavioral.calibration import default_calibration
from behavioral.network import Axon, Network, Node, Wire
from behavioral.stimulus import Floats, Stimulus

_T = TypeVar("_T")
_UNIT_CURRENT, _RAMP_SWING, _THRESHOLD = 45e-12, 0.8, 0.31
_WEIGHTS, _CURRENTS = (0.25, 32.0), (0.5, 8.0)
_TIMER_FARADS, _NEURON_FARADS = (10e-15, 4e-12), (20e-15, 5e-12)
_SHORT_RAMPS = 40e-6, 165e-6
"""With the time that its comparator takes, such a timer lasts from 100 to 250 µs."""
_INPUTS = ("a", "b")
_MOST_SPIKES = 150
"""Of one neuron, were all its excitation on for the whole of the stimulus."""


@dataclass(frozen=True)
class RandomCase:
    """A network and its stimulus. Its outputs are all its neurons and gates."""

    seed: int
    kind: str
    network: Network
    stimulus: Stimulus
    duration: float
    typical_timer: float
    """The median time of its timers, delays and synapses, in seconds."""


def random_case(seed: int) -> RandomCase:
    """The case of a seed. Successive seeds take the `KINDS` in turn."""
    kind = KINDS[seed % len(KINDS)]
    generator = np.random.default_rng(seed)
    while True:
        sketch = _Sketch(generator)
        _KINDS[kind](sketch)
        if sketch.highest_rate * sketch.busy_time <= _MOST_SPIKES:
            return sketch.finished(seed, kind)


class _Sketch:
    """A network under construction, whose times scatter about `scale`."""

    def __init__(self, generator: np.random.Generator) -> None:
        self.random = generator
        self.scale = self.between(0.3e-3, 8e-3)
        self.ramps: tuple[float, float] | None = None
        """Bounds on every timer's ramp, in place of those that the scale gives."""
        self.nodes: list[Node] = []
        self.axons: list[Axon] = []
        self.wires: list[Wire] = []
        self.spikes: dict[str, Floats] = {}
        self.busy_time = 0.0
        self._charges: dict[str, float] = {}
        self._rates: dict[str, float] = {}

    @property
    def highest_rate(self) -> float:
        return max(self._rates.values(), default=0.0)

    def between(self, low: float, high: float) -> float:
        """Uniform in the logarithm."""
        return float(low * (high / low) ** self.random.random())

    def chance(self, probability: float) -> bool:
        return bool(self.random.random() < probability)

    def count(self, least: int, most: int) -> range:
        return range(self.random.integers(least, most + 1))

    def pick(self, choices: Sequence[_T]) -> _T:
        return choices[int(self.random.integers(len(choices)))]

    def add(self, cell: str, **knobs: float) -> str:
        name = f"{cell}{len(self.nodes)}"
        self.nodes.append(Node(name, cell, values={k: float(f"{v:.4g}") for k, v in knobs.items()}))
        return name

    def timing(self, low: float = 0.5, high: float = 2.0) -> dict[str, float]:
        """The knobs of a timer that lasts from `low` to `high` times the scale."""
        ramp = self.between(*self.ramps) if self.ramps else self.scale * self.between(low, high)
        per_current = ramp * _UNIT_CURRENT / _RAMP_SWING
        least, most = np.clip(np.divide(_TIMER_FARADS, per_current), *_CURRENTS)
        current = self.between(least, most)
        capacitance = float(np.clip(per_current * current, *_TIMER_FARADS))
        return {"capacitance": capacitance, "current": current}

    def timed(self, cell: str, source: str, **knobs: float) -> str:
        """A timer, delay or synapse that the source's spikes start."""
        knobs = self.timing() | knobs
        name = self.add(cell, **knobs)
        self.axons.append(Axon(source, name, "start"))
        return name

    def buffered(self, source: str, stages: int = 1) -> str:
        for _ in range(stages):
            name = self.add("buffer")
            self.axons.append(Axon(source, name, "start"))
            source = name
        return source

    def gate(self, probe: str, allow: str, veto: str | None) -> str:
        """A gate behind a long timer on the spikes of `allow` and a short one on `veto`'s."""
        name = self.add("gate")
        self.axons.append(Axon(probe, name, "probe"))
        self.wires.append(Wire(self.timed("timer", allow, **self.timing(1, 2.5)), name, "allow"))
        if veto:
            self.wires.append(Wire(self.timed("timer", veto, **self.timing(0.4, 1)), name, "veto"))
        return name

    def neuron(self, capacitance: float | None = None) -> str:
        """By default, one that a weight of 1 to 12 fills in the scale's time."""
        filled = self.between(1, 12) * _UNIT_CURRENT * self.scale / _THRESHOLD
        capacitance = capacitance or float(np.clip(filled, *_NEURON_FARADS))
        name = self.add("neuron", capacitance=capacitance)
        self._charges[name], self._rates[name] = capacitance * _THRESHOLD, 0.0
        return name

    def weight(self, neuron: str, low: float, high: float) -> float:
        """A weight that moves from `low` to `high` thresholds in the scale's time."""
        current = self.between(low, high) * self._charges[neuron] / self.scale
        return float(np.clip(current / _UNIT_CURRENT, *_WEIGHTS))

    def attach(self, neuron: str, cell: str, source: str | None = None, **knobs: float) -> None:
        """Put a synapse from `source`, or with no source a leak or drive, on a membrane."""
        name = self.timed(cell, source, **knobs) if source else self.add(cell, **knobs)
        self.wires.append(Wire(name, neuron, "mem"))
        if cell in ("excitatory", "drive"):
            self._rates[neuron] += knobs["weight"] * _UNIT_CURRENT / self._charges[neuron]

    def excite(self, neuron: str, source: str, low: float = 0.4, high: float = 2.0) -> None:
        self.attach(neuron, "excitatory", source, weight=self.weight(neuron, low, high))

    def inhibit(self, neuron: str, source: str, low: float = 0.3, high: float = 4.0) -> None:
        self.attach(neuron, "inhibitory", source, weight=self.weight(neuron, low, high))

    def leak(self, neuron: str, probability: float = 0.7) -> None:
        if self.chance(probability):
            self.attach(neuron, "leak", weight=self.weight(neuron, 0.05, 0.5))

    def trains(self, gap: float = 1.8, spikes: int = 14) -> None:
        """Poisson spikes on each input, on average `gap` times the scale apart."""
        for name in _INPUTS:
            times = np.sort(self.random.uniform(0.2, gap * spikes, spikes))
            self.spikes[name] = self.scale * times
        self.busy_time = self.scale * gap * spikes

    def finished(self, seed: int, kind: str) -> RandomCase:
        inputs = [name for name in _INPUTS if any(axon.source == name for axon in self.axons)]
        outputs = [node.name for node in self.nodes if node.cell in ("neuron", "gate")]
        spikes = {name: np.sort(self.spikes[name]).round(9) for name in inputs}
        last = max(times[-1] for times in spikes.values())
        network = Network(self.nodes, self.axons, self.wires, inputs, outputs)
        duration = float(f"{last + 3 * self.scale:.5g}")
        measured = default_calibration().parameters
        timed = [node for node in self.nodes if "current" in node.values]
        typical = np.median([measured(n.cell or "", **n.values)["duration"] for n in timed])
        return RandomCase(seed, kind, network, Stimulus(spikes), duration, float(typical))


def _layers(sketch: _Sketch, inhibition: float, most: int = 3) -> list[str]:
    """Neurons that each listen to the inputs or to earlier ones, at times through other cells."""
    neurons: list[str] = []

    def source() -> str:
        name = sketch.pick([*_INPUTS, *neurons])
        if sketch.chance(0.15):
            return sketch.timed("delay", name)
        return sketch.buffered(name, int(sketch.chance(0.1)))

    for _ in sketch.count(1, most):
        neuron = sketch.neuron()
        for _ in sketch.count(1, 2):
            sketch.excite(neuron, source())
        if sketch.chance(inhibition):
            sketch.inhibit(neuron, source())
        sketch.leak(neuron)
        neurons.append(neuron)
    return neurons


def _excitation(sketch: _Sketch) -> None:
    _layers(sketch, inhibition=0)
    sketch.trains()


def _inhibition(sketch: _Sketch) -> None:
    neurons = _layers(sketch, inhibition=1)
    if sketch.chance(0.4):
        sketch.inhibit(sketch.pick(neurons), sketch.pick(_INPUTS))
    sketch.trains()


def _loops(sketch: _Sketch) -> None:
    neurons = _layers(sketch, inhibition=0.2)
    for _ in sketch.count(1, 2):
        first, last = sorted(sketch.pick(range(len(neurons))) for _ in range(2))
        source = sketch.timed("delay", neurons[last]) if sketch.chance(0.4) else neurons[last]
        if sketch.chance(0.5):
            sketch.inhibit(neurons[first], source)
        else:
            sketch.excite(neurons[first], source, 0.2, 1.3)
    sketch.trains(spikes=12)


def _tonic(sketch: _Sketch) -> None:
    neuron = sketch.neuron()
    weight = sketch.weight(neuron, 0.2, 1.2)
    sketch.attach(neuron, "drive", weight=weight)
    if sketch.chance(0.7):
        share = 1.0 if sketch.chance(0.3) else sketch.between(0.2, 1.3)
        sketch.attach(neuron, "leak", weight=float(np.clip(share * weight, *_WEIGHTS)))
    sketch.pick([sketch.excite, sketch.inhibit])(neuron, "a")
    if sketch.chance(0.6):
        follower = sketch.neuron()
        sketch.excite(follower, neuron)
        sketch.leak(follower)
        if sketch.chance(0.5):
            sketch.inhibit(neuron, follower)
    sketch.trains(gap=3, spikes=8)


def _high_rate(sketch: _Sketch) -> None:
    neuron = sketch.neuron(sketch.between(20e-15, 200e-15))
    sketch.excite(neuron, "a", 2, 12)
    sketch.leak(neuron, 0.5)
    if sketch.chance(0.5):
        sketch.inhibit(neuron, "b", 1, 12)
    if sketch.chance(0.6):
        follower = sketch.neuron()
        sketch.excite(follower, neuron, 1, 4)
        sketch.leak(follower)
    sketch.trains(gap=sketch.between(0.15, 0.6), spikes=18)


def _coincident(sketch: _Sketch) -> None:
    _layers(sketch, inhibition=0.5, most=2)
    sketch.gate(*(sketch.pick(_INPUTS) for _ in range(3)))
    sketch.trains(spikes=12)
    first = sketch.spikes["a"]
    lags = [sketch.pick([0, 1, -1]) * sketch.between(0.1e-6, 30e-6) for _ in first]
    echoes = [time + sketch.between(0.5e-6, 20e-6) for time in first if sketch.chance(0.3)]
    sketch.spikes = {"a": np.append(first, echoes), "b": np.abs(first + lags)}


def _knob_ends(sketch: _Sketch) -> None:
    ends = {"capacitance": sketch.pick(_TIMER_FARADS), "current": sketch.pick(_CURRENTS)}
    sketch.scale = ends["capacitance"] * _RAMP_SWING / (ends["current"] * _UNIT_CURRENT)
    neuron = sketch.neuron(sketch.pick(_NEURON_FARADS) if sketch.chance(0.7) else None)

    def weight() -> float:
        return sketch.pick(_WEIGHTS) if sketch.chance(0.7) else sketch.weight(neuron, 0.4, 2)

    sketch.attach(neuron, "excitatory", "a", **ends, weight=weight())
    sketch.excite(neuron, "b")
    if sketch.chance(0.5):
        sketch.attach(neuron, "inhibitory", sketch.pick(["b", neuron]), **ends, weight=weight())
    if sketch.chance(0.5):
        sketch.attach(neuron, "leak", weight=_WEIGHTS[0])
    sketch.trains()


def _long_idle(sketch: _Sketch) -> None:
    neurons = [sketch.neuron() for _ in sketch.count(1, 2)]
    for neuron, source in zip(neurons, ["a", *neurons], strict=False):
        sketch.excite(neuron, source, 0.3, 1.5)
        sketch.leak(neuron, 0.2)
        if sketch.chance(0.6):
            sketch.inhibit(neuron, "b", 0.1, 1)
    sketch.trains(spikes=16)
    # Silences of 0.2 to 3 s part the trains into bursts.
    cuts = sketch.random.uniform(0, sketch.busy_time, 4)
    pauses = np.array([sketch.between(0.2, 3) for _ in cuts])
    for name, times in sketch.spikes.items():
        sketch.spikes[name] = times + (times[:, None] > cuts) @ pauses


def _short_timers(sketch: _Sketch) -> None:
    sketch.scale, sketch.ramps = 160e-6, _SHORT_RAMPS
    neurons = _layers(sketch, inhibition=0.4)
    if sketch.chance(0.3):
        sketch.gate(sketch.pick(neurons), "a", sketch.pick(["b", None]))
    sketch.trains()


def _gates(sketch: _Sketch) -> None:
    sources = list(_INPUTS)
    if sketch.chance(0.3):
        sources += _layers(sketch, inhibition=0, most=1)
    for _ in range(math.ceil(sketch.between(0.5, 3))):
        shared = sketch.pick(sources)
        probe, allow, veto = (
            sketch.buffered(
                shared if sketch.chance(0.8) else sketch.pick(sources),
                sketch.pick([0, 0, 1, 2] if port == "probe" else [0, 0, 0, 1]),
            )
            for port in ("probe", "allow", "veto")
        )
        if sketch.chance(0.15):
            probe = sketch.timed("delay", probe)
        sources.append(sketch.gate(probe, allow, veto if sketch.chance(0.7) else None))
    sketch.trains(gap=1.3, spikes=22)


_KINDS: dict[str, Callable[[_Sketch], None]] = {
    "excitation": _excitation,
    "inhibition": _inhibition,
    "loops": _loops,
    "tonic drive": _tonic,
    "high rates": _high_rate,
    "coincident spikes": _coincident,
    "knobs at their ends": _knob_ends,
    "idle for seconds": _long_idle,
    "short timers": _short_timers,
    "buffers and gates": _gates,
}
KINDS = tuple(_KINDS)
