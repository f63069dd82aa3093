"""Sweeps: a function called at every point of a grid, in parallel and cached."""

from behavioral.sweep.grid import MAX_POINTS, Outcome, Point, sweep
from behavioral.sweep.result import SweepResult

__all__ = ["MAX_POINTS", "Outcome", "Point", "SweepResult", "sweep"]
