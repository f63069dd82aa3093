"""Placed cells as one flat circuit: what every deck, bench and solver is made from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat

import numpy as np
from numpy.typing import ArrayLike

from behavioral.cells.cell import Cell
from behavioral.cells.mismatch import BIAS_INSTANCE, mismatch_normals
from behavioral.conditions import Conditions
from behavioral.stimulus import Floats
from circuits.biases import held_pins
from circuits.cell_circuit import RAILS, cell_devices, connected_pins, device_sigma, pin_roles
from circuits.floating import floating_groups
from circuits.merged import merged
from circuits.netlist.device import Device
from circuits.netlist.numbers import format_number
from circuits.ngspice import TOLERANCES
from circuits.resting import resting_voltages

_TRIM = "trim"


@dataclass(frozen=True)
class Part:
    """One instance of a cell."""

    name: str
    """In lower case, it starts the names of its devices and inner nets."""
    cell: Cell
    devices: tuple[Device, ...]
    """With nodes named as inside the cell's subcircuit."""
    pins: Mapping[str, str]
    """The net on each pin; one that is not listed is named like an inner net."""
    is_shared_bias: bool = False

    @classmethod
    def shared_bias(cls, name: str, conditions: Conditions, supply: str = "vdd") -> "Part":
        """The process's bias, fed from the net `supply`."""
        cell, rails = conditions.process.bias_cell, RAILS | {"supply": supply}
        pins = {pin: rails[role] for pin, role in pin_roles(cell).items() if role in rails}
        pins |= {pin.lower(): f"{_TRIM}{bit}" for bit, pin in enumerate(cell.ports_of("trim"))}
        return cls(name, cell, cell_devices(cell, {}, conditions), pins, is_shared_bias=True)

    def net(self, node: str) -> str:
        """The circuit's name for a pin or an inner node."""
        return node if node == "0" else self.pins.get(node, f"{self.name.lower()}.{node}")

    def normals(self, seeds: ArrayLike) -> Floats:
        """Each device's standard normal. That of a merged run is made of its members'."""
        members = [device.members or (device.name,) for device in self.devices]
        owner = BIAS_INSTANCE if self.is_shared_bias else self.name
        each = mismatch_normals(seeds, owner, [name for names in members for name in names])
        counts = np.array([len(names) for names in members], dtype=int)
        return np.asarray(np.add.reduceat(each, counts.cumsum() - counts, -1) / np.sqrt(counts))


@dataclass(frozen=True, eq=False)
class FlatCircuit:
    """Parts joined by nets, with their supplies, their trim bits and where they start."""

    parts: tuple[Part, ...]
    conditions: Conditions
    driven: frozenset[str] = frozenset()
    """The nets on which the caller puts voltage sources."""
    emptied: tuple[str, ...] = ()
    """The nets that the caller wants to start at 0 V."""
    supplies: tuple[str, ...] = ("vdd",)
    """The nets at the supply voltage, each on a source of the same name."""
    known: Mapping[str, float] = field(default_factory=dict)
    """The resting voltages of some nets, which are better than any guess."""

    @cached_property
    def devices(self) -> tuple[Device, ...]:
        """Every device, without mismatch. Its path starts with its part, and its nodes are nets."""
        return tuple(
            replace(
                device,
                path=(part.name, *device.path),
                nodes=tuple(map(part.net, device.nodes)),
                law=device.law and device.law.renamed(part.net),
            )
            for part in self.parts
            for device in part.devices
        )

    @cached_property
    def merged(self) -> "FlatCircuit":
        """The circuit as simulators take it, with few devices in the reference's resistor."""
        model = self.conditions.process.bias.resistor
        parts = (
            replace(part, devices=merged(part.devices, model, part.pins))
            if part.is_shared_bias
            else part
            for part in self.parts
        )
        return replace(self, parts=tuple(parts))

    @cached_property
    def trim_nets(self) -> tuple[str, ...]:
        """The gates of the trim's switches, the lowest bit first. A fuse or register holds each."""
        pins = ((part, pin) for part in self.parts for pin in part.cell.ports_of("trim"))
        return tuple(part.net(pin.lower()) for part, pin in pins)

    def bits(self, code: int | None) -> dict[str, int]:
        """The level of each of the `trim_nets`, for a code that `circuits.trim.trim_code` gave."""
        if self.trim_nets and code is None:
            raise ValueError("a circuit with the bias needs its trim code")
        return {net: (code or 0) >> bit & 1 for bit, net in enumerate(self.trim_nets)}

    @cached_property
    def held(self) -> tuple[str, ...]:
        """The nets at 0 V in the operating point: those asked for, and those that float."""
        found: dict[int, list[list[str]]] = {}
        for part in self.parts:
            if id(part.devices) not in found:
                pins = [*connected_pins(part.cell), *part.pins]
                found[id(part.devices)] = floating_groups(part.devices, pins)
        floating = (part.net(group[0]) for part in self.parts for group in found[id(part.devices)])
        return (*self.emptied, *floating)

    @cached_property
    def guesses(self) -> dict[str, float]:
        """Voltages that lead the solver to the operating point with no spike on."""
        guesses: dict[str, float] = {}
        by_cell: dict[str, dict[str, float]] = {}
        for part in self.parts:
            if (name := part.cell.name) not in by_cell:
                by_cell[name] = resting_voltages(
                    part.devices, pin_roles(part.cell), self.conditions
                )
            used = {node for device in part.devices for node in device.nodes}
            guesses |= {part.net(node): v for node, v in by_cell[name].items() if node in used}
        fixed = {"0", *self.supplies, *self.driven, *self.held, *held_pins(self.devices)}
        fixed |= {*self.trim_nets}
        return {net: volts for net, volts in {**guesses, **self.known}.items() if net not in fixed}

    def shifts(self, seeds: ArrayLike) -> Floats:
        """Each device's shift, as `Device.line` takes it, along the last axis."""
        return np.concatenate([part.normals(seeds) for part in self.parts], axis=-1) * self.sigmas

    @cached_property
    def sigmas(self) -> Floats:
        """The sigma of each device's shift."""
        process = self.conditions.process
        return np.array(
            [
                device_sigma(part.cell, device, process)
                for part in self.parts
                for device in part.devices
            ]
        )

    def deck(
        self,
        title: str,
        sources: Iterable[str],
        ending: Iterable[str],
        shifts: Iterable[float] | None = None,
        options: str = TOLERANCES,
        code: int | None = None,
    ) -> str:
        """A whole deck, with the caller's source lines, and its analysis in `ending`."""
        conditions = self.conditions
        lines = [f"* {title}", f"* {conditions.process.notice}".strip()]
        lines += [f"{net} {net} 0 {format_number(conditions.supply)}" for net in self.supplies]
        lines += self.lines(shifts, sources, code)
        lines += [f".temp {format_number(conditions.temperature)}", options]
        return "\n".join([*lines, *ending, ".end", ""])

    def lines(
        self,
        shifts: Iterable[float] | None = None,
        sources: Iterable[str] = (),
        code: int | None = None,
    ) -> list[str]:
        """All but the supplies: the sources, devices, cards and starting point."""
        lines = list(sources)
        ties = {net: self.supplies[-1] if bit else "0" for net, bit in self.bits(code).items()}
        shift = repeat(0.0) if shifts is None else iter(shifts)
        for part in self.parts:
            lines += ["", f"* {part.name}: {part.cell.name}"]
            pins = {pin: ties.get(net, net) for pin, net in part.pins.items()}
            lines += [d.line(part.name.lower(), pins, next(shift)) for d in part.devices]
        cards = {d.card.name: d.card for part in self.parts for d in part.devices if d.card}
        lines += ["", *(card.text for card in cards.values()), ""]
        lines += [f".ic v({net})=0" for net in self.held]
        return lines + [f".nodeset v({net})={volts:.5g}" for net, volts in self.guesses.items()]
