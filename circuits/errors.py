"""What can go wrong between a netlist and its waveforms."""

from behavioral.errors import InputError, SimulationError, SpikesmithError


class NetlistError(InputError):
    """A netlist or deck cannot be read, or holds something that is not safe to run."""


class SpiceError(SimulationError):
    """ngspice failed, stopped early, crashed or passed its time limit."""


class NgspiceMissingError(SpikesmithError):
    """The ngspice shared library is not installed."""
