"""The order in which a sparse matrix is factored, found once so that the kernel only follows it."""

import heapq
from collections.abc import Iterable
from typing import NamedTuple

from behavioral.errors import NetworkError

MAX_UPDATES = 5_000_000


class Elimination(NamedTuple):
    pivots: list[tuple[int, int, int, int]]
    """The fields of each PIVOT."""
    cells: dict[tuple[int, int], int]
    """Where each (row, column) of the factors is stored."""
    others: list[int]
    """For each cell, its row or column, whichever is not its pivot's."""
    updates: list[int]
    """The cell that each product of a pivot's column and row changes."""


def eliminate(size: int, nonzero: Iterable[tuple[int, int]]) -> Elimination:
    """Always take the diagonal pivot that costs least (Markowitz), so that a tree stays a tree."""
    columns_of: list[set[int]] = [set() for _ in range(size)]
    rows_of: list[set[int]] = [set() for _ in range(size)]
    for row, column in nonzero:
        if row != column:
            columns_of[row].add(column)
            rows_of[column].add(row)

    def cost(unknown: int) -> tuple[int, int]:
        return len(rows_of[unknown]) * len(columns_of[unknown]), unknown

    waiting, left = sorted(map(cost, range(size))), set(range(size))
    pivots = []
    places: list[tuple[int, int]] = []
    products: list[tuple[int, int]] = []
    while left:
        work, pivot = heapq.heappop(waiting)
        if pivot not in left or work != cost(pivot)[0]:
            continue
        left.remove(pivot)
        rows, columns = sorted(rows_of[pivot]), sorted(columns_of[pivot])
        if len(products) + work > MAX_UPDATES:
            raise NetworkError(
                f"wires couple {size} variables so densely that one step would take more than "
                f"{MAX_UPDATES:,} operations: sum what they share in one node, and read that"
            )
        first = len(places)
        places += [(pivot, pivot), *((r, pivot) for r in rows), *((pivot, c) for c in columns)]
        pivots.append((pivot, first, first + 1 + len(rows), len(places)))
        products += [(row, column) for row in rows for column in columns]
        for near, lines, across in ((rows, columns_of, columns), (columns, rows_of, rows)):
            for unknown in near:
                lines[unknown].update(across)
                lines[unknown] -= {pivot, unknown}
        for unknown in (*rows, *columns):
            heapq.heappush(waiting, cost(unknown))
    cells = {place: cell for cell, place in enumerate(places)}
    others = [sum(places[cell]) - p for p, first, _, end in pivots for cell in range(first, end)]
    return Elimination(pivots, cells, others, [cells[place] for place in products])
