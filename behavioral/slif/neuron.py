"""A SLIF neuron's parameters, and the figures by which the paper judges them."""

from __future__ import annotations

from dataclasses import asdict, dataclass

import numpy as np

from behavioral.errors import InputError
from behavioral.slif.response import Array, Response, Values

# The paper measures the timewidth at a threshold this far below the highest peak.
TIMEWIDTH_MARGIN = 1e-4
MAX_RATIO = 1e7


@dataclass(frozen=True)
class Selectivity:
    """How a neuron tells intervals apart. Voltages are absolute; NaN means no window."""

    favourite_ist: Array
    single_peak: Array
    best_peak: Array
    threshold: Array
    low: Array
    high: Array

    @property
    def amplitude(self) -> Array:
        """The highest peak of any interval, less the lowest."""
        return self.best_peak - self.single_peak

    @property
    def timewidth(self) -> Array:
        return self.high - self.low

    @property
    def relative_width(self) -> Array:
        return self.timewidth / self.favourite_ist


@dataclass(frozen=True)
class Slif:
    """The parameters of one neuron or, as arrays that broadcast, of many."""

    c_m: Values
    g_l: Values
    tau_s: Values
    g_max: Values = 100e-12
    v_rest: float = -65e-3
    e_s: float = 0.0

    def __post_init__(self) -> None:
        for name in ("c_m", "g_l", "tau_s", "g_max"):
            value = getattr(self, name)
            if not np.all(np.isfinite(value) & (value > 0)):
                raise InputError(f"{name} must be above 0, but is {value}")
        if not 0 < self.e_s - self.v_rest < np.inf:
            raise InputError(
                f"e_s ({self.e_s:g} V) must lie above v_rest ({self.v_rest:g} V), "
                "or the synapse does not excite"
            )
        for name, ratio in (
            ("g_l * tau_s / c_m", self.response.leak),
            ("g_max * tau_s / c_m", self.response.drive),
            ("g_max / g_l", self.g_max / self.g_l),
        ):
            if np.any(np.abs(np.log(ratio)) > np.log(MAX_RATIO)):
                raise InputError(
                    f"{name} must lie between {1 / MAX_RATIO:g} and {MAX_RATIO:g}, "
                    f"but is {ratio}: check the units"
                )

    @property
    def response(self) -> Response:
        return Response(self.g_l * self.tau_s / self.c_m, self.g_max * self.tau_s / self.c_m)

    def values(self) -> dict[str, float]:
        """The parameters of one neuron, named as in the `slif` model."""
        return {name: float(value) for name, value in asdict(self).items()}

    def volts(self, level: Array) -> Array:
        return self.v_rest + (self.e_s - self.v_rest) * level

    def peak(self, ist: Values) -> Array:
        """The highest voltage after two spikes `ist` apart, with no threshold."""
        response = self.response
        return self.volts(response.peak(response.level(ist / self.tau_s))[1])

    def selectivity(self, margin: float = TIMEWIDTH_MARGIN) -> Selectivity:
        """The window at a threshold `margin` volts below the highest peak."""
        response = self.response
        # Every spike restores the same conductance, so the best moment for the second one is
        # the peak of the first.
        favourite, single = response.peak()
        best = response.peak(single)[1]
        threshold = best - margin / (self.e_s - self.v_rest)
        low, high = response.window(threshold)
        return Selectivity(
            favourite_ist=favourite * self.tau_s,
            single_peak=self.volts(single),
            best_peak=self.volts(best),
            threshold=self.volts(threshold),
            low=low * self.tau_s,
            high=high * self.tau_s,
        )
