"""The paper's parameter sets and its two-parameter maps."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from behavioral.plotting import label_axis, new_figure
from behavioral.slif.neuron import Selectivity, Slif
from behavioral.slif.response import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The paper gives c_m and g_l per area but the synapse in siemens, and no area. A sphere 10 µm
# across puts its results in the ranges that it reports.
AREA_CM2 = math.pi * 1e-6
REFERENCE = Slif(c_m=1e-4 * 1e-6 * AREA_CM2, g_l=1e-4 * AREA_CM2, tau_s=0.1e-3)
# It gives no values for Figures 2 to 4. Here g_l is chosen for a favourite IST of 3 ms.
MILLISECOND = Slif(c_m=1e-6 * AREA_CM2, g_l=184.5e-12, tau_s=1e-3)
MICROSECOND = replace(MILLISECOND, c_m=MILLISECOND.c_m / 1000, tau_s=MILLISECOND.tau_s / 1000)

SYMBOLS = {"c_m": "Cm", "g_l": "gL", "tau_s": "τs"}
_UNITS = {"c_m": "F", "g_l": "S", "tau_s": "s"}
_MEASURES = {
    "amplitude": ("Amplitude", "V"),
    "timewidth": ("Timewidth", "s"),
    "favourite_ist": ("Favourite IST", "s"),
}


@dataclass(frozen=True)
class ParameterMap:
    """Two parameters from 0.1 to 10 times their reference; `x` runs along the columns."""

    x: str
    y: str
    neurons: Slif
    selectivity: Selectivity

    def steps(self, measure: str, parameter: str) -> Array:
        """The change of `measure` at every step of `parameter`; none if that is not varied."""
        if parameter not in (self.x, self.y):
            return np.empty(0)
        values = getattr(self.selectivity, measure)
        return np.diff(values, axis=1 if parameter == self.x else 0).ravel()


def parameter_maps(centre: Slif = REFERENCE, points: int = 31) -> list[ParameterMap]:
    factors = np.logspace(-1, 1, points)
    maps = []
    for x, y in itertools.combinations(SYMBOLS, 2):
        varied = {x: getattr(centre, x) * factors, y: getattr(centre, y) * factors[:, None]}
        neurons = replace(centre, **varied)
        maps.append(ParameterMap(x, y, neurons, neurons.selectivity()))
    return maps


def plot_maps(maps: list[ParameterMap], *measures: str) -> Figure:
    """One row for each of `measures`: amplitude, timewidth or favourite_ist."""
    from matplotlib.colors import LogNorm

    size = (11.5, 3.3 * len(measures))
    figure, panels = new_figure(len(measures), len(maps), size, squeeze=False)
    for row, measure in zip(panels, measures, strict=True):
        values = [getattr(one.selectivity, measure) for one in maps]
        scale = LogNorm(np.nanmin(values), np.nanmax(values))
        for axes, one, grid in zip(row, maps, values, strict=True):
            x, y = np.broadcast_arrays(getattr(one.neurons, one.x), getattr(one.neurons, one.y))
            axes.set(xscale="log", yscale="log", facecolor="#dddddd")
            mesh = axes.pcolormesh(_edges(x[0]), _edges(y[:, 0]), grid, norm=scale)
            label_axis(axes.xaxis, SYMBOLS[one.x], _UNITS[one.x])
            label_axis(axes.yaxis, SYMBOLS[one.y], _UNITS[one.y])
        label_axis(figure.colorbar(mesh, ax=row).ax.yaxis, *_MEASURES[measure])
    return figure


def _edges(centres: Array) -> Array:
    half_step = math.sqrt(centres[1] / centres[0])
    return np.geomspace(centres[0] / half_step, centres[-1] * half_step, centres.size + 1)
