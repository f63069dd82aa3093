"""The fast equation engine: an event kernel, and a kernel for pinned time grids."""

from behavioral.numba_engine.engine import NumbaEngine

__all__ = ["NumbaEngine"]
