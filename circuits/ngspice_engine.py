"""The engine that runs every cell as transistors: the ground truth."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from behavioral.conditions import Conditions
from behavioral.engine import Run, RunOptions
from behavioral.errors import InputError, UnsupportedError
from behavioral.network import Network
from behavioral.recording import Recording
from behavioral.stimulus import Stimulus
from circuits.deck import MAX_DURATION, MAX_STEP, transient_line
from circuits.ngspice import Transient, Waveforms
from circuits.ngspice.messages import Corners
from circuits.probes import Probes
from circuits.sources import StimulusWaveforms
from circuits.transistor_engine import TransistorEngine

if TYPE_CHECKING:
    from behavioral.calibration import Calibration


class NgspiceEngine(TransistorEngine):
    """Runs networks of cells in ngspice, in steps of at most `max_step` seconds.

    The other options are those of `TransistorEngine`.
    """

    name = "ngspice"
    is_ground_truth = True

    def __init__(
        self,
        calibration: "Calibration | None" = None,
        conditions: Conditions | None = None,
        *,
        max_step: float = MAX_STEP,
        **options: Any,
    ) -> None:
        super().__init__(calibration, conditions, **options)
        self.max_step = max_step

    def _start(self, network: Network, options: RunOptions) -> Run:
        return self._open(network, options)

    def _run(
        self, network: Network, stimulus: Stimulus, duration: float, options: RunOptions
    ) -> Recording:
        with self._open(network, options, duration, stimulus.current_targets) as run:
            return run.advance(duration, stimulus)

    def _open(
        self,
        network: Network,
        options: RunOptions,
        end: float = MAX_DURATION,
        current_targets: Collection[str] | None = None,
    ) -> Run:
        return NgspiceRun(self, network, options, end, current_targets)


class NgspiceRun(Run):
    """One transient, paused between advances.

    If its end and the targets of its currents are known, it leaves out the other current sources
    and hands its worker on when it gets there.
    """

    def __init__(
        self,
        engine: NgspiceEngine,
        network: Network,
        options: RunOptions,
        end: float,
        current_targets: Collection[str] | None,
    ) -> None:
        super().__init__(network, options)
        if options.device_noise:
            raise UnsupportedError("ngspice transients have no device noise: use fastspice")
        self.circuit = circuit = engine.circuit(network, options.mismatch_seed)
        self.probes = Probes(circuit, options)
        self._waveforms = StimulusWaveforms(
            engine.conditions.supply, network.dt, options.noise_seed, circuit.voltage_inputs
        )
        sources = [circuit.input_source(name) for name in network.inputs]
        sources += map(circuit.current_source, circuit.stimulated(current_targets))
        lines = [f"{name} {nodes} external" for name, nodes in sources]
        deck = circuit.deck(lines, self.probes.vectors, transient_line(end, engine.max_step))
        self._end = end
        self._transient = Transient(deck, time_limit=engine.time_limit)

    def _advance(self, until: float, stimulus: Stimulus) -> Recording:
        waves = self.step(until, *self.corners(stimulus, self.time, until))
        self.options.progress("ngspice", until, until)
        return self.probes.recording(waves, self.time, until)

    def corners(
        self, stimulus: Stimulus, start: float, until: float
    ) -> tuple[dict[str, Corners], dict[str, Corners]]:
        """Take in a stimulus, and give the inputs and the currents of the next stretch."""
        self.circuit.check(stimulus)
        self._waveforms.add(stimulus, start)
        return self._waveforms.inputs(start, until), self._waveforms.currents(start, until)

    def step(
        self,
        until: float,
        inputs: Mapping[str, Corners],
        currents: Mapping[str, Corners],
        watched: Collection[str] = (),
    ) -> Waveforms:
        """Give sources new corners, and run to `until` or the next spike of a watched node."""
        if until > self._end:
            raise InputError(f"ngspice runs last at most {self._end:g} s, not {until:g} s")
        sources = {self.circuit.input_source(name)[0]: wave for name, wave in inputs.items()}
        sources |= {self.circuit.current_source(name)[0]: wave for name, wave in currents.items()}
        return self._transient.advance(
            # The deck holds the end rounded, so the last step must not fall just short of it.
            self._transient.stop_time if until == self._end else until,
            sources,
            watch={self.probes.spike_vectors[name]: self.probes.half_supply for name in watched},
            on_progress=lambda time: self.options.progress("ngspice", time, until),
        )

    def close(self) -> None:
        self._transient.close()
