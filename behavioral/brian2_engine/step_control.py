"""Chooses the steps of a group that Brian2 integrates with RK4."""

import numpy as np

from behavioral.brian2_engine.dynamics import Dynamics
from behavioral.brian2_engine.wired_dynamics import WiredDynamics
from behavioral.model.scales import (
    COARSE_TOLERANCE,
    CRAWL,
    INSTANT,
    JOLT_MOTION,
    JOLTS,
    NO_MOTION,
    SHORTEST_STEP,
    SLIDING_MOTION,
)
from behavioral.stimulus import Floats

_CHATTER_STEPS, _CHATTER_PROGRESS = 5000, 1e-6
"""So many steps must cover this share of the time so far."""


class StalledError(Exception):
    """No step takes this element any further."""

    def __init__(self, element: int) -> None:
        self.element = element


class StepControl:
    """Compares one step with two half steps, stops at crossings, and lets settled nodes rest."""

    def __init__(
        self,
        dynamics: Dynamics | WiredDynamics,
        tolerance: float,
        first_step: float = 1e-8,
        age: float = 0.0,
    ) -> None:
        self.dynamics, self._tolerance = dynamics, tolerance
        self._peak = self._scale = np.zeros(dynamics.shape)
        self._proposed, self._longest, self._age = first_step, 0.0, age
        self._first_step, self._least = first_step, 0.0
        self._jolts = 0
        self._steps, self._checked_at = 0, age
        self._planned: tuple[float, Floats, np.ndarray] | None = None
        self.moving = np.ones(dynamics.shape[1], bool)
        self.slowest = 0
        """The element that last made a step shorter."""

    def plan(self, longest: float) -> float:
        """The step that this group can take next, at most `longest`. The state stays as it is."""
        self._planned = None
        if not self.moving.any() or not self.dynamics.shape[0]:
            return longest
        start, most_growth = self.dynamics.state(), 4.0
        self._peak = np.maximum(self._peak, abs(start))
        self._scale = self._scale_at(start)
        while True:
            step = min(max(self._proposed, self._least), longest)
            natural = step >= self._proposed
            whole, middle = self._after(start, step), self._after(start, step / 2)
            end = self._after(middle, step / 2)
            errors = self._errors(start, middle, end, whole, step)
            factor = max(0.9 * errors.max() ** -0.2, 0.1)
            if step <= self._least:
                reach = 30 * SLIDING_MOTION * np.maximum(self._scale, self._peak)
                if (abs(end - start) < reach)[:, self.moving].all():
                    factor = most_growth = 2.0
                    break
                self._least = 0.0
            if errors.max() > 1:
                culprits, self._proposed = errors, step * factor
            elif (culprits := self._rough(start, end, step)).any():
                self._proposed, most_growth = 0.3 * step, 1.0
            else:
                break
            self.slowest = int(np.argmax(culprits))
            if step < SHORTEST_STEP or (errors.max() > 1e300 and self._is_stuck(start, step)):
                self.dynamics.restore(start)
                raise StalledError(self.slowest)
        if natural:
            self._proposed = step * min(factor, most_growth)
        self._longest = max(self._longest, step)
        self._watch_for_sliding(start, middle, end, step)
        # In steps that another node has made short, any node seems to stand still.
        telling = (natural and not self._least) & ((errors > 1e-3) | (4 * step >= self._longest))
        self._planned = step, end, telling & self._settled(start, middle, end, whole)
        if self.dynamics.watched:
            step = self._stop_at_crossing(start, middle, end, step)
        self.dynamics.restore(start)
        if errors.max() > 0.1 or not self.moving[self.slowest]:
            self.slowest = int(np.argmax(errors + self.moving))
        self._check_progress()
        return step

    def take(self, step: float) -> None:
        """Take the planned step, or a shorter one."""
        self._age += step
        if self._planned and self._planned[0] == step:
            self.dynamics.restore(self._planned[1])
            self.moving &= ~self._planned[2]
        elif self._planned:
            self.dynamics.restore(self._halves(self.dynamics.state(), step))

    def _watch_for_sliding(self, start: Floats, middle: Floats, end: Floats, step: float) -> None:
        """Set the least step, which is taken whatever its error, while a node slides."""
        if not self.dynamics.has_features:
            return
        ahead = self._ahead(start, step)
        farthest = np.maximum(abs(ahead), abs(middle - start) + abs(end - middle))
        motion = farthest / self._scale
        jolts = (JOLT_MOTION[0] < motion) & (motion < JOLT_MOTION[1])
        jolt = (jolts & (abs(end - start - ahead) > 0.1 * farthest)).any()
        most = np.max(farthest / np.maximum(self._scale, self._peak))
        brief = step < 1e-6 * max(self._longest, self._first_step)
        self._jolts = self._jolts + int(jolt and brief) if most < CRAWL else 0
        if self._jolts > JOLTS:
            self._jolts, self._least = 0, step * SLIDING_MOTION / most
        elif most > 10 * SLIDING_MOTION or step > 1e4 * self._least:
            self._least = 0.0

    def _is_stuck(self, start: Floats, step: float) -> bool:
        ahead = abs(self._ahead(start, step)) / self._scale
        return not ahead[:, self.slowest].max() > NO_MOTION

    def _ahead(self, start: Floats, step: float) -> Floats:
        """How far the slopes at the start would move the state."""
        return np.where(self.moving, step * self.dynamics.slopes(start), 0.0)

    def _check_progress(self) -> None:
        self._steps += 1
        if self._steps % _CHATTER_STEPS == 0:
            if self._age - self._checked_at < _CHATTER_PROGRESS * self._age:
                raise StalledError(self.slowest)
            self._checked_at = self._age

    def _scale_at(self, state: Floats) -> Floats:
        return self.dynamics.scales(state, self.dynamics.memory * self._peak)

    def _errors(
        self, start: Floats, middle: Floats, end: Floats, whole: Floats, step: float
    ) -> Floats:
        """Each element's error, as a multiple of what is allowed."""
        tolerance = max(self._tolerance, COARSE_TOLERANCE * (step < INSTANT * self._age))
        allowed = tolerance * np.maximum(self._scale, self._scale_at(end))
        # Without the second bound, steps would grow unstable and keep a settled node moving.
        motion = abs(middle - start) + abs(end - middle)
        errors = abs(end - whole) / np.minimum(15 * allowed, 0.2 * motion + 1e-3 * allowed)
        return np.where(self.moving, np.nan_to_num(errors, nan=np.inf).max(axis=0), 0.0)

    def _rough(self, start: Floats, end: Floats, step: float) -> np.ndarray:
        """The elements for which the step may hide a feature."""
        dynamics = self.dynamics
        return self.moving & (
            dynamics.has_features and dynamics.rough(start, end, self._scale, step)
        )

    def _after(self, state: Floats, step: float) -> Floats:
        return np.where(self.moving, self.dynamics.after(state, step), state)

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
        return np.where(self.moving, self.dynamics.margins(state), -np.inf)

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
