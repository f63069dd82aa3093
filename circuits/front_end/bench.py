"""The front end and the bias alone in ngspice, at rest."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from behavioral.conditions import Conditions
from behavioral.front_end import FrontEnd
from circuits.cell_circuit import RAILS
from circuits.circuit import Circuit
from circuits.flat import FlatCircuit, Part
from circuits.front_end.chip import (
    AMPLIFIED,
    AMPLIFIER,
    DETECTOR,
    PAD_NET,
    SLICER,
    edge_of,
    front_parts,
)
from circuits.ngspice import TOLERANCES, Waveforms, simulate
from circuits.trim import trim_code

PIVOTS = "pivtol=1e-20"
"""By default ngspice takes the conductances of this circuit's slowest nets for zero."""
_OPTIONS = f"{TOLERANCES} {PIVOTS}"
GAIN_DEVICE = f"m.{AMPLIFIER}.xgain.m1"
GATE = f"{AMPLIFIER}.x"
_SETTLING = 30.0
_TIME_LIMIT = 300.0
_HOLDING_HENRIES = 1e18
_NUDGE = 1e-4


class Bench:
    """One chip's front end. Each of its blocks has a supply of its own, which measures it.

    `parts` take the place of the schematic's, as a layout's with their wiring do.
    """

    def __init__(
        self,
        design: FrontEnd,
        conditions: Conditions,
        seed: int | None = None,
        edges: Sequence[str] = ("rise",),
        parts: Sequence[Part] | None = None,
    ) -> None:
        self.design, self.conditions, self.seed = design, conditions, seed
        parts = parts or front_parts(design, conditions, edges)
        self.supplies = {part.name: f"v{part.name}" for part in parts}
        parts = [replace(p, pins={**p.pins, "vdd": self.supplies[p.name]}) for p in parts]
        self.flat = FlatCircuit(
            (Part.shared_bias("_bias", conditions), *parts),
            conditions,
            frozenset({PAD_NET}),
            supplies=(*self.supplies.values(), RAILS["supply"]),
        ).merged

    @cached_property
    def settling(self) -> Waveforms:
        """A transient from a rough guess to rest.

        Newton's method alone does not find that rest: off it, the amplifier's feedback saturates.
        """
        flat = self.flat
        nets = dict.fromkeys(net for device in flat.devices for net in device.nodes)
        guesses = {net: 0.0 for net in nets if self._is_free(net)} | self._guesses()
        guesses |= dict.fromkeys(flat.supplies, self.conditions.supply)
        saves = ["all", f"@{GAIN_DEVICE}[gm]", f"@{GAIN_DEVICE}[id]"]
        ending = [*voltage_lines(".ic", guesses), *(f".save {vector}" for vector in saves)]
        ending.append(f".tran 1e-3 {_SETTLING} 0 {_SETTLING / 20} uic")
        return self.run(flat, [f"vpad {PAD_NET} 0 0"], ending)

    @cached_property
    def rest(self) -> dict[str, float]:
        """The voltage of every net that no source sets."""
        nets = dict.fromkeys(net for device in self.flat.devices for net in device.nodes)
        return {net: float(self.settling[f"v({net})"][-1]) for net in nets if self._is_free(net)}

    def power(self) -> dict[str, float]:
        """Watts at rest, by the name of the part."""
        amps = {name: self.settling[f"i({net})"][-1] for name, net in self.supplies.items()}
        return {name: -float(value) * self.conditions.supply for name, value in amps.items()}

    def small_signal(self, analysis: str, pad: float = 0, sources: Sequence[str] = ()) -> Waveforms:
        """An ``.ac`` or ``.noise`` at rest. Inductors hold each net there, and carry no signal.

        With no voltage across a channel, BSIM4's capacitances depend on which end it takes for
        the source. A signal meets both, so this is the mean of two runs.
        """
        runs = []
        for nudge in (_NUDGE, -_NUDGE):
            lines = [f"vpad {PAD_NET} 0 0 ac {pad}", *sources]
            for number, (net, volts) in enumerate(self._held(nudge).items()):
                held = f"held{number}"
                lines += [f"l{held} {net} {held} {_HOLDING_HENRIES}", f"v{held} {held} 0 {volts!r}"]
            runs.append(self.run(self.flat, lines, [analysis]))
        return Waveforms({name: (runs[0][name] + runs[1][name]) / 2 for name in runs[0]})

    def _held(self, nudge: float) -> dict[str, float]:
        moved = (net for net in self.rest if net == GATE or net.endswith((".pumped", ".swinging")))
        return self.rest | {net: self.rest[net] + nudge for net in moved}

    def run(self, flat: FlatCircuit, sources: Iterable[str], ending: Iterable[str]) -> Waveforms:
        """Run these parts of the chip, with none of their usual starting guesses."""
        shifts = None if self.seed is None else flat.shifts(self.seed).tolist()
        code = trim_code(self.conditions, self.seed) if flat.trim_nets else None
        deck = _guessing(flat, {}).deck("front end", sources, ending, shifts, _OPTIONS, code)
        return simulate(deck, time_limit=_TIME_LIMIT)

    def _is_free(self, net: str) -> bool:
        return net not in ("0", PAD_NET, *self.flat.supplies, *self.flat.trim_nets)

    def _guesses(self) -> dict[str, float]:
        usual, supply = self.flat.guesses, self.conditions.supply
        gate = usual[RAILS["bias_n"]] + 0.03
        own = {
            **dict.fromkeys((AMPLIFIED, GATE, f"{AMPLIFIER}.copy"), gate),
            **dict.fromkeys((f"{DETECTOR}.gate", f"{DETECTOR}.swinging"), gate + 0.1),
            **dict.fromkeys((f"{SLICER}.under", f"{AMPLIFIER}.diode"), supply),
            f"{AMPLIFIER}.lifted": 1.8 * gate,
            f"{AMPLIFIER}.quiet": usual[RAILS["bias_p"]] + 0.04,
        }
        return {net: volts for net, volts in usual.items() if net.startswith(("b", "_bias"))} | own


def resting_nets(circuit: Circuit, flat: FlatCircuit) -> dict[str, float]:
    """Where the bias and the front end of this chip rest, for the nets that `flat` has."""
    design = FrontEnd.of(circuit.network)
    assert design is not None
    edges = tuple(dict.fromkeys(map(edge_of, circuit.network.inputs)))
    nets = {net for device in flat.devices for net in device.nodes}
    rest = Bench(design, circuit.conditions, circuit.mismatch_seed, edges).rest
    return {net: volts for net, volts in rest.items() if net in nets}


def resting_deck(
    circuit: Circuit, flat: FlatCircuit, sources: Iterable[str], saved: Iterable[str], analysis: str
) -> str:
    """A deck of a chip with a front end, whose operating point is held where ngspice found it."""
    rest, seed = resting_nets(circuit, flat), circuit.mismatch_seed
    others = {net: volts for net, volts in flat.guesses.items() if net not in rest}
    saves = [f".save {vector}" for vector in dict.fromkeys(("v(vdd)", "i(vdd)", *saved))]
    ending = [*voltage_lines(".nodeset", rest), *voltage_lines(".ic", rest), *saves, analysis]
    shifts = None if seed is None else flat.shifts(seed).tolist()
    chip = "nominal" if seed is None else f"mismatch seed {seed}"
    title = f"Spikesmith deck: {flat.conditions}, {chip}, trim code {circuit.code}".replace("°", "")
    options = f"{circuit.tolerances} {PIVOTS}"
    return _guessing(flat, others).deck(title, sources, ending, shifts, options, circuit.code)


def _guessing(flat: FlatCircuit, guesses: Mapping[str, float]) -> FlatCircuit:
    """The same circuit, with these guesses in place of its own."""
    other = replace(flat)
    vars(other)["guesses"] = dict(guesses)
    return other


def voltage_lines(keyword: str, voltages: Mapping[str, float]) -> list[str]:
    """``.ic`` or ``.nodeset`` lines, with the digits that the amplifier's gain asks for."""
    return [f"{keyword} v({net})={volts:.8g}" for net, volts in voltages.items()]
