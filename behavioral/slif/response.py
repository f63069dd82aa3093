"""The SLIF's exact response to a spike, with no time step.

With time x in units of tau_s, and the voltage u as a fraction of the way from v_rest to e_s,

    du/dx = -leak * u + drive * exp(-x) * (1 - u),

where leak = g_l * tau_s / c_m and drive = g_max * tau_s / c_m. The solution is an incomplete
gamma function that overflows when tau_s is far above c_m / g_l, so its integral is taken by
quadrature. Every function broadcasts over its arguments.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Values = float | Array

# exp(-36) is below the resolution of a double.
_NEGLIGIBLE = 36.0
_NEWTON_STEPS = 100
_BISECTIONS = 48
_nodes, _weights = np.polynomial.legendre.leggauss(48)
_NODES, _WEIGHTS = (_nodes + 1) / 2, _weights / 2


@dataclass(frozen=True)
class Response:
    """The response of one neuron, or of an array of them, to a spike at x = 0."""

    leak: Values
    drive: Values

    def level(self, x: Values, start: Values = 0.0) -> Array:
        """u at time `x`, when the spike found the membrane at `start`."""
        return np.asarray(start * self._memory(x) + self._from_rest(x))

    def peak(self, start: Values = 0.0) -> tuple[Array, Array]:
        """The time and height of the maximum."""
        # log(inflow / outflow) is convex while u rises, so Newton's steps never overshoot.
        x = np.asarray(1e-3 / (1 + self.leak + self.drive) + np.zeros_like(start))
        for _ in range(_NEWTON_STEPS):
            u = np.minimum(self.level(x, start), 1 - 1e-16)
            inflow, outflow = self.drive * np.exp(-x) / u, self.leak / (1 - u)
            step = np.log(inflow / outflow) / (1 + np.abs(inflow - outflow))
            x = x + np.maximum(step, 0)
            if np.all(step <= 1e-9 * x):
                break
        return x, u

    def window(self, threshold: Values) -> tuple[Array, Array]:
        """The shortest and longest interval at which a second spike reaches `threshold`.

        NaN where no interval reaches it, or where one spike alone does.
        """
        favourite, single = self.peak()
        usable = (single < threshold) & (threshold <= self.peak(single)[1])
        threshold = np.where(usable, threshold, single)
        # A response that just touches the threshold does so when inflow equals outflow, which
        # gives the level that the second spike has to find.
        touch = np.log(self.drive * (1 - threshold) / (self.leak * threshold))
        needed = (threshold - self._from_rest(touch)) / self._memory(touch)
        far = favourite + self._synapse_off + _NEGLIGIBLE / self.leak
        low = crossing(lambda x: self._from_rest(x) >= needed, 1e-12 * favourite, favourite)
        high = crossing(lambda x: self._from_rest(x) < needed, favourite, far)
        return np.where(usable, low, np.nan), np.where(usable, high, np.nan)

    @property
    def _synapse_off(self) -> Array:
        return np.asarray(_NEGLIGIBLE + np.log1p(self.drive))

    def _memory(self, x: Values) -> Array:
        return np.asarray(np.exp(-self.leak * x + self.drive * np.expm1(-x)))

    def _from_rest(self, x: Values) -> Array:
        driven = np.minimum(x, self._synapse_off)
        conductance, growth = np.broadcast_arrays(self.drive * np.exp(-driven), 1 - self.leak)
        # Integrate over the age of the charge, as far back as the membrane remembers.
        by_leak = _NEGLIGIBLE / np.maximum(conductance - growth, 1e-300)
        by_shunt = np.log1p((_NEGLIGIBLE + np.maximum(growth, 0) * driven) / conductance)
        span = np.minimum(driven, np.minimum(by_leak, by_shunt))
        age = span[..., None] * _NODES
        kept = np.exp(growth[..., None] * age - conductance[..., None] * np.expm1(age))
        return np.asarray(conductance * span * (kept @ _WEIGHTS) * np.exp(self.leak * (driven - x)))


def crossing(is_past: Callable[[Array], NDArray[np.bool_]], low: Array, high: Array) -> Array:
    """Where `is_past` turns true between the positive `low` and `high`, by bisection."""
    for _ in range(_BISECTIONS):
        middle = np.sqrt(low * high)
        past = is_past(middle)
        low, high = np.where(past, low, middle), np.where(past, middle, high)
    return high
