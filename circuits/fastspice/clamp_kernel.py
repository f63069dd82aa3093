"""Settling some nets of a small circuit while the others are held. Compiled."""

from typing import Any

from behavioral.jit.native import compiled
from circuits.fastspice.devices import evaluate
from circuits.fastspice.records import STAMP

_FIRST_STEP = 1e-8
_SETTLED = 1e-6
_LARGEST_CORRECTION = 0.05
_LEAST_CAPACITANCE = 2e-17
_MOST_ITERATIONS = 200
_VALUES, _AMPS = 32, 4


@compiled
def _gather(m: Any, job: Any, point: int, step: float) -> bool:
    """Fill the matrix C + step·G, with the currents in its last column, and the point's results."""
    size, inside = len(job.matrix), True
    for index in range(len(m.terminals)):
        m.volts[index] = job.volts[point, m.terminals[index].node]
    for block in m.blocks:
        if not block.is_source:
            inside &= evaluate(m, block, 0.0)
    for row in range(size):
        for column in range(size + 1):
            job.matrix[row, column] = 0.0
    for net in range(job.volts.shape[1]):
        job.charges[point, net] = job.farads[point, net] = 0.0
    for number in range(len(job.devices)):
        pins, at = m.devices[job.devices[number]].terminals, STAMP * job.devices[number]
        for pin in range(4):
            net = m.terminals[pins[pin]].node
            row, amps = job.rows[net], m.stamps[at + _VALUES + _AMPS + pin]
            job.amps[point, number, pin] = amps
            job.charges[point, net] += m.stamps[at + _VALUES + pin]
            if row >= 0:
                job.matrix[row, size] -= step * amps
            for other in range(4):
                other_net, entry = m.terminals[pins[other]].node, at + 8 * other + pin
                if other_net == net:
                    job.farads[point, net] += m.stamps[entry]
                if row >= 0 and job.rows[other_net] >= 0:
                    both = m.stamps[entry] + step * m.stamps[entry + _AMPS]
                    job.matrix[row, job.rows[other_net]] += both
    for row in range(size):
        job.matrix[row, row] += _LEAST_CAPACITANCE + max(-2 * job.farads[point, job.nets[row]], 0.0)
    return inside


@compiled
def _eliminate(matrix: Any, free: int) -> None:
    """Take the free nets out of every later row, and leave the factors in their place."""
    for pivot in range(free):
        for row in range(pivot + 1, len(matrix)):
            if matrix[row, pivot]:
                factor = matrix[row, pivot] = matrix[row, pivot] / matrix[pivot, pivot]
                for column in range(pivot + 1, len(matrix) + 1):
                    matrix[row, column] -= factor * matrix[pivot, column]


@compiled
def _correct(job: Any, point: int, free: int) -> float:
    """Move the free nets, and return the largest move that the matrix asks for."""
    matrix, last, largest = job.matrix, len(job.matrix), 0.0
    for row in range(free - 1, -1, -1):
        for column in range(row + 1, free):
            matrix[row, last] -= matrix[row, column] * matrix[column, last]
        matrix[row, last] /= matrix[row, row]
        largest = max(largest, abs(matrix[row, last]))
    share = min(1.0, _LARGEST_CORRECTION / largest)
    for row in range(free):
        job.volts[point, job.nets[row]] += share * matrix[row, last]
    return largest


@compiled
def settle(m: Any, job: Any, free: int, patience: int) -> None:
    """Take ever longer time steps at each point, and then up to `patience` at its horizon."""
    matrix = job.matrix
    for point in range(len(job.volts)):
        horizon = job.horizons[point]
        step, left = min(_FIRST_STEP, horizon), patience
        for _ in range(_MOST_ITERATIONS if patience else 0):
            _gather(m, job, point, step)
            _eliminate(matrix, free)
            largest = _correct(job, point, free)
            left -= step == horizon
            if not left or (step == horizon and largest < _SETTLED):
                break
            step = min(step * (30.0 if largest < _LARGEST_CORRECTION else 0.7), horizon)
        job.inside[point] = _gather(m, job, point, job.times[point])
        _eliminate(matrix, free)
        for kept in range(len(matrix) - free):
            row = free + kept
            job.admittances[point, kept] = matrix[row, row] / job.times[point]
            for column in range(free - 1, -1, -1):
                share = -matrix[row, column]
                for later in range(column + 1, free):
                    share -= job.shares[point, kept, later] * matrix[later, column]
                job.shares[point, kept, column] = share
