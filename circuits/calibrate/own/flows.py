"""The currents of a clamped cell, as flows between its slow nets, its pins and its rails."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from behavioral.stimulus import Floats
from circuits.calibrate.own.bench import CellBench
from circuits.fastspice.blocks import Groups
from circuits.fastspice.clamp import Clamped
from circuits.fastspice.records import PLACES

THERMAL_VOLTAGE = 8.617e-5
"""For each kelvin."""
_INDUCING = 1.2
"""On a higher supply than this, a gate can make a junction leak."""


class Route(NamedTuple):
    """Two nets, and the other slow nets and inputs that may steer the current between them."""

    start: int
    end: int
    steering: frozenset[int]
    is_induced: bool = False
    """Whether it is leakage that a gate induces, which has another law than a channel."""


class _Edge(NamedTuple):
    start: int
    end: int
    nets: tuple[int, ...]
    amps: Floats
    is_induced: bool = False


def net_currents(bench: CellBench, clamped: Clamped) -> Floats:
    """What the devices draw from each net."""
    drawn = np.zeros(clamped.volts.shape)
    for number, device in enumerate(bench.devices):
        for place, net in zip(PLACES[len(device.nodes)], device.nodes, strict=True):
            drawn[:, bench.index[net]] += clamped.amps[:, number, place]
    return drawn


def steering(bench: CellBench, slow: Sequence[int], nets: Sequence[int]) -> frozenset[int]:
    """The slow nets and inputs that these nets follow, through any number of fast ones."""
    fast, found = set(bench.fast(slow)), set(nets)
    waiting = list(found & fast)
    while waiting:
        net = waiting.pop()
        for device in bench.devices:
            own = [bench.index[name] for name in device.nodes]
            if device.kind != "c" and net in (own[:3:2] if device.kind in "mi" else own):
                waiting += set(own) & fast - found
                found |= set(own)
    return frozenset(found & {*slow, bench.pin, bench.voltage_in})


def beside_pin(bench: CellBench, slow: Sequence[int]) -> frozenset[int]:
    """The slow nets and inputs that steer the devices on the `to_membrane` pin."""
    each = ([bench.index[name] for name in device.nodes] for device in bench.devices)
    return steering(bench, slow, [net for nets in each if bench.pin in nets for net in nets])


def flows(bench: CellBench, slow: Sequence[int], clamped: Clamped) -> dict[Route, Floats]:
    """The current along each route that has a kept net at one end.

    Devices that are joined through fast nets form a bridge. What enters a bridge at one net is
    shared out among the nets at which current leaves it.
    """
    fast, kept, groups = set(bench.fast(slow)), set(bench.kept(slow)), Groups()
    edges = list(_edges(bench, clamped))
    for number, edge in enumerate(edges):
        for net in fast & {edge.start, edge.end}:
            groups.join(f"net {net}", f"edge {number}")
    bridges = defaultdict(list)
    for number, edge in enumerate(edges):
        bridges[groups[f"edge {number}"]].append(edge)
    found: dict[Route, Floats] = {}
    for bridge in bridges.values():
        entering: dict[int, Floats] = {}
        for edge in bridge:
            for net, sign in ((edge.start, 1), (edge.end, -1)):
                if net not in fast:
                    entering[net] = entering.get(net, 0.0) + sign * edge.amps
        if not kept & entering.keys():
            continue
        felt = steering(bench, slow, [net for edge in bridge for net in edge.nets])
        whole = sum(np.maximum(amps, 0) for amps in entering.values()) + 1e-30
        for one, other in combinations(sorted(entering), 2):
            if kept & {one, other}:
                a, b = entering[one], entering[other]
                amps = (a.clip(min=0) * (-b).clip(min=0) - b.clip(min=0) * (-a).clip(min=0)) / whole
                route = Route(one, other, felt - {one, other}, all(e.is_induced for e in bridge))
                found[route] = found.get(route, 0.0) + amps
    return found


def _edges(bench: CellBench, clamped: Clamped) -> Iterator[_Edge]:
    """Each device as currents between two nets. A MOSFET has a channel, junctions and a gate."""
    thermal = THERMAL_VOLTAGE * (bench.conditions.temperature + 273.15)
    for number, device in enumerate(bench.devices):
        nets, amps = tuple(bench.index[name] for name in device.nodes), clamped.amps[:, number].T
        edges = [_Edge(nets[0], nets[-1], nets, amps[0])] * (device.kind != "c")
        if device.kind == "m":
            drain, gate, source, bulk = nets
            # Only the junctions' sum is known. They leak alike once they are reversed.
            reverse = np.abs(clamped.volts[:, [drain, source]] - clamped.volts[:, [bulk]])
            one, other = np.tanh(reverse.T / (2 * thermal)) + 1e-9 * (reverse.T > 0)
            from_drain = -amps[3] * one / (one + other + 1e-30)
            gates = (gate,) * (bench.supply > _INDUCING and gate not in bench.rails)
            edges = [
                _Edge(drain, source, nets, amps[0] - from_drain),
                _Edge(drain, bulk, (drain, bulk, *gates), from_drain, bool(gates)),
                _Edge(source, bulk, (source, bulk, *gates), -amps[3] - from_drain, bool(gates)),
                *[_Edge(gate, source, nets, amps[1])] * bool(np.abs(amps[1]).max() > 1e-17),
            ]
        yield from (edge for edge in edges if edge.start != edge.end)
