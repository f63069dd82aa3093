"""A stimulus as the piecewise-linear waveforms of a deck's sources."""

from collections.abc import Mapping

import numpy as np

from behavioral.batch import Batch
from behavioral.conditions import SPIKE_WIDTH
from behavioral.engine.drive import Drive
from behavioral.stimulus import Floats, Stimulus
from circuits.ngspice.messages import Corners

SPIKE_EDGE = 200e-9
"""Rise and fall time of an input pulse, before its driver. The rise is centred on the spike."""
CURRENT_EDGE = 100e-9
_RESOLUTION = 1e-9


def spike_corners(spikes: Floats, supply: float) -> Corners:
    """A pulse for each of the sorted spike times, from time 0. Pulses that overlap merge."""
    times, values = [0.0], [0.0]
    for start in np.maximum(spikes - SPIKE_EDGE / 2, 0.0).tolist():
        fall = start + SPIKE_WIDTH
        if len(times) > 1 and start < times[-1] + _RESOLUTION:
            times[-2:] = fall, fall + SPIKE_EDGE
            continue
        if start > _RESOLUTION:
            times.append(start)
            values.append(0.0)
        times += start + SPIKE_EDGE, fall, fall + SPIKE_EDGE
        values += supply, supply, 0.0
    return times, values


class StimulusWaveforms:
    """Gathers the stimuli of a run, and gives each source's corners one stretch at a time.

    `rests` names the nodes that take a voltage, with the voltage to which their stimulus adds.
    """

    def __init__(
        self,
        supply: float,
        dt: float | None,
        noise_seed: int | None,
        rests: Mapping[str, float] | None = None,
    ) -> None:
        self._supply, self._rests = supply, rests or {}
        self._spikes: dict[str, Floats] = {}
        self._drive = Drive(Batch(size=1), noise_seed, dt)
        self._levels: dict[str, float] = dict(self._rests)

    def add(self, stimulus: Stimulus, now: float = 0.0) -> None:
        """Spikes join those waiting; currents and noise replace earlier ones."""
        for name, times in stimulus.spikes.items():
            # An edge cannot start in the past.
            possible = np.maximum(times, now + SPIKE_EDGE / 2)
            self._spikes[name] = np.sort(np.append(self._spikes.get(name, []), possible))
        self._drive.give(stimulus, now)

    def inputs(self, start: float, until: float) -> dict[str, Corners]:
        """Each input's voltage over a stretch."""
        corners = {}
        for name, times in self._spikes.items():
            reach = (start - SPIKE_WIDTH - SPIKE_EDGE, until + SPIKE_EDGE)
            first, last = np.searchsorted(times, reach, side="right")
            corners[name] = corners_from(start, spike_corners(times[first:last], self._supply))
        return corners

    def currents(self, start: float, until: float) -> dict[str, Corners]:
        """Each target's current or voltage over a stretch. Call once for each, in order."""
        stretches = dict.fromkeys(self._rests, (np.array([start]), np.zeros((1, 1))))
        return {
            name: self._ramped(name, times, levels[:, 0] + self._rests.get(name, 0.0))
            for name, (times, levels) in (stretches | self._drive.stretch(start, until)).items()
        }

    def _ramped(self, name: str, steps: Floats, levels: Floats) -> Corners:
        # Of steps too close for ngspice to tell apart, the last stands.
        apart = np.diff(steps, append=np.inf) > _RESOLUTION
        steps, levels = steps[apart], levels[apart]
        before = np.append(self._levels.get(name, 0.0), levels[:-1])
        self._levels[name] = float(levels[-1])
        edges = np.minimum(CURRENT_EDGE, np.diff(steps, append=np.inf) / 2)
        changed = levels != before
        changed[0] = True
        times = np.column_stack([steps, steps + edges])[changed]
        return times.ravel().tolist(), np.column_stack([before, levels])[changed].ravel().tolist()


def corners_from(start: float, corners: Corners) -> Corners:
    """The same waveform from `start` on."""
    times, values = corners
    later = int(np.searchsorted(times, start, side="right"))
    return [start, *times[later:]], [float(np.interp(start, times, values)), *values[later:]]
