"""The operating point: each block settles in turn, until none moves another. Compiled."""

import math
from typing import Any

from behavioral.jit.native import compiled, inlined
from circuits.fastspice.coupling import post_charge
from circuits.fastspice.devices import evaluate
from circuits.fastspice.newton import correct, factorise, substitute
from circuits.fastspice.records import ELECTRON, FINISHED, NO_REST, OUTSIDE_TABLES

_SETTLED = 1e-7
_FIRST_WEIGHT, _FOREVER = 1e-8, 1e8
_CLAMP = 1.0
"""Siemens that hold a membrane at ground."""
_LEAST_CAPACITANCE = 1e-16
_MOST_ITERATIONS, _MOST_ROUNDS = 500, 100
_FIRST_STEP = 1e-6
_NOISE_PEAK = 5.0
_LEAST_ALLOWED = 1e-6
"""Volts. Any closer, and the bias and a switching cell would wake each other without end."""


@inlined
def _settle(m: Any, block: Any) -> float:
    """Newton's method, damped by ever longer time steps. Returns how far the block moved."""
    values, moved = block.first_entry - block.first, 0.0
    for index in range(block.first, block.supply):
        m.volts[index] = m.nodes[m.terminals[index].node].value
    for _ in range(_MOST_ITERATIONS):
        block.is_outside = not evaluate(m, block, 0.0)
        for index in range(block.first, block.inputs):
            terminal = m.terminals[index]
            node, amps = m.nodes[terminal.node], m.entries[values + index].conductance
            clamp = _CLAMP * node.is_held
            terminal.added = node.load + _LEAST_CAPACITANCE + block.weight * clamp
            terminal.change = -block.weight * (amps + node.drawn_rate + clamp * m.volts[index])
        factorise(m, block)
        substitute(m, block)
        largest = correct(m, block, 1.0)
        if largest < _SETTLED and block.weight == _FOREVER:
            break
        block.weight = min(block.weight * (8.0 if largest < 0.05 else 0.5), _FOREVER)
    else:
        return math.inf
    for index in range(block.first, block.supply + 1):
        terminal, own = m.terminals[index], m.entries[values + index]
        terminal.now = terminal.next = m.volts[index]
        terminal.flowed = terminal.flowed_before = -own.capacitance
        node = m.nodes[terminal.node]
        if index < block.inputs:
            moved, node.value = max(moved, abs(node.value - terminal.now)), terminal.now
        elif index < block.supply and not node.is_source:
            terminal.next_drawn = own.conductance
            post_charge(m, terminal, 0.0, 1.0)
    return moved


@compiled
def find_rest(m: Any) -> None:
    """Start from the guess in each net's `value`, and set each net's allowed error."""
    solver = m.solver[0]
    for block in m.blocks:
        block.weight = _FIRST_WEIGHT
    for _ in range(_MOST_ROUNDS):
        solver.outcome = FINISHED
        for index, block in enumerate(m.blocks):
            moved = 0.0 if block.is_source else _settle(m, block)
            if moved > 10 * _SETTLED or block.is_outside:
                solver.block = index
                solver.outcome = OUTSIDE_TABLES if block.is_outside else NO_REST
            if moved == math.inf:
                return
        if solver.outcome == FINISHED:
            break
    # No voltage needs to be known much better than its own thermal noise, sqrt(kT/C).
    share = max(solver.tolerance, _NOISE_PEAK if solver.noise_step else 0.0)
    for block in m.blocks:
        block.before, block.step, block.planned_at, block.tick = -1.0, _FIRST_STEP, -1.0, -1
        for terminal in m.terminals[block.first : block.first if block.is_source else block.inputs]:
            node = m.nodes[terminal.node]
            farads = abs(m.entries[terminal.diagonal].capacitance + node.load) + _LEAST_CAPACITANCE
            node.allowed = share * math.sqrt(ELECTRON * solver.thermal_voltage / farads)
            terminal.allowed = node.allowed = max(node.allowed, _LEAST_ALLOWED)
