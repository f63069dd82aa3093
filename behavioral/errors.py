"""The errors that the command line prints as one message, without a traceback."""

from typing import Self


class SpikesmithError(Exception):
    """Something the user can put right; the message names the cause."""


class InputError(SpikesmithError, ValueError):
    """A file, option or argument is unusable."""


class ModelError(InputError):
    """A model's text is malformed or inconsistent."""


class NetworkError(InputError):
    """A network description is inconsistent."""


class CalibrationError(SpikesmithError):
    """A calibration does not cover what was asked of it."""


class UnsupportedError(SpikesmithError):
    """An engine cannot run this model or option."""


class SimulationError(SpikesmithError):
    """A run started and did not finish."""

    @classmethod
    def diverged(cls, who: str, time: float) -> Self:
        """The equations of `who` gave no usable answer."""
        return cls(
            f"{who} cannot be integrated past {time:.6g} s: its state is not finite, "
            "or a condition in its equations switches without end"
        )

    @classmethod
    def bad_timing(cls, who: str) -> Self:
        """The parameters of `who` make no sense as times."""
        return cls(f"{who} has a negative or undefined latency or refractory time")


class RunawayError(SimulationError):
    """A network fired more spikes than the run allows."""

    @classmethod
    def capped(cls, who: str, time: float, limit: int) -> Self:
        """`who` fired the spike that passed the limit."""
        return cls(
            f"the network fired more than max_spikes = {limit:,} spikes by {time:.6g} s; "
            f"the last came from {who}"
        )

    @classmethod
    def stuck(cls, who: str, time: float) -> Self:
        """`who` keeps firing while no time passes."""
        return cls(
            f"{who} fires without end at {time:.6g} s: its reset leaves the threshold met, "
            "or it lies on a loop with no delay"
        )
