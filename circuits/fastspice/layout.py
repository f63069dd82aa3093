"""A flat circuit as the kernel's memory: its blocks, and each one's sparse matrix."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from circuits.fastspice import records
from circuits.fastspice.blocks import Block, Groups, find_blocks
from circuits.fastspice.flat import Flat
from circuits.netlist.device import Device

SUPPLY = "vdd"
_SOURCE_BAND = 1e-6
_WIRE_OHMS = 10.0
_Rows = list[dict[str, Any]]


class Layout:
    """What temperature, mismatch and stimulus do not change. The sources' blocks are first."""

    def __init__(self, flat: Flat) -> None:
        constant, sources = flat.constant, flat.sources
        self._constant, given = constant, {*constant, *sources}
        shorts = _shorts(flat.devices, given)
        self._devices = [
            device
            if shorts.keys().isdisjoint(device.nodes)
            else replace(device, nodes=tuple(shorts.get(net, net) for net in device.nodes))
            for device in flat.devices
        ]
        blocks = find_blocks(self._devices, given)
        self.nets = [*constant, *sources, *(net for block in blocks for net in block.nets)]
        self.index = {net: number for number, net in enumerate(self.nets)}
        self.index |= {net: self.index[kept] for net, kept in shorts.items()}
        self.order = [number for block in blocks for number in block.devices]
        """For each of the kernel's devices, its number among those given."""
        self.devices = [self._devices[number] for number in self.order]
        touched = [self._touched(block) for block in blocks]
        self._read = {
            net
            for block, nets in zip(blocks, touched, strict=True)
            for net in nets.keys() - block.nets
        }
        self._rows: dict[str, _Rows] = defaultdict(list)
        self._rows["nodes"] = [{} for _ in self.nets]
        for net, volts in {**flat.guesses, **constant}.items():
            if net not in shorts:
                self._rows["nodes"][self.index[net]]["value"] = volts
        for net in flat.held:
            self._rows["nodes"][self.index[net]]["is_held"] = 1
        self._readers: dict[int, list[int]] = defaultdict(list)
        self._gather: list[tuple[int, int]] = []
        self._updates: list[int] = []
        for net in sources:
            self._rows["nodes"][self.index[net]] |= {"is_source": 1, "allowed": _SOURCE_BAND}
            first = len(self._rows["terminals"])
            self._rows["blocks"].append({"is_source": 1, "first": first, "supply": first + 1})
            self._rows["terminals"] += [{"node": self.index[net]}, {}]
        for block, nets in zip(blocks, touched, strict=True):
            self._add(block, list(nets))
        self.arrays = self._arrays()

    def _touched(self, block: Block) -> dict[str, None]:
        return dict.fromkeys(net for at in block.devices for net in self._devices[at].nodes)

    def _add(self, block: Block, touched: list[str]) -> None:
        rows = self._rows
        terminals, entries = rows["terminals"], rows["entries"]
        pins = [_pins(self._devices[number]) for number in block.devices]
        later = self._eliminate(block, pins)
        read = [net for net in touched if net not in later and net not in self._constant]
        nets = [*later, *read, SUPPLY]
        first, supply = len(terminals), len(terminals) + len(nets) - 1
        nets += [net for net in touched if net in self._constant and net != SUPPLY]
        place = {net: first + offset for offset, net in enumerate(nets)}
        inputs = first + len(later)

        def is_needed(row: int, column: int) -> bool:
            if column < inputs:
                return row <= supply
            return column < supply and (row < inputs or row == column)

        stamps = []
        for offset, own in enumerate(pins):
            at = (len(rows["devices"]) + offset) * records.STAMP
            stamps += [(at + 32 + pin, (place[net], -1)) for pin, net in own.items()]
            stamps += [
                (at + 8 * column + row, (place[own[row]], place[own[column]]))
                for row, column in product(own, own)
                if is_needed(place[own[row]], place[own[column]])
            ]
        keys = {key for _, key in stamps} | {(row, -1) for row in place.values()}
        keys |= {(row, row) for row in range(first, supply)}
        for net, linked in later.items():
            keys |= {(place[a], place[b]) for a, b in product([net, *linked], repeat=2)}
        ordered = sorted(keys, key=lambda key: key[::-1])
        slots = {key: len(entries) + offset for offset, key in enumerate(ordered)}
        record = {
            "first": first, "inputs": inputs, "supply": supply, "last": first + len(nets),
            "first_device": len(rows["devices"]), "last_device": len(rows["devices"]) + len(pins),
            "first_entry": len(entries), "last_entry": len(entries) + len(slots),
            "first_read": len(entries) + sum(column < inputs for _, column in slots),
            "first_update": len(self._updates), "first_stamp": len(self._gather),
        }  # fmt: skip
        self._gather += [(at, slots[key]) for at, key in stamps if key[0] <= supply]
        entries += [{"row": row, "column": max(column, 0)} for row, column in slots]
        for net, own_place in place.items():
            others = [place[other] for other in later.get(net, ())]
            node, links = self.index[net], len(rows["links"])
            terminals.append(
                {"node": node, "block": len(rows["blocks"]), "first_link": links}
                | {"last_link": links + len(others), "diagonal": slots.get((own_place,) * 2, 0)}
            )
            rows["links"] += [
                {"other": other, "lower": slots[other, own_place], "upper": slots[own_place, other]}
                for other in others
            ]
            self._updates += [slots[key] for key in product(others, others)]
            if own_place < inputs:
                rows["nodes"][node] |= {"owner": len(rows["blocks"]), "terminal": own_place}
            elif own_place < supply:
                self._readers[node].append(own_place)
        rows["devices"] += [
            {"terminals": [place[own.get(pin, SUPPLY)] for pin in range(4)]} for own in pins
        ]
        rows["blocks"].append(record | {"last_stamp": len(self._gather)})

    def _eliminate(self, block: Block, pins: list[dict[int, str]]) -> dict[str, list[str]]:
        """The block's nets in an order that fills few entries, each with its later neighbours.

        Nets that other blocks read come last, where a pivot says how firmly the net is held.
        """
        neighbours: dict[str, set[str]] = {net: set() for net in block.nets}
        for own in pins:
            for net in (inner := neighbours.keys() & own.values()):
                neighbours[net] |= inner - {net}
        later = {}
        while neighbours:
            net = min(neighbours, key=lambda net: (net in self._read, len(neighbours[net])))
            others = neighbours.pop(net)
            for other in others:
                neighbours[other] = (neighbours[other] | others) - {other, net}
            later[net] = sorted(others)
        return later

    def _arrays(self) -> dict[str, Any]:
        readers: list[int] = []
        for node, own in self._readers.items():
            ends = {"first_reader": len(readers), "last_reader": len(readers) + len(own)}
            self._rows["nodes"][node] |= ends
            readers += own
        kinds = {
            "blocks": records.BLOCK, "nodes": records.NODE, "terminals": records.TERMINAL,
            "devices": records.DEVICE, "entries": records.ENTRY, "links": records.LINK,
        }  # fmt: skip
        return {name: _table(self._rows.pop(name, []), kind) for name, kind in kinds.items()} | {
            "readers": np.array(readers, np.uint32),
            "gather": np.array(self._gather, np.uint32).reshape(-1, 2),
            "updates": np.array(self._updates, np.uint32),
        }


def _shorts(devices: Sequence[Device], given: Collection[str]) -> dict[str, str]:
    """Ammeters and wires join their nets: beside leakage, such a conductance is only round-off."""
    shorts, joined = Groups(), []
    for device in devices:
        if device.kind == "v" or (device.kind == "r" and (device.value or 0) < _WIRE_OHMS):
            kept, other = sorted((shorts[n] for n in device.nodes), key=lambda n: n not in given)
            if other not in given:
                shorts.join(kept, other)
                joined.append(other)
    return {net: shorts[net] for net in joined}


def _pins(device: Device) -> dict[int, str]:
    """A device's nets, by their place among the kernel's four terminals."""
    return dict(zip(records.PLACES[len(device.nodes)], device.nodes, strict=True))


def _table(rows: Sequence[Mapping[str, Any]], kind: np.dtype[np.void]) -> Any:
    table = np.zeros(len(rows), kind)
    for name in {name for row in rows for name in row}:
        table[name] = [row.get(name, 0) for row in rows]
    return table
