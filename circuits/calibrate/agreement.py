"""How well a run on equations agrees with the same run on transistors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from behavioral.energy import estimate_energy
from behavioral.engine import Engine, Options
from behavioral.network import Network
from behavioral.recording import Recording
from behavioral.stimulus import Floats, Stimulus

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SAMPLES = 4000


@dataclass(frozen=True)
class Agreement:
    """One network and stimulus, on a model and on transistors."""

    model: Recording
    transistors: Recording
    model_energy: float | None = None

    @property
    def energy_error(self) -> float | None:
        """Relative to the supply's integral; None if the model has no energy."""
        if self.model_energy is None or not self.transistors.energy:
            return None
        return self.model_energy / self.transistors.energy - 1

    def matched(self, node: str, tolerance: float) -> tuple[int, int]:
        """Spikes that pair up within `tolerance` seconds, out of the longer train."""
        ours, theirs = self.model.spikes[node], self.transistors.spikes[node]
        pairs = mine = other = 0
        while mine < len(ours) and other < len(theirs):
            gap = ours[mine] - theirs[other]
            pairs += bool(abs(gap) <= tolerance)
            mine += bool(gap <= tolerance)
            other += bool(gap >= -tolerance)
        return pairs, max(len(ours), len(theirs))

    def difference(self, trace: str) -> Floats:
        """Model less transistors, at the transistors' sample times."""
        modelled = np.interp(self.transistors.times, self.model.times, self.model.traces[trace])
        return np.asarray(modelled - self.transistors.traces[trace])

    def plot(self) -> "Figure":
        """Each trace overlaid, above the output spikes of both."""
        from behavioral.plotting import MODEL_COLOR, TRANSISTOR_COLOR, label_axis, new_figure

        traces = list(self.transistors.traces)
        figure, axes = new_figure(
            len(traces) + 1,
            size=(9, 1.6 + 1.7 * len(traces)),
            sharex=True,
            squeeze=False,
            height_ratios=[3] * len(traces) + [1.2],
        )
        *panels, raster = axes[:, 0]
        runs = [
            ("transistors", self.transistors, TRANSISTOR_COLOR, "-"),
            ("model", self.model, MODEL_COLOR, "--"),
        ]
        for row, (label, recording, color, style) in enumerate(runs):
            for panel, trace in zip(panels, traces, strict=True):
                panel.plot(
                    recording.times, recording.traces[trace], style, color=color, label=label
                )
                label_axis(panel.yaxis, trace, recording.units.get(trace, "V"))
            raster.vlines(recording.output_spikes, row - 0.4, row + 0.4, color=color)
        raster.set_yticks([0, 1], [label for label, *_ in runs])
        raster.set(ylim=(1.6, -0.6), xlim=(0, self.transistors.stop))
        label_axis(raster.xaxis, "Time", "s")
        if panels:
            figure.legend(
                *panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=2
            )
        return figure


def compare(
    network: Network,
    stimulus: Stimulus,
    duration: float,
    model_engine: Engine,
    ngspice_engine: Engine,
    record: Sequence[str] = (),
    mismatch_seed: int | None = None,
) -> Agreement:
    """Run a network of cells on both engines; `record` names traces as ``node.variable``."""
    shared = Options(
        record=record, sample_interval=duration / _SAMPLES, mismatch_seed=mismatch_seed
    )
    transistors = ngspice_engine.run(network, stimulus, duration, **shared)
    budget = estimate_energy(model_engine, network, stimulus, duration, **shared)
    return Agreement(budget.recording, transistors, budget.total)
