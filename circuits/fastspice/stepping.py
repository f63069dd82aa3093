"""The time loop: whichever block is due takes its step and works out the next. Compiled."""

import math
from typing import Any

from behavioral.jit.native import compiled, inlined
from behavioral.jit.normals import normal_pair
from circuits.fastspice.coupling import band, charge_surprise, publish, set_due, tell_readers
from circuits.fastspice.newton import rings, solve, voltage
from circuits.fastspice.records import (
    FINISHED,
    FLICKER_BANDS,
    NO_STEP,
    OUTSIDE_TABLES,
    PAUSED,
)
from circuits.fastspice.resting import find_rest

_GROWTH = 4.0
_SHORTEST_STEP = 1e-12
_MOST_BRIEF_STEPS = 100_000
"""So many in a row near the shortest, and the block is stuck."""
_SWING, _FORGETTING = 1e5, 0.93
"""Volts a second at which no net turns round in one brief step, unless it chatters."""
_METERED, _LEAKAGE, _DRIFT_TIME = 0.1, 1e-12, 1e-3
"""The share by which the supply's current may change in a step, at a tolerance of 1. Smaller
currents and shorter steps than the other two are left to the voltages' errors."""
_JUMP = 8.0
"""An error up to this that a shorter step does not shrink is a neighbour's jump, and stands."""


@inlined
def _draw_noise(m: Any, block: Any, tick: int) -> None:
    """Each device's noise is a function of its stream and the tick, whatever steps are taken."""
    scale = math.sqrt(0.5 / m.solver[0].noise_step)
    changed = tick ^ block.tick if block.tick >= 0 else -1
    for index in range(block.first_device, block.last_device):
        device = m.devices[index]
        device.white = scale * normal_pair(device.stream, tick * (FLICKER_BANDS + 1))[0]
        sigma, device.is_known = device.flicker, False
        for level in range(FLICKER_BANDS if sigma else 0):
            if not changed >> 2 * level:
                break
            count = (tick >> 2 * level) * (FLICKER_BANDS + 1) + level + 1
            draw = sigma * normal_pair(device.stream, count)[0]
            device.drift += draw - m.bands[index, level]
            m.bands[index, level] = draw
            sigma *= device.flicker_growth
    block.tick = tick


@inlined
def _horizon(m: Any, block: Any) -> float:
    """A step ends with the advance, the noise's tick, and the step of any input on the move."""
    solver = m.solver[0]
    end = solver.until
    if solver.noise_step:
        tick = int(block.now / solver.noise_step + 1e-3)
        end = min(end, (tick + 1) * solver.noise_step)
        if tick != block.tick:
            _draw_noise(m, block, tick)
    for index in range(block.inputs, block.supply):
        node = m.nodes[m.terminals[index].node]
        if block.now < node.end < min(end, block.now + 2 * block.step):
            movement = abs(node.value - voltage(node, block.now))
            if movement > band(m, block, index, movement):
                end = node.end
    return end


@inlined
def _metering_step(m: Any, block: Any) -> float:
    """The longest next step for the supply's charge, which can bend while every voltage drifts."""
    supply, step = m.terminals[block.supply], block.end - block.now
    mean = (supply.next_flowed - supply.flowed) / step
    last = m.entries[block.first_entry - block.first + block.supply].conductance
    change = abs(last - mean) / (abs(mean) + _LEAKAGE) + 1e-9
    return max(step * max(_METERED * math.sqrt(m.solver[0].tolerance) / change, 0.5), _DRIFT_TIME)


@inlined
def _plan(m: Any, block: Any) -> bool:
    """Work out the longest step that keeps within the tolerance."""
    horizon, step = _horizon(m, block), block.step
    left, limit, last_error = horizon - block.now, 1.0, math.inf
    while True:
        block.end = horizon if left <= 1.2 * step else block.now + min(step, left / 2)
        step = block.end - block.now
        for index in range(block.first, block.inputs):
            terminal = m.terminals[index]
            bend = (block.end - block.before) * terminal.curve
            terminal.next = terminal.now + step * (terminal.slope + bend)
        error = solve(m, block, block.end, limit)
        if error <= limit and error < math.inf:
            block.step = step * min(max(0.68 / error ** (1 / 3), 0.5), _GROWTH)
            block.step = max(min(block.step, _metering_step(m, block)), _SHORTEST_STEP)
            block.brief_steps = block.brief_steps + 1 if step < 100 * _SHORTEST_STEP else 0
            return block.brief_steps < _MOST_BRIEF_STEPS
        m.solver[0].rejections += 1
        if limit == math.inf:
            return False
        if step <= _SHORTEST_STEP * 1.5:
            limit = math.inf
        elif 0.8 * last_error < error < _JUMP and limit == 1:
            limit = _JUMP
        else:
            step = max(step * min(max(0.7 / math.sqrt(error), 0.1), 0.6), _SHORTEST_STEP)
        last_error = error


@inlined
def _is_stale(m: Any, block: Any) -> bool:
    """Whether the neighbours have done something else than the block's step assumed."""
    for index in range(block.inputs, block.supply):
        node = m.nodes[m.terminals[index].node]
        if abs(voltage(node, block.end) - m.terminals[index].next) > node.allowed:
            return True
    for index in range(block.first, block.inputs):
        terminal = m.terminals[index]
        node = m.nodes[terminal.node]
        if node.first_reader < node.last_reader and (
            abs(charge_surprise(node, block.end)) > 0.5 * terminal.allowed * node.capacitance
        ):
            return True
    return False


@inlined
def _record(m: Any, block: Any, terminal: Any, time: float) -> None:
    """Log a rise through half the supply, and sample a trace, between `block.now` and `time`."""
    node, solver = m.nodes[terminal.node], m.solver[0]
    half = solver.supply / 2
    if node.is_watched and terminal.now < half <= terminal.next:
        slope = (terminal.next - terminal.now) / (time - block.now)
        crossing = time - (terminal.next - half) / slope
        crossing -= (crossing - time) * (crossing - block.now) * node.curve / slope
        spike = m.spikes[solver.spike_count]
        spike.time, spike.node = min(max(crossing, block.now), time), terminal.node
        solver.spike_count += 1
    while node.trace >= 0 and node.sample < len(m.times) and m.times[node.sample] <= time:
        at = m.times[node.sample]
        slope = (terminal.next - terminal.now) / (time - block.now)
        bend = (at - block.now) * node.curve
        m.traces[node.trace, node.sample] = terminal.next + (at - time) * (slope + bend)
        node.sample += 1


@inlined
def _commit(m: Any, block: Any, time: float, is_planned: bool) -> bool:
    """Take a step as far as `time`. A planned one is solved again if its assumptions failed."""
    if not is_planned or time < block.end or _is_stale(m, block):
        for index in range(block.first, block.inputs):
            terminal = m.terminals[index]
            terminal.next = voltage(m.nodes[terminal.node], time) if is_planned else terminal.now
        if solve(m, block, time, math.inf) == math.inf:
            return False
    step, earlier = time - block.now, block.now - block.before
    # A sliver of a step joins the one before, or its slope would be mostly round-off.
    is_sliver = time < block.end and step < 0.3 * earlier
    for index in range(block.first, block.inputs):
        terminal = m.terminals[index]
        _record(m, block, terminal, time)
        terminal.padded += terminal.padding * (terminal.next - terminal.now)
        if is_sliver:
            moved = terminal.next - terminal.now + terminal.slope * earlier
            terminal.slope = moved / (step + earlier)
        else:
            slope = (terminal.next - terminal.now) / step
            turns = block.brief_steps > 0 and slope * terminal.slope < -(_SWING**2)
            terminal.swings = terminal.swings + 1 if turns else _FORGETTING * terminal.swings
            terminal.slope, terminal.curve = slope, (slope - terminal.slope) / (step + earlier)
        if rings(terminal):  # A parabola would amplify the swing.
            terminal.curve = 0.0
        terminal.miss = terminal.next_miss
    for index in range(block.first, block.supply + 1):
        terminal = m.terminals[index]
        terminal.flowed_before = terminal.flowed_before if is_sliver else terminal.flowed
        terminal.now, terminal.flowed = terminal.next, terminal.next_flowed
        terminal.drawn = terminal.next_drawn
    block.before, block.now = block.before if is_sliver else block.now, time
    block.step = min(block.step, _GROWTH * (block.now - block.before))
    return True


@inlined
def _reach(m: Any, block: Any, time: float) -> bool:
    """Where feedback is about to snap, a planned step may have no answer left, and is halved."""
    end, is_planned = time, True
    while block.now < time:
        if _commit(m, block, end, is_planned):
            end = time
        elif end - block.now < 2 * _SHORTEST_STEP:
            return False
        else:
            end = (block.now + end) / 2
        is_planned = False
    return True


@inlined
def _next_corner(m: Any, block: Any, time: float) -> None:
    """A source goes on in a straight line to its next corner."""
    node = m.nodes[m.terminals[block.first].node]
    value = voltage(node, time)
    while block.corner < block.last_corner and m.corners[block.corner, 0] <= time:
        value = m.corners[block.corner, 1]
        block.corner += 1
    node.start, node.end, node.value = time, m.solver[0].until, value
    if block.corner < block.last_corner:
        node.end, node.value = m.corners[block.corner, 0], m.corners[block.corner, 1]
    node.slope, block.end = (node.value - value) / (node.end - time), node.end
    tell_readers(m, node)


@inlined
def _serve(m: Any, index: int, time: float) -> bool:
    block, until = m.blocks[index], m.solver[0].until
    if block.is_source:
        if time < until:
            _next_corner(m, block, time)
    elif not _reach(m, block, time):
        return False
    elif time < until:
        if block.planned_at == time:  # Woken at once, so its neighbour needs a shorter step.
            block.step = max((block.end - time) / 2, _SHORTEST_STEP)
        block.planned_at = time
        if not _plan(m, block):
            return False
    set_due(m, index, min(block.end, until) if time < until else math.inf)
    if time < until and not block.is_source:
        publish(m, block)
    return True


@compiled
def advance(m: Any, from_rest: bool) -> None:
    """Run until the solver's `until`, or pause when the spike log fills or work has piled up."""
    solver = m.solver[0]
    if from_rest:
        find_rest(m)
        return
    solver.outcome, last = PAUSED, solver.evaluations + solver.budget
    while solver.evaluations < last and 2 * solver.spike_count < len(m.spikes):
        index = m.agenda[1]
        if m.due[index] == math.inf:
            solver.outcome = FINISHED
            return
        solver.time = m.due[index]
        if not _serve(m, index, solver.time):
            solver.outcome = OUTSIDE_TABLES if m.blocks[index].is_outside else NO_STEP
            solver.block = index
            return
