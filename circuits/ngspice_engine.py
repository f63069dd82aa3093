"""The engine that runs every cell as transistors: the ground truth."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING

from behavioral.cells.cell import Cell
from behavioral.conditions import Conditions
from behavioral.engine import Engine, Run, RunOptions
from behavioral.errors import InputError, UnsupportedError
from behavioral.network import Network
from behavioral.progress import Progress
from behavioral.recording import Recording
from behavioral.stimulus import Stimulus
from circuits.circuit import Circuit
from circuits.deck import MAX_DURATION, MAX_STEP, transient_line
from circuits.ngspice import Transient, Waveforms, map_runs
from circuits.ngspice.messages import Corners
from circuits.ngspice.runner import TIME_LIMIT
from circuits.probes import Probes
from circuits.sources import StimulusWaveforms

if TYPE_CHECKING:
    from behavioral.calibration import Calibration


class NgspiceEngine(Engine):
    """Runs networks of cells in ngspice, a batch on all cores.

    It needs no calibration, except to find a user's own cells; `cells` can give those directly.
    `time_limit` is the wall-clock seconds that one advance may take.
    """

    name = "ngspice"

    def __init__(
        self,
        calibration: "Calibration | None" = None,
        conditions: Conditions | None = None,
        *,
        cells: Sequence[Cell] = (),
        max_step: float = MAX_STEP,
        time_limit: float = TIME_LIMIT,
        workers: int | None = None,
    ) -> None:
        super().__init__(calibration, conditions)
        declared = calibration.declarations if calibration else {}
        self.cells = {**declared, **{cell.name: cell for cell in cells}}
        self.max_step, self.time_limit, self.workers = max_step, time_limit, workers

    def circuit(self, network: Network, mismatch_seed: int | None = None) -> Circuit:
        """The transistors that this engine would run."""
        return Circuit(network, self.cells, self.conditions, mismatch_seed)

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

    def _run_members(
        self, run_member: Callable[[int], Recording | str], size: int, progress: Progress
    ) -> list[Recording | str]:
        return map_runs(run_member, range(size), workers=self.workers, progress=progress)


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
            raise UnsupportedError("ngspice transients have no device noise: use numba or brian2")
        self.circuit = circuit = engine.circuit(network, options.mismatch_seed)
        self.probes = Probes(circuit, options)
        self._waveforms = StimulusWaveforms(
            engine.conditions.supply, network.dt, options.noise_seed
        )
        if current_targets is None:
            current_targets = [n for n in network.node_index if circuit.net_of(n, "membrane")]
        sources = [circuit.input_source(name) for name in network.inputs]
        sources += [circuit.current_source(network.node(name).name) for name in current_targets]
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
