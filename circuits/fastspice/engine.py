"""The engine that solves a network's transistors on tables."""

import time
from collections.abc import Collection
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np

from behavioral.cells.netlist_hash import netlist_hash
from behavioral.conditions import Conditions
from behavioral.engine import Run, RunOptions
from behavioral.errors import InputError, SimulationError
from behavioral.network import Network
from behavioral.recording import Recording
from behavioral.stimulus import Stimulus
from circuits.circuit import Circuit
from circuits.deck import MAX_DURATION
from circuits.fastspice.flat import flat_of, trim_voltages
from circuits.fastspice.records import AMPS_PER_VOLT
from circuits.fastspice.solver import Prepared, Solver
from circuits.ngspice.worker import check_cancelled
from circuits.probes import Probes
from circuits.sources import StimulusWaveforms
from circuits.transistor_engine import TransistorEngine

if TYPE_CHECKING:
    from behavioral.calibration import Calibration

TOLERANCE = 0.25
NOISE_STEP = 5e-6
_CIRCUITS_KEPT = 4
_PREPARING = Lock()


class FastspiceEngine(TransistorEngine):
    """Runs networks of cells as transistors, on device tables that ngspice measures once.

    `tolerance` is the error allowed in a step, in units of each net's thermal noise sqrt(kT/C).
    With `device_noise`, the noise is drawn anew every `noise_step` seconds. The other options
    are those of `TransistorEngine`.
    """

    name = "fastspice"

    def __init__(
        self,
        calibration: "Calibration | None" = None,
        conditions: Conditions | None = None,
        *,
        tolerance: float = TOLERANCE,
        noise_step: float = NOISE_STEP,
        **options: Any,
    ) -> None:
        super().__init__(calibration, conditions, **options)
        if not 1e-3 <= tolerance <= 4:
            raise InputError(f"tolerance must be from 0.001 to 4, got {tolerance}")
        if not 1e-9 <= noise_step <= 1:
            raise InputError(f"noise_step must be from 1 ns to 1 s, got {noise_step:g} s")
        self.tolerance, self.noise_step = tolerance, noise_step
        self._prepared: dict[Any, tuple[Circuit, Prepared]] = {}
        self._resting: tuple[Any, Solver | None] = None, None

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_prepared": {}, "_resting": (None, None)}

    def _start(self, network: Network, options: RunOptions) -> Run:
        return FastspiceRun(self, network, options, None)

    def _run(
        self, network: Network, stimulus: Stimulus, duration: float, options: RunOptions
    ) -> Recording:
        run = FastspiceRun(self, network, options, stimulus.current_targets)
        return run.advance(duration, stimulus)

    def prepared(
        self, network: Network, targets: Collection[str] | None, options: RunOptions
    ) -> tuple[Circuit, Prepared]:
        """The circuit with current sources for `targets`, or for every membrane. It is kept."""
        own = {self.cells[node.cell] for node in network.nodes if node.cell in self.cells}
        versions = tuple(netlist_hash(cell) for cell in own if cell.netlist.is_file())
        key = network, targets, self.conditions, versions
        with _PREPARING:
            if (found := self._prepared.get(key)) is None:
                circuit = self.circuit(network)
                names = circuit.stimulated(targets)
                found = circuit, Prepared(flat_of(circuit, names), options.progress)
                self._prepared = dict([*self._prepared.items(), (key, found)][-_CIRCUITS_KEPT:])
        return found

    def at_rest(self, circuit: Circuit, prepared: Prepared, options: RunOptions) -> Solver:
        """A chip at its operating point. The last one is kept, since studies try it many times."""
        seed, step = options.mismatch_seed, self.noise_step if options.device_noise else 0.0
        key = prepared, seed, self.tolerance, step, options.noise_seed if step else None
        last_key, solver = self._resting
        if solver is None or last_key != key:
            shifts = None if seed is None else circuit.flat.merged.shifts(seed)
            bits = trim_voltages(circuit.flat, circuit.under(self.conditions, seed).code)
            noise_seed = options.noise_seed or 0
            solver = Solver(
                prepared, self.tolerance, shifts, step, noise_seed, options.progress, bits
            )
            self._resting = key, solver
        return solver.copy()


class FastspiceRun(Run):
    """One transient, paused between advances."""

    def __init__(
        self,
        engine: FastspiceEngine,
        network: Network,
        options: RunOptions,
        current_targets: Collection[str] | None,
    ) -> None:
        super().__init__(network, options)
        self._circuit, prepared = engine.prepared(network, current_targets, options)
        self._probes, self._time_limit = Probes(self._circuit, options), engine.time_limit
        self._waveforms = StimulusWaveforms(
            engine.conditions.supply, network.dt, options.noise_seed, self._circuit.voltage_inputs
        )
        self.solver = engine.at_rest(self._circuit, prepared, options)

    def _advance(self, until: float, stimulus: Stimulus) -> Recording:
        if until > MAX_DURATION:
            raise InputError(f"fastspice runs last at most {MAX_DURATION:g} s, not {until:g} s")
        circuit, probes, start = self._circuit, self._probes, self.time
        times = self.options.sample_times(start, until, self.network.dt)
        circuit.check(stimulus)
        self._waveforms.add(stimulus, start)
        sources = {
            circuit.input_source(name)[1].split()[0]: corners
            for name, corners in self._waveforms.inputs(start, until).items()
        }
        for name, (steps, amps) in self._waveforms.currents(start, until).items():
            source, nets = circuit.current_source(name)
            if name in circuit.voltage_inputs:
                sources[nets.split()[0]] = steps, amps
            else:
                sources[source] = steps, np.divide(amps, AMPS_PER_VOLT).tolist()
        deadline = time.monotonic() + self._time_limit

        def on_pause(now: float, rises: int) -> None:
            check_cancelled()
            probes.check_count(rises, now)
            self.options.progress("fastspice", now, until)
            if time.monotonic() > deadline and now < until:
                raise SimulationError(
                    f"fastspice reached {now:g} s of {until:g} s in its time limit of "
                    f"{self._time_limit:g} s"
                )

        watched = list(probes.spike_nets.values())
        stretch = self.solver.advance(until, sources, watched, probes.traced, times, on_pause)
        return probes.assemble(start, until, *stretch, self.solver.voltage)
