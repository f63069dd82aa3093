"""Moves a system's state into its members' rows, and their offers along its links."""

from typing import Any

import numpy as np

from behavioral.jit.native import (
    at_address,
    compiled,
    in_table,
    inlined,
    keep_small,
    record_at,
    shifted,
)
from behavioral.numba_engine.events.access import call
from behavioral.numba_engine.events.tables import OFFER, SLOPES
from behavioral.numba_engine.systems import tables as t

_plan_at = at_address(t.PLAN)
memo_at = record_at(t.MEMO)
member_of = in_table("members", t.MEMBER)
unknown_of = in_table("unknowns", t.UNKNOWN)
entry_of = in_table("entries", t.ENTRY)
pivot_of = in_table("pivots", t.PIVOT)
others_from = in_table("others", np.int64)
updates_from = in_table("updates", np.int64)
_pass_of = in_table("passes", t.PASS)
_link_of = in_table("links", t.LINK)


@inlined
def plan_for(row: Any) -> Any:
    """The plan of the system whose row this is."""
    return _plan_at(int(row[-1]), 0)


@inlined
def ask(row: Any, member: Any, op: int, work: Any, elapsed: float) -> Any:
    """Call a member's own function."""
    own, free = shifted(row, member.row), int(row[member.freedom])
    return call(member.function, op, own, work, elapsed, 0.0, free)


@compiled
def couple(row: Any) -> None:
    """Work out every moving input from the states in the members' rows."""
    keep_small()
    plan = plan_for(row)
    for number in range(plan.pass_count):
        step = _pass_of(plan, number)
        ask(row, member_of(plan, step.member), OFFER, row, 0.0)
        for position in range(step.first_link, step.end_link):
            link = _link_of(plan, position)
            row[link.input] = row[link.offer] + (0.0 if link.is_first else row[link.input])


@compiled
def spread(row: Any, state: Any, slopes: Any, time: float) -> None:
    """Put the members into the state that these slopes reach from `state` after `time`."""
    keep_small()
    plan = plan_for(row)
    for number in range(plan.member_count):
        member = member_of(plan, number)
        for k in range(member.odes):
            at = member.first_ode + k
            row[member.row + k] = state[at] + time * slopes[at] if time else state[at]
    couple(row)


@compiled
def gather(row: Any) -> None:
    """Take the system's state from its members' rows."""
    keep_small()
    plan = plan_for(row)
    for number in range(plan.member_count):
        member = member_of(plan, number)
        for k in range(member.odes):
            row[member.first_ode + k] = row[member.row + k]


@compiled
def ask_all(row: Any, op: int, vector: Any) -> None:
    """Have each member work on its own part of a vector."""
    keep_small()
    plan = plan_for(row)
    for number in range(plan.member_count):
        member = member_of(plan, number)
        ask(row, member, op, shifted(vector, member.first_ode), 0.0)


@inlined
def find_slopes(row: Any, into: Any) -> None:
    """The slopes at the state in the system's row."""
    spread(row, row, row, 0.0)
    ask_all(row, SLOPES, into)
