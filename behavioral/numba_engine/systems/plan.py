"""Plan: a system's wiring as tables. Its members' code is compiled once for each model."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, groupby
from typing import Any, NamedTuple

import numpy as np

from behavioral.engine.systems import Link
from behavioral.model.analysis import watches_odes
from behavioral.model.expression import names_in
from behavioral.model.features import memory_of, roughness
from behavioral.model.scales import small_size
from behavioral.model.wired import WiredModel
from behavioral.numba_engine.events.programs import address_of, program_of
from behavioral.numba_engine.events.tables import HEAD_SIZE, JACOBIAN
from behavioral.numba_engine.systems import tables as t
from behavioral.numba_engine.systems.elimination import eliminate


class _Traits(NamedTuple):
    """What a plan needs of one model."""

    slope_reads: list[set[str]]
    offer_reads: list[set[str]]
    smalls: list[float]
    memory: tuple[float, ...]
    watched: bool
    rough: bool


@lru_cache(maxsize=1024)
def _traits(model: WiredModel) -> _Traits:
    return _Traits(
        [names_in(model.derivative(name)) for name in model.odes],
        [names_in(tree) for tree in model.offered],
        [small_size(model, name) for name in model.moving],
        memory_of(model),
        watches_odes(model),
        bool(roughness(model)),
    )


class Plan:
    """`block` is a system's memory, whose second float starts its row. The plan must outlive it."""

    def __init__(self, models: Sequence[WiredModel], links: Sequence[Link], tolerance: float):
        self._models, self._traits = models, [_traits(model) for model in models]
        self.programs = [program_of(model) for model in models]
        self.first_odes = [0, *accumulate(len(model.odes) for model in models)]
        self._firsts = [0, *accumulate(len(model.moving) for model in models)]
        self.order, unknown_count = self.first_odes[-1], self._firsts[-1]
        head = self._head(tolerance)
        ends = list(
            accumulate((len(p.slots) for p in self.programs), initial=len(head) + self.order)
        )
        self.rows = ends[:-1]
        """Where each member's row starts."""

        columns = self._dependents(links)
        nonzero = [(row, column) for column, found in enumerate(columns) for _, row in found]
        factors = eliminate(unknown_count, nonzero)
        entries = [
            (place, factors.cells[row, column])
            for column, found in enumerate(columns)
            for place, row in found
        ]
        passes, carried = self._passes(links)
        self._tables = {
            "members": np.array(self._members(), t.MEMBER),
            "passes": np.array(passes, t.PASS),
            "links": np.array(carried, t.LINK),
            "unknowns": np.array(self._unknowns(columns), t.UNKNOWN),
            "entries": np.array(entries, t.ENTRY),
            "pivots": np.array(factors.pivots, t.PIVOT),
            "others": np.array(factors.others, np.int64),
            "updates": np.array(factors.updates, np.int64),
        }
        areas = {"memo": t.MEMO.itemsize // 8, "hull": len(t.HULL) * unknown_count}
        areas |= {"margins": len(t.HULL) * len(models), "jacobian": len(entries)}
        areas |= {"cells": len(factors.cells), "solution": unknown_count}
        *places, end = accumulate(areas.values(), initial=ends[-1])
        counts = len(models), len(passes), unknown_count, len(entries), len(factors.cells)
        addresses = (table.ctypes.data for table in self._tables.values())
        self._record = np.array([(*addresses, *counts, *places)], t.PLAN)
        self.block = [float(self._record.ctypes.data), *[0.0] * self.order, *head]
        self.block += [0.0] * (1 + end - len(self.block))

    def _head(self, tolerance: float) -> list[float]:
        """The integrator's work area, which has no matrices."""
        watched = any(traits.watched for traits in self._traits)
        featured = watched or any(traits.rough for traits in self._traits)
        function = address_of("systems.function", "system")
        area: list[float] = [function, tolerance, self.order, False, watched, featured, True]
        area += [0.0] * (HEAD_SIZE - len(area))
        area += [size for traits in self._traits for size in traits.smalls[: len(traits.memory)]]
        area += [share for traits in self._traits for share in traits.memory]
        return area + [0.0] * int(HEAD_SIZE + JACOBIAN * self.order - len(area))

    def _place(self, member: int, slot: str) -> int:
        return self.rows[member] + self.programs[member].slots[slot]

    def _members(self) -> list[tuple[int, ...]]:
        return [
            (
                *(program.address, self.rows[k], self._place(k, "the freedom")),
                self.rows[k] + len(program.slots) - len(program.model.odes),
                *(self.first_odes[k], len(program.model.odes), *self._firsts[k : k + 2]),
                *(self._traits[k].watched, self._traits[k].rough),
            )
            for k, program in enumerate(self.programs)
        ]

    def _passes(self, links: Sequence[Link]) -> tuple[list[Any], list[Any]]:
        passes, begun = [], set()
        carried: list[tuple[int, int, bool]] = []
        for (_, source), group in groupby(links, lambda link: (link.rank, link.source)):
            first = len(carried)
            for link in group:
                place = self._place(link.target, f"moving {link.input}")
                carried.append(
                    (self._place(source, f"offer {link.offer}"), place, place not in begun)
                )
                begun.add(place)
            passes.append((source, first, len(carried)))
        return passes, carried

    def _dependents(self, links: Sequence[Link]) -> list[list[tuple[int, int]]]:
        """For each unknown, the slopes and offers that read it: their place, and their equation."""
        offers = defaultdict(list)
        for link in links:
            row = self._firsts[link.target] + self._models[link.target].moving.index(link.input)
            reads = self._traits[link.source].offer_reads[link.offer]
            offers[link.source].append(
                (reads, self._place(link.source, f"offer {link.offer}"), row)
            )
        columns = []
        for k, model in enumerate(self._models):
            slopes = [
                (reads, self._place(k, f"slope {model.odes[own]}"), self._firsts[k] + own)
                for own, reads in enumerate(self._traits[k].slope_reads)
            ]
            columns += [
                [(place, row) for reads, place, row in (*slopes, *offers[k]) if name in reads]
                for name in model.moving
            ]
        return columns

    def _unknowns(self, columns: Sequence[Sequence[Any]]) -> list[tuple[Any, ...]]:
        ends = [0, *accumulate(map(len, columns))]
        unknowns: list[tuple[Any, ...]] = []
        for k, model in enumerate(self._models):
            for own, name in enumerate(model.moving):
                is_ode = own < len(model.odes)
                place = self._place(k, name if is_ode else f"moving {name}")
                entries = ends[len(unknowns) : len(unknowns) + 2]
                ode = self.first_odes[k] + own if is_ode else -1
                unknowns.append((place, ode, *entries, 1e-3 * self._traits[k].smalls[own]))
        return unknowns


@lru_cache(maxsize=64)
def plan_of(models: tuple[WiredModel, ...], links: tuple[Link, ...], tolerance: float) -> Plan:
    """The one plan of all systems that are wired alike."""
    return Plan(models, links, tolerance)
