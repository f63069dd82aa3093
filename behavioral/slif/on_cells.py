"""The paper's experiment on cells, with a control whose synapse cannot saturate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from behavioral.batch import Batch
from behavioral.calibration import Calibration, default_calibration
from behavioral.network import Axon, Network, Node, Wire
from behavioral.plotting import COLORS, label_axis, new_figure
from behavioral.progress import Progress, no_progress
from behavioral.slif.response import Array
from behavioral.stimulus import Stimulus

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from behavioral.engine import Engine

_SYNAPSE_WEIGHT, _LEAK_WEIGHT = 2.0, 0.75
_SHARE_OF_THRESHOLD = 0.8


@dataclass(frozen=True)
class CellCurve:
    """Peak membrane voltages, one per IST."""

    engine: str
    ists: Array
    saturating: Array
    control: Array

    def plot(self) -> Figure:
        figure, axes = new_figure()
        self.draw(axes, "o-")
        return figure

    def draw(self, axes: Axes, style: str) -> None:
        # The curves coincide past the favourite IST, so the one beneath is drawn wider.
        for name, color, width in (("saturating", COLORS[0], 2.6), ("control", COLORS[1], 1.2)):
            look: dict[str, Any] = {"color": color, "linewidth": width, "markersize": 3 * width}
            axes.plot(self.ists, getattr(self, name), style, label=f"{name}, {self.engine}", **look)
        label_axis(axes.xaxis, "Inter-spike timing", "s")
        label_axis(axes.yaxis, "Peak voltage", "V")
        axes.locator_params(axis="x", nbins=6)
        axes.legend(frameon=False)


def paired_neurons(favourite: float, calibration: Calibration | None = None) -> Network:
    """Two equal neurons, too large to fire.

    `saturating` takes both spikes through one synapse. `control` has a synapse for each spike, so
    their charges always add.
    """
    calibration = calibration or default_calibration()
    synapse = calibration.timing_knobs("excitatory", favourite) | {"weight": _SYNAPSE_WEIGHT}
    source = calibration.parameters("excitatory", **synapse)["i_syn"]
    leak = calibration.declarations["leak"].knob_values({"weight": _LEAK_WEIGHT})
    sink = calibration.parameters("leak", **leak)["i_syn"]
    highest = _SHARE_OF_THRESHOLD * calibration.parameters("neuron")["v_th"]
    membrane = {"capacitance": (2 * source - sink) * favourite / highest}
    synapses = {"both": "saturating", "first": "control", "second": "control"}
    nodes, wires = [], []
    for neuron in ("saturating", "control"):
        nodes.append(Node(neuron, "neuron", values=membrane))
        nodes.append(Node(f"{neuron}_leak", "leak", values=leak))
        wires.append(Wire(f"{neuron}_leak", neuron, "mem"))
    for name, neuron in synapses.items():
        nodes.append(Node(f"{name}_synapse", "excitatory", values=synapse))
        wires.append(Wire(f"{name}_synapse", neuron, "mem"))
    axons = [Axon(name, f"{name}_synapse", "start") for name in synapses]
    return Network(nodes, axons, wires, inputs=list(synapses), outputs=["saturating", "control"])


def cell_curve(
    engine: Engine,
    favourite: float,
    ists: Sequence[float] | Array,
    progress: Progress = no_progress,
) -> CellCurve:
    """Peak against IST for a SLIF of cells whose synapse lasts `favourite`, and for its control."""
    intervals = np.asarray(ists, dtype=float)
    first = favourite / 10
    stimuli = [
        Stimulus({"both": [first, first + ist], "first": [first], "second": [first + ist]})
        for ist in intervals
    ]
    traces = ("saturating.v", "control.v")
    runs = engine.run_batch(
        paired_neurons(favourite, engine.calibration),
        None,
        intervals.max() + 1.3 * favourite,
        Batch(stimuli=stimuli),
        record=traces,
        sample_interval=favourite / 1000,
        progress=progress,
    )
    peaks = np.array([[run.traces[name].max() for name in traces] for run in runs])
    return CellCurve(engine.name, intervals, *peaks.T)
