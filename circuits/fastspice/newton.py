"""One block's equations, and Newton's method on them. Compiled.

Each net keeps its charge: what its own block's devices have drawn from it since the start, and
what the blocks that read it have, sum to zero. Currents are integrated by the second-order
backward formula, in which a step's new current counts with the block's `weight`.
"""

import math
from typing import Any

from behavioral.jit.native import compiled, inlined
from circuits.fastspice.devices import evaluate

MOST_ALLOWED = 15e-3
"""Volts. No step may miss its guess by more: a thermal voltage further, currents have doubled."""
_LAST_CORRECTION = 10e-3
"""Volts. After a correction this small, the next would be within what the step is allowed."""
_LARGEST_CORRECTION = 0.08
_LEAST_CAPACITANCE = 2e-17
_MOST_ITERATIONS = 20
_PASSING = 0.1
"""How much an input's pull through a capacitance counts: unlike a current's, it does not add up."""
_CHATTER = 6
"""So many recent swings, and a net is caught on the kink of a channel's charge."""
# Each of these is for a tolerance of 1.
_EDGE_TIME = 120e-9
"""On a fast edge, an error counts as the time by which it moves the edge."""
_GLITCH = 2e-10
"""Volt-seconds of an error that is too brief to matter, on a net that a switch holds."""
_TANGENT = 4e-3
"""Volts that a device may move along its tangent before it is looked up again."""


@inlined
def voltage(node: Any, time: float) -> float:
    """A net's voltage as its owner last foresaw it. Past that step's end it stands still."""
    time = min(time, node.end)
    return node.value + (time - node.end) * (node.slope + (time - node.start) * node.curve)


@inlined
def drawn_by_readers(node: Any, time: float) -> float:
    return node.drawn + node.drawn_rate * (time - node.drawn_at)


@inlined
def rings(terminal: Any) -> Any:
    """Whether a net has missed its guess clearly, and on the other side than a step before."""
    return terminal.next_miss * terminal.miss < -0.05


@compiled
def factorise(m: Any, block: Any) -> None:
    """Sparse elimination, in the order that the layout chose."""
    entries, update = m.entries, block.first_update
    for index in range(block.first_entry + block.last - block.first, block.last_entry):
        entry = entries[index]
        entry.factor = entry.capacitance + block.weight * entry.conductance
    for index in range(block.first, block.inputs):
        entries[m.terminals[index].diagonal].factor += m.terminals[index].added
    for index in range(block.first, block.inputs):
        terminal = m.terminals[index]
        inverse = entries[terminal.diagonal].factor = 1 / entries[terminal.diagonal].factor
        for row in range(terminal.first_link, terminal.last_link):
            share = entries[m.links[row].lower].factor * inverse
            entries[m.links[row].lower].factor = share
            for column in range(terminal.first_link, terminal.last_link):
                entries[m.updates[update]].factor -= share * entries[m.links[column].upper].factor
                update += 1


@inlined
def substitute(m: Any, block: Any) -> None:
    """Turn each net's missing charge, in `change`, into the voltage that supplies it."""
    terminals, entries = m.terminals, m.entries
    for index in range(block.first, block.inputs):
        terminal = terminals[index]
        for at in range(terminal.first_link, terminal.last_link):
            link = m.links[at]
            terminals[link.other].change -= entries[link.lower].factor * terminal.change
    for back in range(block.inputs - block.first):
        terminal = terminals[block.inputs - 1 - back]
        total = terminal.change
        for at in range(terminal.first_link, terminal.last_link):
            total -= entries[m.links[at].upper].factor * terminals[m.links[at].other].change
        terminal.change = total * entries[terminal.diagonal].factor


@inlined
def correct(m: Any, block: Any, share: float) -> float:
    """Apply a share of the `change`, or what is safe of that. Returns the largest asked for."""
    largest = 0.0
    for index in range(block.first, block.inputs):
        change = abs(m.terminals[index].change)
        if not change <= largest:
            largest = change if change < math.inf else math.inf
    share = min(share, _LARGEST_CORRECTION / largest)
    for index in range(block.first, block.inputs):
        if share:
            m.terminals[index].change *= share
            m.volts[index] += m.terminals[index].change
    return largest


@compiled
def solve(m: Any, block: Any, time: float, limit: float) -> float:
    """Step the block from its `now` to `time`, from the guess in each terminal's `next`.

    Returns how far the answer lies from the guess, as a share of what is allowed, and gives up as
    soon as that passes `limit`. Infinity means no answer.
    """
    terminals, entries, solver = m.terminals, m.entries, m.solver[0]
    step, earlier = time - block.now, block.now - block.before
    ratio, slack = step / earlier, solver.tolerance * min(_EDGE_TIME / step, 0.5)
    glitch = solver.tolerance * _GLITCH / step
    block.weight = step * (1 + ratio) / (1 + 2 * ratio)
    memory = ratio * ratio / (1 + 2 * ratio)
    values = block.first_entry - block.first
    for index in range(block.first, block.inputs):
        m.volts[index] = terminals[index].next
    for index in range(block.inputs, block.supply):
        m.volts[index] = voltage(m.nodes[terminals[index].node], time)
    for index in range(block.first, block.supply + 1):
        terminal = terminals[index]
        terminal.next_flowed = terminal.flowed + memory * (terminal.flowed - terminal.flowed_before)

    is_ringing = False
    for iteration in range(_MOST_ITERATIONS):
        if not evaluate(m, block, _TANGENT * min(solver.tolerance, 0.5)):
            block.is_outside = True
            return math.inf
        for index in range(block.first, block.inputs):
            terminal, own = terminals[index], entries[values + index]
            node = m.nodes[terminal.node]
            # BSIM gives some nets a negative capacitance at 0 V across a channel.
            lacking = _LEAST_CAPACITANCE - entries[terminal.diagonal].capacitance - node.load
            # Two nets of a string may lack it only together, which their diagonals do not show.
            lacking = abs(lacking) if terminal.swings > _CHATTER else lacking
            terminal.padding = max(2 * lacking, terminal.padding if iteration else 0.0)
            terminal.added = node.load + terminal.padding
            drawn = own.capacitance + block.weight * own.conductance + terminal.next_flowed
            drawn += terminal.padded + terminal.padding * (m.volts[index] - terminal.now)
            terminal.change = -(drawn + drawn_by_readers(node, time) + node.load * m.volts[index])
        factorise(m, block)
        substitute(m, block)
        # Late corrections are halved, since whole ones can jump to and fro over a steep charge.
        largest, error, unsettled = correct(m, block, 1.0 if iteration < 4 else 0.5), 0.0, 0.0
        for index in range(block.first, block.inputs):
            terminal = terminals[index]
            diagonal = entries[terminal.diagonal]
            damping = min(abs(block.weight * diagonal.conductance * diagonal.factor), 1.0)
            blur = slack * abs(m.volts[index] - terminal.now) + glitch * damping * damping
            terminal.allowed = min(m.nodes[terminal.node].allowed + blur, MOST_ALLOWED)
            scale = 1 / terminal.allowed
            terminal.next_miss = (m.volts[index] - terminal.next) * scale
            is_ringing |= rings(terminal)
            error = max(error, abs(terminal.next_miss))
            unsettled = max(unsettled, abs(terminal.change) * scale)
        if largest == math.inf:
            return largest
        if error > limit:
            return error
        # A channel's charge has a kink at 0 V, across which single corrections can swing for ever.
        is_settled = unsettled <= (0.1 * error if is_ringing else 1.0) or iteration > 9
        if largest < _LAST_CORRECTION and is_settled:
            break
    else:
        return math.inf

    for index in range(values + block.last, block.first_read):
        entry = entries[index]
        own, change = entries[values + entry.row], terminals[entry.column].change
        own.capacitance += entry.capacitance * change
        own.conductance += entry.conductance * change
    for index in range(block.first, block.supply + 1):
        terminal, own = terminals[index], entries[values + index]
        terminal.next = m.volts[index]
        terminal.next_flowed += block.weight * own.conductance
        terminal.next_drawn = terminal.next_flowed + own.capacitance
    block.is_outside = False
    return error


@compiled
def sensitivity(m: Any, block: Any, input_index: int) -> float:
    """The error, as a share of what is allowed, that a volt more on an input makes in a step."""
    for index in range(block.first, block.inputs):
        m.terminals[index].change = 0.0
    for index in range(block.first_read, block.last_entry):
        entry = m.entries[index]
        if entry.column == input_index and entry.row < block.inputs:
            m.terminals[entry.row].change = entry.factor - (1 - _PASSING) * entry.capacitance
    substitute(m, block)
    worst = 0.0
    for index in range(block.first, block.inputs):
        worst = max(worst, abs(m.terminals[index].change) / m.terminals[index].allowed)
    return worst
