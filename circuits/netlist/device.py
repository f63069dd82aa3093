"""A device of a flattened circuit: nodes and plain numbers."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from circuits.netlist.numbers import format_number

_VALUES_PER_LINE = 6


@dataclass(frozen=True)
class Card:
    """A model card whose values are all numbers."""

    model: str
    """Its name in the library, without the bin."""
    kind: str
    fields: tuple[str, ...]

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
    card: Card | None = None
    parameters: Mapping[str, float] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """Its path as one word, on which its mismatch is keyed."""
        return ".".join(self.path)

    @property
    def kind(self) -> str:
        """Its SPICE letter."""
        return self.path[-1][0]

    def line(self, instance: str, nodes: Mapping[str, str], threshold_shift: float = 0.0) -> str:
        """Its line in a deck, as part of `instance`; `nodes` says where the ports connect."""
        parameters = dict(self.parameters)
        if threshold_shift:
            parameters["delvto"] = parameters.get("delvto", 0.0) + threshold_shift
        words = [f"{self.kind}.{instance}.{self.name}"]
        words += [n if n == "0" else nodes.get(n, f"{instance}.{n}") for n in self.nodes]
        words += [] if self.value is None else [format_number(self.value)]
        words += [] if self.card is None else [self.card.name]
        words += [f"{name}={format_number(value)}" for name, value in parameters.items()]
        return " ".join(words)
