"""What every engine offers, and the rules that all of them keep."""

from behavioral.engine.base import (
    MAX_SPIKES_AT_ONE_INSTANT,
    MAX_TRACE_SAMPLES,
    Engine,
    Keep,
    Options,
    Run,
    RunOptions,
    checked_tolerance,
)

__all__ = [
    "MAX_SPIKES_AT_ONE_INSTANT",
    "MAX_TRACE_SAMPLES",
    "Engine",
    "Keep",
    "Options",
    "Run",
    "RunOptions",
    "checked_tolerance",
]
