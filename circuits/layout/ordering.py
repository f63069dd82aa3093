"""The order and the orientation of the stacks on each shelf, by descent on the wires' length."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from circuits.layout.shelves import Shelf
from circuits.layout.stacks import Stack

Ints = NDArray[np.int64]
_GAPS = 3
_FARTHEST_MOVE = 10
_STARTS = 3
_FEW_STACKS = 40
_FAR = 10**6


class Place(NamedTuple):
    stack: Stack
    column: int
    is_flipped: bool


class _Row:
    """One shelf. Its free columns are gaps, which move like stacks without terminals."""

    def __init__(self, shelf: Shelf, columns: int, numbers: Mapping[str, int]) -> None:
        self.stacks = shelf.stacks
        free = columns - sum(stack.room for stack in self.stacks)
        gaps = [gap for n in range(_GAPS) if (gap := (free + n) // _GAPS)]
        self.widths = np.array([stack.room for stack in self.stacks] + gaps)
        pins = {
            (numbers[net], item, offset + _inset(stack))
            for item, stack in enumerate(self.stacks)
            for net, offset in _offsets(stack)
            if net in numbers
        }
        nets, self.items, self.offsets = np.array(sorted(pins), int).reshape(-1, 3).T
        self.nets, self.firsts = np.unique(nets, return_index=True)
        self.order = np.arange(len(self.widths))[::-1]
        self.flips = np.zeros(len(self.widths), bool)

    def starts(self, orders: Ints) -> Ints:
        """Each item's first column, for each of these orders."""
        widths, starts = self.widths[orders], np.empty_like(orders)
        starts[np.arange(len(orders))[:, None], orders] = widths.cumsum(axis=1) - widths
        return starts

    def spans(self, orders: Ints, flips: NDArray[np.bool_]) -> tuple[Ints, Ints]:
        flipped = self.widths[self.items] - 1 - self.offsets
        xs = self.starts(orders)[:, self.items]
        xs += np.where(flips[:, self.items], flipped, self.offsets)
        return np.minimum.reduceat(xs, self.firsts, 1), np.maximum.reduceat(xs, self.firsts, 1)

    def descend(self, low: Ints, high: Ints, weights: NDArray[np.float64]) -> bool:
        """Take the best move while one helps, given the spans of each net's other terminals."""
        moves, turned = _moves(len(self.widths))
        has_moved = False
        while True:
            orders, flips = self.order[moves], self.flips ^ turned[:, np.argsort(self.order)]
            least, most = self.spans(orders, flips)
            lengths = np.maximum(most, high[self.nets]) - np.minimum(least, low[self.nets])
            if not (best := int(np.argmin(lengths @ weights[self.nets]))):
                return has_moved
            self.order, self.flips, has_moved = orders[best], flips[best], True

    def places(self) -> list[Place]:
        starts = self.starts(self.order[None])[0].tolist()
        columns = (x + _inset(stack) for x, stack in zip(starts, self.stacks, strict=False))
        return list(map(Place, self.stacks, columns, self.flips.tolist()))


def arrange(
    shelves: Sequence[Shelf],
    columns: int,
    weights: Mapping[str, int],
    ports: Sequence[str],
    seed: int,
) -> list[list[Place]]:
    """Where each stack goes. Only nets with a weight count, and ports lie on the right edge."""
    numbers = {net: number for number, net in enumerate(weights)}
    rows = [_Row(shelf, columns, numbers) for shelf in shelves]
    wired = [row for row in rows if len(row.nets)]
    costs = np.array(list(weights.values()), float)
    low, high = np.full((2, len(wired) + 1, len(numbers)), [[[_FAR]], [[-_FAR]]])
    low[-1, [numbers[port] for port in ports]] = high[-1, [numbers[p] for p in ports]] = columns

    def publish(index: int) -> None:
        row = wired[index]
        low[index, row.nets], high[index, row.nets] = row.spans(row.order[None], row.flips[None])

    best: tuple[float, list[list[Place]]] = np.inf, []
    random = np.random.RandomState(seed)  # Its stream is the same in every NumPy.
    for start in range(_STARTS if sum(len(row.stacks) for row in rows) < _FEW_STACKS else 1):
        for index, row in enumerate(wired):
            row.order = (
                random.permutation(row.order) if start or seed else row.order[:: (-1) ** index]
            )
            publish(index)
        settled = index = 0
        while settled < len(wired):
            low[index], high[index] = _FAR, -_FAR
            settled = 1 if wired[index].descend(low.min(0), high.max(0), costs) else settled + 1
            publish(index)
            index = (index + 1) % len(wired)
        if (cost := np.maximum(high.max(0) - low.min(0), 0) @ costs) < best[0]:
            best = cost, [row.places() for row in rows]
    return best[1]


def _inset(stack: Stack) -> int:
    return (stack.room - stack.columns) // 2


def _offsets(stack: Stack) -> list[tuple[str, int]]:
    sides = [(strap.net, (stack.columns - 1) * strap.is_right) for strap in stack.straps]
    return [(stack.units[0].gate, stack.columns // 2), *sides]


@cache
def _moves(count: int) -> tuple[Ints, NDArray[np.bool_]]:
    """Each move's permutation of places, and the places that it flips. The first does nothing."""
    same = list(range(count))
    moves: list[tuple[list[int], Sequence[int]]] = [(same, ())]
    for one in same:
        for other in range(max(one - _FARTHEST_MOVE, 0), min(one + _FARTHEST_MOVE + 1, count)):
            moved = same[:one] + same[one + 1 :]
            moved.insert(other, one)
            moves += [(moved, ()), (moved, (one,))]
            if other > one:
                run = same[one : other + 1]
                moves.append((same[:one] + run[::-1] + same[other + 1 :], run))
    flips = np.zeros((len(moves), count), bool)
    for index, (_, places) in enumerate(moves):
        flips[index, list(places)] = True
    return np.array([order for order, _ in moves]), flips
