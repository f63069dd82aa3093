"""Puts a network together, cell by cell, with timers sized from a calibration."""

from collections.abc import Sequence

from behavioral.calibration.file import Calibration, default_calibration
from behavioral.errors import InputError
from behavioral.network import Axon, Network, Node, Wire
from behavioral.quantities import format_quantity


class Builder:
    """Each method adds a cell and returns its name."""

    def __init__(self, calibration: Calibration | None = None) -> None:
        self.calibration = calibration or default_calibration()
        self.nodes: list[Node] = []
        self.axons: list[Axon] = []
        self.wires: list[Wire] = []
        self._shared: dict[tuple[str, float], tuple[str, int]] = {}

    def cell(self, name: str, cell: str, **knobs: float) -> str:
        self.nodes.append(Node(name, cell=cell, values=knobs))
        return name

    def timed(self, name: str, cell: str, start: str, duration: float, **knobs: float) -> str:
        """A timer, delay or synapse that runs for `duration` after each spike of `start`."""
        shortest, longest = self.calibration.timing_range(cell, knobs.get("current"))
        if not shortest <= duration <= longest:
            wanted, low, high = (format_quantity(t, "s") for t in (duration, shortest, longest))
            raise InputError(f"this needs a {cell} of {wanted}, but they span {low} to {high}")
        timing = self.calibration.timing_knobs(cell, duration, knobs.get("current"))
        self.axons.append(Axon(start, name, "start"))
        return self.cell(name, cell, **{**knobs, **timing})

    def shared_timer(self, start: str, duration: float, **knobs: float) -> str:
        """A timer for one more gate: an equal one, while that has fan-out to spare."""
        name, load = self._shared.get((start, duration), ("", 0))
        if not 0 < load < self.calibration.declarations["timer"].max_fan_out:
            name, load = f"since_{start}{len(self.nodes)}", 0
            self.timed(name, "timer", start, duration, **knobs)
        self._shared[start, duration] = name, load + 1
        return name

    def gate(self, name: str, probe: str, allow: str, veto: str | None = None) -> str:
        self.axons.append(Axon(probe, name, "probe"))
        self.wires.append(Wire(allow, name, "allow"))
        if veto:
            self.wires.append(Wire(veto, name, "veto"))
        return self.cell(name, "gate")

    def network(self, inputs: Sequence[str], output: str) -> Network:
        return Network(self.nodes, self.axons, self.wires, inputs, (output,))
