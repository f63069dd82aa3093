"""Co-simulation: some cells as transistors, the rest as equations, with spikes crossing both ways.

ngspice cannot step back, but a run of equations is cheap to copy. So a copy looks ahead and tells
ngspice which spikes are coming; ngspice runs until one of its own spikes could change that
forecast; the equations catch up to that instant, and look ahead again.
"""

import copy
from bisect import bisect_right
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from behavioral.cells.cell import shipped_cells
from behavioral.cells.wiring import check_wiring
from behavioral.conditions import SPIKE_WIDTH, Conditions
from behavioral.engine import Run, RunOptions
from behavioral.errors import InputError
from behavioral.network import Network
from behavioral.numba_engine import NumbaEngine
from behavioral.progress import no_progress
from behavioral.recording import Recording
from behavioral.stimulus import Floats, Stimulus
from circuits.deck import MAX_DURATION
from circuits.ngspice import Waveforms
from circuits.ngspice.messages import SAME_TIME, Corners
from circuits.ngspice_engine import NgspiceEngine, NgspiceRun
from circuits.partition import inputs_reaching, side_of, stimulus_for, wired_group
from circuits.sources import SPIKE_EDGE, corners_from, spike_corners

if TYPE_CHECKING:
    from behavioral.calibration import Calibration

_SHORTEST_FORECAST = 1e-3
_FORECAST_GROWTH = 4


class CosimEngine(NgspiceEngine):
    """Runs the nodes in `transistors`, and any wired to them, in ngspice, and the rest on numba.

    Its other options are those of `NgspiceEngine`.
    """

    name = "cosim"
    solves_circuit = is_ground_truth = False

    def __init__(
        self,
        calibration: "Calibration | None" = None,
        conditions: Conditions | None = None,
        *,
        transistors: Sequence[str],
        **options: Any,
    ) -> None:
        super().__init__(calibration, conditions, **options)
        self.transistors = (transistors,) if isinstance(transistors, str) else tuple(transistors)
        if not self.transistors:
            raise InputError("cosim needs at least one node to run as transistors")

    def _open(
        self,
        network: Network,
        options: RunOptions,
        end: float = MAX_DURATION,
        current_targets: Collection[str] | None = None,
    ) -> Run:
        check_wiring(network, {**shipped_cells(), **self.cells})
        inside = wired_group(network, self.transistors)
        outside = network.node_index.keys() - inside
        if current_targets is not None:
            current_targets = [name for name in current_targets if name in inside]
        if not outside:
            return super()._open(network, options, end, current_targets)
        for key in options.record:
            network.node(key.partition(".")[0])

        def options_for(names: Collection[str]) -> RunOptions:
            record = [key for key in options.record if key.partition(".")[0] in names]
            return replace(options, record=record, keep="all", progress=no_progress)

        quiet = replace(options_for(inside), device_noise=False)
        spice = NgspiceRun(self, side_of(network, inside), quiet, end, current_targets)
        numba = NumbaEngine(self.calibration, self.conditions)
        equations = numba.start(side_of(network, outside), **vars(options_for(outside)))
        return CosimRun(network, options, spice, equations)


class _Crossing:
    """The pulses on one axon from the equations into ngspice."""

    def __init__(self, supply: float) -> None:
        self._supply = supply
        self._begun: list[float] = []
        self._certain: list[float] = []
        self._planned: list[float] = []

    def plan(self, now: float, forecast: Floats) -> Corners:
        """The waveform from `now` on. A pulse that has begun is finished, and never sent twice."""
        self._begun = [time for time in self._begun if time > now - 2 * SPIKE_WIDTH]
        new = (time for time in (*self._certain, *forecast.tolist()) if not self._has_begun(time))
        self._planned = sorted(max(time, now + SPIKE_EDGE / 2) for time in new)
        pulses = spike_corners(np.array([*self._begun, *self._planned]), self._supply)
        return corners_from(now, pulses)

    def commit(self, now: float, fired: Floats) -> None:
        """ngspice and the equations have both reached `now`, and the equations fired these."""
        self._begun += [time for time in self._planned if time - SPIKE_EDGE / 2 < now]
        self._certain = [t for t in (*self._certain, *fired.tolist()) if not self._has_begun(t)]

    def _has_begun(self, time: float) -> bool:
        """Spikes less than a width apart are one pulse."""
        first = bisect_right(self._begun, time - SPIKE_WIDTH)
        return first < len(self._begun) and self._begun[first] < time + SPIKE_WIDTH


class CosimRun(Run):
    """Keeps a transient and a run of equations at the same time."""

    def __init__(
        self, network: Network, options: RunOptions, spice: NgspiceRun, equations: Run
    ) -> None:
        super().__init__(network, options)
        self._spice, self._equations = spice, equations
        supply = spice.circuit.conditions.supply
        self._entering = {
            n: _Crossing(supply) for n in spice.network.inputs if n in network.node_index
        }
        self._leaving = [name for name in equations.network.inputs if name in network.node_index]
        # The run's own network has added inputs, and axons that pass by its buffers.
        described = side_of(network, equations.network.node_index.keys())
        upstream = inputs_reaching(described, self._entering)
        self._feeding_back = [name for name in self._leaving if name in upstream]

    def _advance(self, until: float, stimulus: Stimulus) -> Recording:
        own = stimulus_for(self._equations.network, stimulus)
        waves = self._lock_step(until, stimulus_for(self._spice.network, stimulus), own)
        transistors = self._spice.probes.recording(waves, self.time, until)
        # One advance over the whole stretch samples its traces as any other engine would.
        equations = self._equations.advance(until, own + self._spikes_leaving(waves, self.time))
        spikes = {**transistors.spikes, **equations.spikes}
        counts = {**transistors.counts, **equations.counts}
        traces = {**transistors.traces, **equations.traces}
        return Recording(
            start=self.time,
            stop=until,
            outputs=tuple(self.network.outputs),
            spikes={name: spikes[name] for name in self.options.kept(self.network)},
            counts={name: counts[name] for name in self.network.node_index},
            times=transistors.times if transistors.traces else equations.times,
            traces={key: traces[key] for key in self.options.record},
            final={**transistors.final, **equations.final},
        )

    def _lock_step(self, until: float, to_spice: Stimulus, to_equations: Stimulus) -> Waveforms:
        now, reach = self.time, _SHORTEST_FORECAST
        pieces: list[Waveforms] = []
        follower = copy.deepcopy(self._equations)
        follower.advance(now, to_equations)
        inputs, currents = self._spice.corners(to_spice, now, until)
        while not pieces or now < until:
            horizon = min(until, now + reach)
            forecast = copy.deepcopy(follower).advance(horizon + SPIKE_EDGE).spikes
            inputs |= {n: axon.plan(now, forecast[n]) for n, axon in self._entering.items()}
            waves = self._spice.step(horizon, inputs, currents, self._feeding_back)
            inputs, currents = {}, {}
            last = float(waves.time[-1])
            reached = horizon if last > horizon - SAME_TIME else max(last, now)
            fired = follower.advance(reached, self._spikes_leaving(waves, now)).spikes
            for name, axon in self._entering.items():
                axon.commit(reached, fired[name])
            now, reach = reached, max(_SHORTEST_FORECAST, _FORECAST_GROWTH * (reached - now))
            pieces.append(waves)
            self.options.progress("cosim", now, until)
        return Waveforms.join(pieces)

    def _spikes_leaving(self, waves: Waveforms, earliest: float) -> Stimulus:
        probes = self._spice.probes
        return Stimulus({n: np.maximum(probes.spikes(waves, n), earliest) for n in self._leaving})

    def close(self) -> None:
        self._spice.close()
        self._equations.close()
