"""A transient of a flat circuit on the kernel, advanced piece by piece."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from behavioral.errors import SimulationError
from behavioral.jit.array_kernel import ArrayKernel
from behavioral.jit.cache import announcing
from behavioral.jit.streams import NODE_STREAM, stream_keys
from behavioral.progress import Progress, no_progress
from behavioral.stimulus import Floats
from circuits.fastspice import records
from circuits.fastspice.flat import Flat
from circuits.fastspice.layout import SUPPLY, Layout
from circuits.fastspice.parts import Parts
from circuits.fastspice.tables import FORWARD, Bench
from circuits.ngspice.messages import Corners

_KERNEL = ArrayKernel("from circuits.fastspice.stepping import advance as function\n")
_EVALUATIONS_AT_A_TIME = 2_000_000
_SPIKE_LOG = 1024
_WRITTEN = ("blocks", "nodes", "terminals", "entries")
_OWN = ("solver", "volts", "devices", "stamps", "due", "agenda", "bands", "spikes")


class Prepared:
    """A circuit laid out and tabled, from which any number of transients can start."""

    def __init__(self, flat: Flat, progress: Progress = no_progress) -> None:
        self.flat, self.layout = flat, Layout(flat)
        volts = [0.0, flat.constant[SUPPLY], *flat.biases.values()]
        self.bench = Bench.of(flat.temperature, max(volts) - min(volts))
        self.bias_volts = np.zeros(len(self.layout.nets))
        self.bias_volts[[self.layout.index[net] for net in flat.biases]] = [*flat.biases.values()]
        self.parts = Parts(self.layout.devices, self.layout.arrays["devices"], self.bench, progress)


class Stretch(NamedTuple):
    """What happened in one advance."""

    rises: dict[str, Floats]
    """When each watched net rose through half the supply."""
    traces: dict[str, Floats]
    energy: float


class Solver:
    """Starts at the operating point. A `noise_step` above 0 turns the devices' noise on.

    `constants` gives other voltages to constant nets, such as those of this chip's trim code.
    """

    def __init__(
        self,
        prepared: Prepared,
        tolerance: float,
        shifts: Floats | None = None,
        noise_step: float = 0.0,
        noise_seed: int = 0,
        progress: Progress = no_progress,
        constants: Mapping[str, float] | None = None,
    ) -> None:
        self._prepared, layout = prepared, prepared.layout
        self._index, self._time, self._drawn = layout.index, 0.0, 0.0
        if shifts is not None:  # Sources come last, and have none.
            shifts = np.append(shifts, np.zeros(len(prepared.flat.devices)))[layout.order]
        arrays = layout.arrays | {name: layout.arrays[name].copy() for name in _WRITTEN}
        for net, volts in (constants or {}).items():
            arrays["nodes"]["value"][layout.index[net]] = volts
        devices = arrays["devices"] = prepared.parts.chip(shifts, progress)
        bands = np.zeros((0, 0))
        if noise_step:
            bands = prepared.parts.add_noise(devices, noise_step, progress)
            devices["stream"] = stream_keys(noise_seed, NODE_STREAM, layout.order)
        solver = np.zeros(1, records.SOLVER)
        solver["tolerance"], solver["noise_step"] = tolerance, noise_step
        solver["budget"] = _EVALUATIONS_AT_A_TIME
        solver["supply"] = prepared.flat.constant[SUPPLY]
        solver["thermal_voltage"] = records.thermal_voltage(prepared.flat.temperature)
        places = 2 ** len(arrays["blocks"]).bit_length()
        self.memory = records.Memory(
            **arrays,
            solver=solver,
            volts=arrays["nodes"]["value"][arrays["terminals"]["node"]],
            channels=prepared.parts.channels,
            splines=prepared.parts.splines,
            stamps=np.zeros(records.STAMP * len(devices)),
            due=np.full(places, np.inf),
            agenda=np.zeros(2 * places, np.uint32),
            bands=bands,
            corners=np.zeros((0, 2)),
            times=np.zeros(0),
            traces=np.zeros((0, 0)),
            spikes=np.zeros(_SPIKE_LOG + 2 * len(layout.nets), records.SPIKE),
        )
        with announcing(progress):
            self._call(from_rest=True)

    def copy(self) -> "Solver":
        """The same transient, to be advanced apart."""
        other = copy.copy(self)
        written = {name: getattr(self.memory, name).copy() for name in (*_WRITTEN, *_OWN)}
        other.memory = self.memory._replace(**written)
        return other

    def voltage(self, net: str) -> float:
        """A net's voltage now."""
        return float(self.memory.nodes["value"][self._index[net]])

    def advance(
        self,
        until: float,
        sources: Mapping[str, Corners],
        watched: Sequence[str] = (),
        traced: Sequence[str] = (),
        times: Floats | Sequence[float] = (),
        on_pause: Callable[[float, int], None] = lambda time, rises: None,
    ) -> Stretch:
        """Run on to `until`, sampling the `traced` nets at `times`.

        A source with no corners keeps its value. `on_pause` is called now and then, with the
        time and the rises so far.
        """
        rows = {node: row for row, node in enumerate({self._index[net] for net in traced})}
        memory = self._arm(until, sources, rows, np.array(times, dtype=float))
        memory.nodes["is_watched"][[self._index[net] for net in watched]] = 1
        logs, finished = [memory.spikes[:0]], until == self._time
        while not finished:
            finished = self._call(from_rest=False)
            logs.append(memory.spikes[: memory.solver["spike_count"][0]].copy())
            memory.solver["spike_count"] = 0
            on_pause(float(memory.solver["time"][0]), sum(map(len, logs)))
        log = np.concatenate(logs)
        log = log[np.argsort(log["node"], kind="stable")]
        nodes = np.array([self._index[net] for net in watched], np.int64)
        bounds = zip(watched, *log["node"].searchsorted([nodes, nodes + 1]), strict=True)
        before, self._time = self._drawn, until
        self._drawn = float(memory.terminals["drawn"][memory.blocks["supply"]].sum())
        shares = self._prepared.bias_volts[memory.terminals["node"]] / memory.solver["supply"][0]
        self._drawn += float(shares @ memory.terminals["drawn"])
        return Stretch(
            {net: log["time"][first:last].copy() for net, first, last in bounds},
            {net: memory.traces[rows[self._index[net]]] for net in traced},
            (self._drawn - before) * float(memory.solver["supply"][0]),
        )

    def _arm(
        self, until: float, sources: Mapping[str, Corners], rows: Mapping[int, int], times: Floats
    ) -> Any:
        """Give the kernel a stretch's corners and traces, and make every block due now."""
        blocks, nodes = self.memory.blocks, self.memory.nodes
        corners = [np.column_stack(sources.get(n, ([], []))) for n in self._prepared.flat.sources]
        ends = np.cumsum([0, *map(len, corners)])
        blocks["corner"][: len(corners)] = ends[:-1]
        blocks["last_corner"][: len(corners)] = ends[1:]
        nodes["trace"], nodes["sample"] = -1, 0
        nodes["trace"][list(rows)] = list(rows.values())
        self.memory = memory = self.memory._replace(
            corners=np.concatenate([np.zeros((0, 2)), *corners]),
            times=times,
            traces=np.repeat(nodes["value"][list(rows), None], len(times), axis=1),
        )
        memory.solver["until"] = until
        memory.due[: len(blocks)] = self._time
        level = len(memory.due)
        memory.agenda[level:] = np.arange(level)
        while level := level // 2:
            memory.agenda[level : 2 * level] = memory.agenda[2 * level : 4 * level : 2]
        return memory

    def _call(self, from_rest: bool) -> bool:
        _KERNEL(self.memory, from_rest)
        outcome = self.memory.solver["outcome"][0]
        if outcome > records.FINISHED:
            raise SimulationError(self._failure(outcome, from_rest))
        return bool(outcome == records.FINISHED)

    def _failure(self, outcome: int, at_rest: bool) -> str:
        memory, solver = self.memory, self.memory.solver[0]
        culprit, block = solver["culprit"], memory.blocks[solver["block"]]
        if outcome != records.OUTSIDE_TABLES:
            changes = memory.terminals["change"][block["first"] : block["inputs"]]
            pins = memory.devices["terminals"][block["first_device"] : block["last_device"]]
            worst = block["first"] + np.abs(changes).argmax()
            culprit = block["first_device"] + (pins == worst).any(axis=1).argmax()
        device = self._prepared.layout.devices[culprit]
        places = memory.devices["terminals"][culprit][list(records.PLACES[len(device.nodes)])]
        pairs = zip(device.nodes, memory.volts[places], strict=True)
        volts = ", ".join(dict.fromkeys(f"{net} at {v:.3g} V" for net, v in pairs if net != "0"))
        when = "at its operating point" if at_rest else f"at {solver['time']:.6g} s"
        if outcome == records.OUTSIDE_TABLES:
            return (
                f"fastspice: {when}, {device.name} leaves its tables ({volts}). They reach "
                f"{self._prepared.bench.reach:g} V between two terminals, and {FORWARD:g} V "
                "forwards across a junction. Lower the current that drives it there, or use ngspice"
            )
        return f"fastspice cannot solve the circuit {when}, near {device.name} ({volts})"
