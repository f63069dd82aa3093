"""ngspice, through PySpice, in worker processes."""

from circuits.ngspice.checks import FINE_TOLERANCES, NO_BYPASS, TOLERANCES
from circuits.ngspice.runner import map_runs, ngspice_version, simulate, simulate_many, start_runs
from circuits.ngspice.transient import Transient
from circuits.ngspice.waveforms import Waveforms

__all__ = [
    "FINE_TOLERANCES",
    "NO_BYPASS",
    "TOLERANCES",
    "Transient",
    "Waveforms",
    "map_runs",
    "ngspice_version",
    "simulate",
    "simulate_many",
    "start_runs",
]
