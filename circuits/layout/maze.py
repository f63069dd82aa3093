"""A cell's wires on two metals, by A* searches that negotiate for the points of a grid."""

from collections.abc import Collection, Mapping, Sequence
from heapq import heapify, heappop, heappush
from typing import NamedTuple

import numpy as np

Node = tuple[int, int, int]
"""A column, a row, and 0 or 1 for the metal."""

_ALONG, _ACROSS, _VIA = 10, 14, 18
"""The costs of a step in a metal's own direction, of one across it, and of a via."""
_BESIDE_QUIET, _OVER_GATE = 20, 60
_GREED = 12
_ROUNDS = 40
_PIN_SAMPLES, _WIRE_SAMPLES = 6, 600
"""So many nodes stand for a long conductor in the choice of what to join next."""


class Net(NamedTuple):
    pins: Sequence[Sequence[Node]]
    """Each is a conductor below, with the nodes at which it can be reached."""
    wired: Sequence[Node] = ()
    """What is drawn already, all in one piece."""
    is_quiet: bool = False
    exits: Sequence[Node] = ()
    """The net must reach one of these. It counts as the last pin."""
    gates: Sequence[Node] = ()
    """The nodes over those of its conductors that the other nets should not cross."""


class Route(NamedTuple):
    paths: list[list[Node]]
    contacts: list[tuple[int, Node]]
    """The number of a pin, and a node at which it is reached."""


def route(
    nets: Mapping[str, Net], columns: int, rows: int, blocked: Collection[Node]
) -> dict[str, Route] | None:
    """Each net's wires, unless they do not fit. Quiet nets go first, and the others keep away."""
    grid = _Grid(columns, rows, blocked, nets)
    routes: dict[str, Route] = {}
    taken: dict[str, set[int]] = {name: set() for name in nets}
    waiting = order = sorted(nets, key=lambda name: not nets[name].is_quiet)
    for _ in range(_ROUNDS):
        for name in waiting:
            grid.occupy(taken[name], nets[name], -1)
            if (found := grid.connect(name, nets[name])) is None:
                return None
            routes[name] = found
            taken[name] = {grid.number(node) for path in found.paths for node in path}
            grid.occupy(taken[name], nets[name], 1)
        shared = {number for own in taken.values() for number in own if grid.users[number] > 1}
        if not shared:
            return routes
        grid.raise_prices(shared)
        waiting = [name for name in order if taken[name] & shared][::-1]
    return None


def _sampled(nodes: Sequence[Node], count: int) -> Sequence[Node]:
    return nodes if len(nodes) <= count else [*nodes[:: len(nodes) // count + 1], nodes[-1]]


class _Grid:
    """Nodes are numbered, with a blocked border so that a search needs no test of its bounds."""

    def __init__(
        self, columns: int, rows: int, blocked: Collection[Node], nets: Mapping[str, Net]
    ) -> None:
        self.stride, self.plane = columns + 1, (columns + 1) * (rows + 2)
        empty = np.full((2, rows + 2, columns + 1), "", object)
        empty[:, 1:-1, :-1] = None
        self.owners: list[str | None] = empty.ravel().tolist()
        for node in blocked:
            self.owners[self.number(node)] = ""
        for name, net in nets.items():
            for node in (*net.wired, *(pin[0] for pin in net.pins if len(pin) == 1)):
                self.owners[self.number(node)] = name
        self.users, self.history, self.nearness = ([0] * 2 * self.plane for _ in range(3))
        for node in (node for net in nets.values() for node in net.gates):
            self.nearness[self.number(node)] += _OVER_GATE
        self.price = 2 * _ALONG
        self.steps = [
            [(1, x), (-1, x), (self.stride, y), (-self.stride, y), (up, _VIA)]
            for x, y, up in ((_ALONG, _ACROSS, self.plane), (_ACROSS, _ALONG, -self.plane))
        ]

    def number(self, node: Node) -> int:
        return node[2] * self.plane + (node[1] + 1) * self.stride + node[0]

    def node(self, number: int) -> Node:
        metal, rest = divmod(number, self.plane)
        return rest % self.stride, rest // self.stride - 1, metal

    def occupy(self, numbers: Collection[int], net: Net, change: int) -> None:
        for number in numbers:
            self.users[number] += change
            for step, _ in self.steps[number >= self.plane] if net.is_quiet else ():
                self.nearness[number + step] += change * _BESIDE_QUIET

    def raise_prices(self, shared: Collection[int]) -> None:
        self.price += self.price // 2
        for number in shared:
            self.history[number] += self.price // 2

    def connect(self, name: str, net: Net) -> Route | None:
        """Grow a tree, each time to the pin that is nearest to it."""
        ends = [*net.pins, net.exits]
        pins = [{self.number(node): index for node in pin} for index, pin in enumerate(ends)]
        samples = [*(_sampled(pin, _PIN_SAMPLES) for pin in net.pins), net.exits]
        places = np.array([node[:2] for pin in samples for node in pin]).reshape(-1, 2)
        owners = np.repeat(np.arange(len(pins)), [len(pin) for pin in samples])
        distances, nearest = np.full(len(places), np.inf), np.zeros_like(places)
        is_open = np.ones(len(places), bool)
        # Each node of the tree, with the pin that it belongs to while no metal is on it.
        tree: dict[int, int | None] = dict.fromkeys(map(self.number, net.wired))
        found = Route([], [])

        def attract(nodes: Sequence[Node]) -> None:
            points = np.array(nodes)[:, :2]
            apart = abs(places[:, :1] - points[:, 0]) + abs(places[:, 1:] - points[:, 1])
            closer = (least := apart.min(axis=1)) < distances
            distances[closer] = least[closer]
            nearest[closer] = points[apart[closer].argmin(axis=1)]

        if net.wired:
            attract(_sampled(net.wired, _WIRE_SAMPLES))
        else:
            tree, is_open = dict(pins[0]), owners != 0
            attract(net.pins[0])
        while is_open.any():
            first = int(np.argmin(np.where(is_open, distances, np.inf)))
            index = int(owners[first])
            path = self._search(name, pins[index], tree, nearest[first].tolist(), bool(net.wired))
            if path is None:
                return None
            nodes = list(map(self.node, path))
            found.paths.append(nodes)
            found.contacts.append((index, nodes[-1]))
            if (reached := tree[path[0]]) is not None:
                found.contacts.append((reached, nodes[0]))
            below = net.pins[index] if index < len(net.pins) else ()
            for node in below:
                tree.setdefault(self.number(node), index)
            tree.update(dict.fromkeys(path))
            is_open &= owners != index
            attract([*_sampled(nodes, 2 * _PIN_SAMPLES), *_sampled(below, _PIN_SAMPLES)])
        return found

    def _search(
        self,
        name: str,
        starts: Collection[int],
        tree: Collection[int],
        aim: list[int],
        is_still: bool,
    ) -> list[int] | None:
        """The cheapest path, from its end on the tree back to its start."""
        owners, users, history, nearness = self.owners, self.users, self.history, self.nearness
        stride, plane, price, shyness = self.stride, self.plane, self.price, int(not is_still)
        x, y = aim[0], aim[1] + 1

        def ahead(number: int) -> int:
            return _GREED * (abs(number % stride - x) + abs(number % plane // stride - y))

        costs = {n: history[n] + price * users[n] for n in starts if owners[n] in (None, name)}
        parents: dict[int, int] = {}
        heap = [(cost + ahead(number), number, cost) for number, cost in costs.items()]
        heapify(heap)
        while heap:
            _, number, cost = heappop(heap)
            if number in tree:
                path = [number]
                while path[-1] in parents:
                    path.append(parents[path[-1]])
                return path
            for step, length in self.steps[number >= plane] if cost == costs[number] else ():
                if owners[next_ := number + step] in (None, name):
                    total = cost + length + history[next_] + price * users[next_]
                    total += shyness * nearness[next_]
                    if total < costs.get(next_, total + 1):
                        costs[next_], parents[next_] = total, number
                        heappush(heap, (total + ahead(next_), next_, total))
        return None
