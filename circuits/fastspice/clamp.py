"""A voltage clamp on any nets of a small circuit: what flows and is stored once the rest settle."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from behavioral.jit.array_kernel import ArrayKernel
from behavioral.stimulus import Floats
from circuits.fastspice.solver import Solver

_KERNEL = ArrayKernel("from circuits.fastspice.clamp_kernel import settle as function\n")
_FOREVER = 1e4
_PATIENCE, _BRIEF_PATIENCE = 40, 3


class Clamped(NamedTuple):
    """One row for each point. Nets are numbered as in the solver's layout."""

    volts: Floats
    charges: Floats
    farads: Floats
    """Each net's own capacitance."""
    amps: Floats
    """Into each device, at each of the kernel's four terminals."""
    admittances: Floats
    """Of each kept net, over the point's time: the current that moves it by a volt."""
    shares: Floats
    """Of a charge that is put on each free net, the share that reaches each kept net."""
    inside: Any
    """Whether every device lies within its tables."""


class Job(NamedTuple):
    """The kernel's arrays. The matrix has the free `nets` first; `rows` is each net's place."""

    volts: Any
    charges: Any
    farads: Any
    amps: Any
    admittances: Any
    shares: Any
    inside: Any
    devices: Any
    nets: Any
    rows: Any
    horizons: Any
    times: Any
    matrix: Any


def clamp(
    solver: Solver,
    devices: Sequence[int],
    free: Sequence[int],
    kept: Sequence[int],
    volts: Floats,
    times: Floats,
    horizons: Floats | None = None,
) -> Clamped:
    """From each row of `volts`, let the `free` nets settle under these of the solver's `devices`.

    They settle for ever, or else for a few times `horizons`; at 0 they stay as they are.
    """
    points, nets = len(volts), np.array([*free, *kept], np.int64)
    rows = np.full(volts.shape[1], -1)
    rows[nets] = np.arange(len(nets))
    job = Job(
        np.array(volts, order="C"),
        np.zeros(volts.shape),
        np.zeros(volts.shape),
        np.zeros((points, len(devices), 4)),
        np.zeros((points, len(kept))),
        np.zeros((points, len(kept), len(free))),
        np.zeros(points, np.bool_),
        np.array(devices, np.int64),
        nets,
        rows,
        np.full(points, _FOREVER) if horizons is None else np.array(horizons, float),
        np.array(times, float),
        np.zeros((len(nets), len(nets) + 1)),
    )
    patience = _PATIENCE if horizons is None else _BRIEF_PATIENCE * bool(np.any(horizons))
    _KERNEL(solver.copy().memory, job, len(free), patience)
    return Clamped(*job[: len(Clamped._fields)])


def drawn_from(solver: Solver, net: int) -> float:
    """The charge that the devices have drawn from a source's net since the start."""
    terminals = solver.memory.terminals
    return float(terminals["drawn"][terminals["node"] == net].sum())
