"""A device of a flattened circuit: nodes and plain numbers."""

import hashlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from circuits.netlist.formula import Formula
from circuits.netlist.numbers import format_number

_VALUES_PER_LINE = 6
_HELPER_CAPACITANCE = 1e-14


@dataclass(frozen=True)
class Card:
    """A model card whose values are all numbers."""

    model: str
    """Its name in the library, without the bin."""
    kind: str
    fields: tuple[str, ...]

    @cached_property
    def values(self) -> dict[str, float]:
        """Its numbers by name."""
        pairs = (field.partition("=") for field in self.fields)
        return {name: float(text) for name, _, text in pairs if text and name != "version"}

    @cached_property
    def name(self) -> str:
        """Its name in a deck, which differs whenever its values do."""
        digest = hashlib.sha256(repr((self.kind, self.fields)).encode()).hexdigest()
        return f"{re.sub(r'[^a-z0-9_]', '_', self.model)}_{digest[:8]}"

    @cached_property
    def text(self) -> str:
        starts = range(0, len(self.fields), _VALUES_PER_LINE)
        rows = (" ".join(self.fields[start : start + _VALUES_PER_LINE]) for start in starts)
        return "\n+ ".join([f".model {self.name} {self.kind}", *rows])


@dataclass(frozen=True)
class Device:
    """A MOSFET, capacitor, resistor, diode or 0 V ammeter. Lengths are in metres."""

    path: tuple[str, ...]
    """The instances that lead to it, then its own name: ``("xramp", "xsource", "m1")``."""
    nodes: tuple[str, ...]
    """A port, a global node, ``0``, or an inner node such as ``xramp.x``."""
    value: float | None = None
    """The resistance or capacitance of one of its ``m`` copies, with no voltage on it."""
    card: Card | None = None
    parameters: Mapping[str, float] = field(default_factory=dict)
    law: Formula | None = None
    """Takes the place of `value` in a resistor or capacitor that depends on voltages."""
    members: tuple[str, ...] = ()
    """The names of the units in series that it stands for, if it was merged from them."""

    @property
    def name(self) -> str:
        """Its path as one word, on which its mismatch is keyed."""
        return ".".join(self.path)

    @property
    def kind(self) -> str:
        """Its SPICE letter."""
        return self.path[-1][0]

    @property
    def is_drawn_capacitor(self) -> bool:
        """Whether it is the process's unit capacitor, and not a parasitic or wiring."""
        return self.path[-1] == "cmim"

    def line(self, instance: str, nodes: Mapping[str, str], shift: float = 0.0) -> str:
        """Its line in a deck, as part of `instance`; `nodes` says where the ports connect.

        `shift` moves a MOSFET's threshold by so many volts, and a capacitor by that share.
        """
        parameters = dict(self.parameters)
        if shift and self.kind == "m":
            parameters["delvto"] = parameters.get("delvto", 0.0) + shift

        def net(node: str) -> str:
            return node if node == "0" else nodes.get(node, f"{instance}.{node}")

        words = [f"{self.kind}.{instance}.{self.name}", *map(net, self.nodes)]
        if self.law is not None and self.kind == "c":
            return _varying_capacitor(*words, law=self.law, net=net, copies=parameters.get("m", 1))
        if self.law is not None:
            words.append(f"r='{self.law.text(net)}'")
        elif self.value is not None:
            words.append(format_number(self.value * (1 + shift)))
        words += [] if self.card is None else [self.card.name]
        words += [f"{name}={format_number(value)}" for name, value in parameters.items()]
        return " ".join(words)


def _varying_capacitor(
    name: str, plus: str, minus: str, *, law: Formula, net: Callable[[str], str], copies: float
) -> str:
    """A small capacitor takes the time derivative, and a source carries the current.

    ngspice does the same with one farad, whose round-off stops a run at our tolerances.
    """
    helper, size = f"{name}.helper", format_number(_HELPER_CAPACITANCE)
    gain = f"{law.text(net)}*{format_number(copies / _HELPER_CAPACITANCE)}"
    return "\n".join(
        [
            f"e{name} {helper} 0 {plus} {minus} 1",
            f"{name} {helper} 0 {size}",
            f"b{name} {minus} {plus} i=i(e{name})*{gain}",
        ]
    )
