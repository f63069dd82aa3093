"""From a wanted interval and width to the SLIF that has the largest margin."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from behavioral.errors import InputError
from behavioral.slif.curve import IstCurve, ist_curve
from behavioral.slif.neuron import Slif
from behavioral.slif.response import Array, Response, crossing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WIDTH_RATIOS = (1e-3, 30.0)
_DECADES = 3.0
_GRID = np.linspace(-1, 1, 9)
_ZOOMS = 6


@dataclass(frozen=True)
class SlifDesign:
    """`margin` is the least error in the threshold that loses the favourite IST or lets a lone
    spike through."""

    neuron: Slif
    threshold: float
    margin: float
    curve: IstCurve

    def plot(self) -> Figure:
        return self.curve.plot()


def slif_for_window(
    ist: float, width: float, g_max: float = 100e-12, v_rest: float = -65e-3, e_s: float = 0.0
) -> SlifDesign:
    """The neuron whose favourite interval is `ist` and whose window is `width` wide."""
    if not (ist > 0 and WIDTH_RATIOS[0] * ist <= width <= WIDTH_RATIOS[1] * ist):
        raise InputError(
            f"the IST must be above 0 and the width {WIDTH_RATIOS[0]:g} to {WIDTH_RATIOS[1]:g} "
            f"times the IST, but they are {ist:g} s and {width:g} s"
        )
    # The shape of the curve depends on two ratios alone; tau_s then stretches it to the IST.
    response = _best_response(width / ist)
    tau_s = ist / float(response.peak()[0])
    c_m = g_max * tau_s / response.drive
    neuron = Slif(c_m, response.leak * c_m / tau_s, tau_s, g_max, v_rest, e_s)
    above, below = ((e_s - v_rest) * float(gap) for gap in _margins(response, width / ist))
    curve = ist_curve(neuron, margin=above)
    return SlifDesign(neuron, float(curve.selectivity.threshold), min(above, below), curve)


def _best_response(width_ratio: float) -> Response:
    # The margin has a ridge, so the best drive is found anew for each leak.
    def best_drives(leaks: Array) -> tuple[Array, Array]:
        def margins(drives: Array) -> Array:
            return np.asarray(
                np.minimum(*_margins(Response(leaks[..., None], drives), width_ratio))
            )

        return _maximise(margins, leaks.shape)

    leak = _maximise(lambda leaks: best_drives(leaks)[1], ())[0]
    return Response(float(leak), float(best_drives(leak)[0]))


def _maximise(score: Callable[[Array], Array], shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The best ratio and its score, for `shape` problems at once, on ever finer log grids."""
    centre, reach = np.zeros(shape), _DECADES
    for _ in range(_ZOOMS):
        points = np.clip(centre[..., None] + reach * _GRID, -_DECADES, _DECADES)
        scores = score(10**points)
        centre = np.take_along_axis(points, scores.argmax(-1)[..., None], -1)[..., 0]
        reach /= 4
    return 10**centre, scores.max(-1)


def _margins(response: Response, width_ratio: float) -> tuple[Array, Array]:
    """How far the best peak lies above, and a lone spike below, the threshold for this width."""
    favourite, single = response.peak()
    width = width_ratio * favourite
    low = crossing(
        lambda x: response.level(x) >= response.level(x + width), 1e-12 * favourite, favourite
    )
    threshold = response.peak(response.level(low))[1]
    return response.peak(single)[1] - threshold, threshold - single
