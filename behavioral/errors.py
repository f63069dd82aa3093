"""The errors that the command line prints as one message, without a traceback."""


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


class RunawayError(SimulationError):
    """A network fired more spikes than the run allows."""
