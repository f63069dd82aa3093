"""What passes between the caller and a worker process."""

from typing import NamedTuple

from circuits.ngspice.waveforms import Array

SAME_TIME = 1e-11
"""Two times closer than this are one time to a transient."""

Corners = tuple[list[float], list[float]]
"""The times and values of a piecewise-linear waveform."""


class Advance(NamedTuple):
    """An order to run a transient on."""

    until: float
    sources: dict[str, Corners]
    """New corners for external sources; they replace the old ones from their first time on."""
    watch: dict[str, float]
    """Pause sooner, just after one of these vectors rises through its level."""
    last: bool
    """`until` is the deck's stop time, so the run ends there instead of pausing."""


class Simulate(NamedTuple):
    """An order to load a deck and run it: whole, or as far as `first` says."""

    deck: str
    stop_time: float | None
    first: Advance | None = None


class Answer(NamedTuple):
    """The vectors up to a pause, or up to the end of the run."""

    vectors: dict[str, Array]
    ended: bool


class Reached(NamedTuple):
    """A sign of life from a long transient."""

    time: float
