"""Chooses the steps of a group that Brian2 integrates with RK4."""

import numpy as np

from behavioral.brian2_engine.event_group import EventGroup
from behavioral.errors import SimulationError
from behavioral.model.analysis import negligible
from behavioral.model.expression import evaluate
from behavioral.model.pace import pace_of
from behavioral.stimulus import Floats

_FIRST_STEP, _SMALLEST_STEP = 1e-8, 1e-18


class StepControl:
    """Compares one step with two half steps, stops at crossings, and lets settled nodes rest."""

    def __init__(self, group: EventGroup, tolerance: float) -> None:
        self._group, self._tolerance = group, tolerance
        self._arrays = [group.variables[name] for name in group.model.odes]
        self._scale = np.array(negligible(group.model))[:, None]
        self._pace, self._proposed = pace_of(group.model), _FIRST_STEP
        self._planned: tuple[float, Floats, np.ndarray] | None = None
        self.moving = np.ones(group.population.size, bool)

    def plan(self, longest: float) -> float:
        """The step that this group can take next, at most `longest`. The state stays as it is."""
        self._planned = None
        if not self.moving.any():
            return longest
        start = self._state()
        pace = np.max(evaluate(self._pace, self._group.population.values | self._group.variables))
        if pace * longest > 1:
            longest = 1 / pace
        self._scale = np.maximum(self._scale, abs(start))
        while True:
            step = min(self._proposed, longest)
            whole, middle = self._after(start, step), self._after(start, step / 2)
            end = self._after(middle, step / 2)
            allowed = self._tolerance * np.maximum(self._scale, abs(end))
            # Without the second bound, steps would grow unstable and keep a settled node moving.
            motion = abs(middle - start) + abs(end - middle)
            errors = abs(end - whole) / np.minimum(15 * allowed, 0.2 * motion + 1e-3 * allowed)
            error = np.nan_to_num(errors, nan=np.inf).max()
            natural = step == self._proposed
            if natural or error > 1:
                self._proposed = step * float(np.clip(0.9 * error**-0.2, 0.1, 4))
            if error <= 1:
                break
            if step < _SMALLEST_STEP:
                name = self._group.population.names[int(np.argmax(errors.max(axis=0)))]
                raise SimulationError(f"'{name}' cannot be integrated: its state is not finite")
        self._planned = step, end, natural & self._settled(start, middle, end, whole)
        if self._group.watched:
            step = self._stop_at_crossing(start, middle, end, step)
        self._restore(start)
        return step

    def take(self, step: float) -> None:
        """Take the planned step, or a shorter one."""
        if self._planned and self._planned[0] == step:
            self._restore(self._planned[1])
            self.moving &= ~self._planned[2]
        elif self._planned:
            self._halves(self._state(), step)

    def _state(self) -> Floats:
        return np.array(self._arrays)

    def _restore(self, state: Floats) -> None:
        for array, values in zip(self._arrays, state, strict=True):
            array[:] = values

    def _after(self, state: Floats, step: float) -> Floats:
        self._restore(state)
        self._group.integrate(step * self.moving)
        return self._state()

    def _halves(self, state: Floats, step: float) -> Floats:
        return self._after(self._after(state, step / 2), step / 2)

    def _settled(self, start: Floats, middle: Floats, end: Floats, whole: Floats) -> np.ndarray:
        """Which nodes have next to nothing left to move, by Aitken's extrapolation."""
        first, second = middle - start, end - middle
        trifle, motion = 0.1 * self._tolerance * self._scale, abs(first) + abs(second)
        close = first**2 < trifle * (abs(first) - abs(second))
        # Motion no larger than its own error is the method's, not the model's.
        spurious = motion <= 10 * abs(end - whole) + 4 * np.spacing(abs(start))
        return np.asarray((close | (spurious & (motion < trifle))).all(axis=0))

    def _margins(self, state: Floats) -> Floats:
        self._restore(state)
        self._group.survey()
        return np.where(self._group.free, self._group.margin, -np.inf)

    def _stop_at_crossing(self, start: Floats, middle: Floats, end: Floats, step: float) -> float:
        early, halfway, late = map(self._margins, (start, middle, end))
        bend, rise = 2 * (early + late - 2 * halfway), 4 * halfway - 3 * early - late
        top = -rise / (2 * bend)
        # The parabola through the three margins shows a peak that may graze the threshold.
        grazing = (bend < 0) & (top > 0) & (top < 1) & (early + rise * top / 2 > 0.1 * bend)
        for fraction in sorted([*top[grazing].tolist(), 0.5, 1.0]):
            known = {0.5: halfway, 1.0: late}
            beyond = known.get(fraction)
            if beyond is None:
                beyond = self._margins(self._halves(start, fraction * step))
            if (beyond > 0).any():
                return self._close_in(start, early, beyond, fraction * step)
        return step

    def _close_in(self, start: Floats, below: Floats, above: Floats, high: float) -> float:
        """A time just beyond the first crossing, by false position with some bisection."""
        low, resolution = 0.0, 1e-3 * self._tolerance * high
        for attempt in range(200):
            if high - low <= 2 * resolution:
                break
            share = np.nanmin(np.where(above > 0, below / (below - above), 1.0))
            time = low + (high - low) * (0.5 if attempt % 4 == 3 else share)
            time = min(max(time, low + resolution), high - resolution)
            margins = self._margins(self._halves(start, time))
            if (margins > 0).any():
                high, above, below = time, margins, below / (1 + attempt % 2)
            else:
                low, below, above = time, margins, above / (1 + attempt % 2)
        return high
