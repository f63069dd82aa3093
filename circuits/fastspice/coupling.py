"""How blocks that step at their own pace keep each other true. Compiled.

A block works its next step out ahead of time, from what its neighbours foresee, and tells them
what it foresees: the voltages of its own nets, and the charge that it draws from theirs. When
that departs from what a neighbour assumed by enough to matter, the neighbour is woken.
"""

import math
from typing import Any

from behavioral.jit.native import compiled, inlined
from circuits.fastspice.newton import MOST_ALLOWED, drawn_by_readers, sensitivity, voltage

_INPUT_SHARE = 0.25
"""Of a step's allowed error, the share that one input's unnoticed movement may make."""
_WIDEST_BAND = 10e-3
"""Volts. Further off, a current that grows exponentially is no longer near its tangent."""
_GLITCH_TIME = 1e-6


@inlined
def set_due(m: Any, index: int, time: float) -> None:
    m.due[index] = time
    place = (index + len(m.due)) >> 1
    while place:
        left, right = m.agenda[2 * place], m.agenda[2 * place + 1]
        m.agenda[place] = left if m.due[left] <= m.due[right] else right
        place >>= 1


@inlined
def band(m: Any, block: Any, index: int, movement: float) -> float:
    """How far an input may move unnoticed. It is worked out only once the movement needs it."""
    terminal = m.terminals[index]
    least = m.nodes[terminal.node].allowed
    if not terminal.band and least < movement < _WIDEST_BAND:
        terminal.band = min(_INPUT_SHARE / sensitivity(m, block, index), _WIDEST_BAND)
    return max(terminal.band, least)


@inlined
def charge_surprise(node: Any, time: float) -> float:
    """The charge that a net's readers have drawn, beyond what its owner's step assumed."""
    assumed = node.assumed + node.assumed_rate * (time - node.end)
    return drawn_by_readers(node, time) + node.load * node.value - assumed


@compiled
def tell_readers(m: Any, node: Any) -> None:
    """Wake the blocks for which a net's new step leaves the voltages that they assumed."""
    middle = voltage(node, (node.start + node.end) / 2)
    if node.low <= min(middle, node.value) and max(middle, node.value) <= node.high:
        return
    node.low, node.high = -math.inf, math.inf
    for index in m.readers[node.first_reader : node.last_reader]:
        terminal = m.terminals[index]
        due = m.due[terminal.block]
        if not node.start < due < math.inf:
            continue
        half, last = voltage(node, (node.start + min(due, node.end)) / 2), voltage(node, due)
        movement = max(terminal.low - min(half, last), max(half, last) - terminal.high)
        margin = band(m, m.blocks[terminal.block], index, movement)
        if movement > margin:
            set_due(m, terminal.block, node.start)
        else:
            node.low = max(node.low, terminal.low - margin)
            node.high = min(node.high, terminal.high + margin)


@inlined
def post_charge(m: Any, terminal: Any, start: float, end: float) -> None:
    """Replace the block's share of the charge drawn from a net that it reads."""
    node, load = m.nodes[terminal.node], max(m.entries[terminal.diagonal].capacitance, 0.0)
    posted = terminal.drawn - load * terminal.now
    rate = (terminal.next_drawn - load * terminal.next - posted) / (end - start)
    before = terminal.posted + terminal.posted_rate * (start - terminal.posted_at)
    node.drawn, node.drawn_at = drawn_by_readers(node, start) + (posted - before), start
    node.drawn_rate += rate - terminal.posted_rate
    node.load += load - terminal.posted_load
    terminal.posted, terminal.posted_at = posted, start
    terminal.posted_rate, terminal.posted_load = rate, load


@inlined
def tell_owner(m: Any, node: Any, start: float, end: float) -> None:
    """Wake a net's owner by the time that the charge drawn from it would move its voltage."""
    due, allowed = m.due[node.owner], m.terminals[node.terminal].allowed
    limit, rate = allowed * node.capacitance, abs(node.drawn_rate - node.assumed_rate)
    # A net that a conducting switch holds passes the charge on, and shows only a brief glitch.
    glitch = min(allowed * (1 + _GLITCH_TIME / (end - start)), MOST_ALLOWED)
    if abs(charge_surprise(node, min(due, end))) > limit and rate > glitch * node.firmness:
        wait = max((limit - abs(charge_surprise(node, start))) / rate, (end - start) / 2)
        if start + 2 * wait < due < math.inf:
            set_due(m, node.owner, start + wait)


@compiled
def publish(m: Any, block: Any) -> None:
    """Make known the step that the block has just worked out."""
    start, end = block.now, block.end
    for index in range(block.first, block.inputs):
        terminal = m.terminals[index]
        node, diagonal = m.nodes[terminal.node], m.entries[terminal.diagonal]
        node.start, node.end, node.value = start, end, terminal.next
        node.slope = (terminal.next - terminal.now) / (end - start)
        node.curve = (node.slope - terminal.slope) / (end - block.before)
        if node.first_reader < node.last_reader:
            node.assumed = drawn_by_readers(node, end) + node.load * node.value
            node.assumed_rate = node.drawn_rate
            node.capacitance = abs(diagonal.capacitance + node.load)
            node.firmness = max(1 / diagonal.factor - node.capacitance, 0.0) / block.weight
            tell_readers(m, node)
    for index in range(block.inputs, block.supply):
        terminal = m.terminals[index]
        node = m.nodes[terminal.node]
        terminal.band, first = 0.0, voltage(node, start)
        terminal.low, terminal.high = min(first, terminal.next), max(first, terminal.next)
        node.low = max(node.low, terminal.low - node.allowed)
        node.high = min(node.high, terminal.high + node.allowed)
        if not node.is_source:
            post_charge(m, terminal, start, end)
            tell_owner(m, node, start, end)
