"""The paper's experiment on an engine: two spikes into a LIF and into a SLIF."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from behavioral.batch import Batch
from behavioral.network import Axon, Network, Node
from behavioral.plotting import COLORS, GUIDE_COLOR, label_axis, new_figure
from behavioral.quantities import format_quantity
from behavioral.slif.curve import ist_curve
from behavioral.slif.neuron import Slif
from behavioral.slif.response import Array
from behavioral.stimulus import Stimulus

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from behavioral.engine import Engine

_SAMPLES = 4000


@dataclass(frozen=True)
class PairTraces:
    """Membrane voltages, one row per IST. An infinite IST stands for a lone spike."""

    neuron: Slif
    ists: Array
    times: Array
    lif: Array
    slif: Array

    @property
    def peak_error(self) -> float:
        """The largest difference between the engine's SLIF peaks and the exact ones."""
        return float(np.abs(self.slif.max(axis=1) - self.neuron.peak(self.ists)).max())

    def plot(self) -> Figure:
        figure, panels = new_figure(1, 2, sharey=True)
        for axes, title, traces in zip(panels, ("LIF", "SLIF"), (self.lif, self.slif), strict=True):
            for ist, trace in zip(self.ists, traces, strict=True):
                if np.isfinite(ist):
                    axes.plot(self.times, trace, label=f"IST {format_quantity(ist, 's')}")
                else:
                    axes.plot(self.times, trace, color=GUIDE_COLOR, label="one spike")
            axes.set_title(title)
            label_axis(axes.xaxis, "Time", "s")
            axes.locator_params(axis="x", nbins=6)
        label_axis(panels[0].yaxis, "Membrane voltage", "V")
        panels[1].legend(frameon=False)
        return figure

    def plot_peaks(self) -> Figure:
        figure, axes = new_figure(size=(7.5, 3.8))
        ist_curve(self.neuron).draw(axes, self.ists.max())
        axes.plot(self.ists, self.slif.max(axis=1), ".", color=COLORS[0], label="SLIF, simulated")
        axes.plot(self.ists, self.lif.max(axis=1), ".-", color=COLORS[1], label="LIF, simulated")
        axes.legend(frameon=False)
        return figure


def pair_network(neuron: Slif) -> Network:
    """The SLIF beside a LIF with the same membrane and the same peak for a lone spike.

    Their thresholds are out of reach, since the paper plots the voltage of silent neurons.
    """
    slif = neuron.values() | {"v_th": neuron.e_s + 1.0}
    jump = float(neuron.selectivity().single_peak) - neuron.v_rest
    lif = {name: slif[name] for name in ("c_m", "g_l", "v_rest", "v_th")}
    return Network(
        nodes=[
            Node("lif", model="lif", values=lif | {"charge": jump * lif["c_m"]}),
            Node("slif", model="slif", values=slif),
        ],
        axons=[Axon("in", "lif", "syn"), Axon("in", "slif", "syn")],
        outputs=["slif"],
    )


def simulate_pairs(engine: Engine, neuron: Slif, ists: Sequence[float] | Array) -> PairTraces:
    intervals = np.asarray(ists, dtype=float)
    longest = intervals[np.isfinite(intervals)].max(initial=0.0)
    duration = longest + 4 * float(neuron.selectivity().favourite_ist)
    first = duration / 50
    stimuli = [
        Stimulus({"in": [first, first + ist] if np.isfinite(ist) else [first]}) for ist in intervals
    ]
    runs = engine.run_batch(
        pair_network(neuron),
        None,
        duration,
        Batch(stimuli=stimuli),
        record=("lif.v", "slif.v"),
        sample_interval=duration / _SAMPLES,
    )
    return PairTraces(
        neuron, intervals, runs.times - first, runs.traces["lif.v"], runs.traces["slif.v"]
    )
