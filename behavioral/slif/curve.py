"""Peak voltage against inter-spike timing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from behavioral.errors import InputError
from behavioral.plotting import GUIDE_COLOR, label_axis, new_figure
from behavioral.slif.neuron import TIMEWIDTH_MARGIN, Selectivity, Slif
from behavioral.slif.response import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ISTS_AT_ONCE = 1024


@dataclass(frozen=True)
class IstCurve:
    neuron: Slif
    ists: Array
    peaks: Array
    selectivity: Selectivity

    def plot(self) -> Figure:
        figure, axes = new_figure()
        self.draw(axes, max(self.ists.max(), 4 * float(self.selectivity.favourite_ist)))
        axes.plot(self.ists, self.peaks, "o", markersize=4, label="requested ISTs")
        axes.legend(frameon=False)
        return figure

    def draw(self, axes: Axes, until: float) -> None:
        """The whole curve up to the interval `until`, with its threshold and window."""
        ists = until * np.linspace(0, 1, 400) ** 2
        axes.plot(ists, self.neuron.peak(ists), label="SLIF")
        window = self.selectivity
        if np.isfinite(window.timewidth):
            axes.axhline(float(window.threshold), color=GUIDE_COLOR, linestyle="--", linewidth=1)
            axes.axvspan(float(window.low), float(window.high), alpha=0.12, label="timewidth")
        label_axis(axes.xaxis, "Inter-spike timing", "s")
        label_axis(axes.yaxis, "Peak voltage", "V")
        axes.locator_params(axis="x", nbins=6)


def ist_curve(
    neuron: Slif, ists: Sequence[float] | Array | None = None, margin: float = TIMEWIDTH_MARGIN
) -> IstCurve:
    """The peak at each of `ists` (by default, around the favourite), and the neuron's window."""
    selectivity = neuron.selectivity(margin)
    if ists is None:
        ists = selectivity.favourite_ist * np.geomspace(1 / 8, 8, 13)
    intervals = np.atleast_1d(np.asarray(ists, dtype=float))
    if not np.all(intervals >= 0):
        raise InputError(f"an IST must be at least 0, but is {intervals.min()}")
    parts = np.array_split(intervals, 1 + intervals.size // _ISTS_AT_ONCE)
    peaks = np.concatenate([neuron.peak(part) for part in parts])
    return IstCurve(neuron, intervals, peaks, selectivity)
