"""Recording: what a run, or one stretch of a resumable run, produced."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from behavioral.errors import InputError
from behavioral.plotting import COLORS, label_axis, new_figure
from behavioral.stimulus import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Recording:
    """Spikes, traces and final state between `start` and `stop`, in SI units."""

    stop: float
    spikes: Mapping[str, Floats]
    """Sorted spike times at each kept node's axon, latency included."""
    outputs: tuple[str, ...] = ()
    start: float = 0.0
    counts: Mapping[str, int] = field(default_factory=dict)
    """Spikes per node, also of nodes whose times were not kept."""
    times: Floats = field(default_factory=lambda: np.empty(0))
    traces: Mapping[str, Floats] = field(default_factory=dict)
    """``node.variable`` at `times`."""
    final: Mapping[str, float] = field(default_factory=dict)
    """``node.variable`` at `stop`."""
    energy: float | None = None
    """Joules drawn from the supply, on engines that simulate one."""
    units: Mapping[str, str] = field(default_factory=dict)
    """The symbol of each trace's unit, which is empty for a plain number."""

    def __post_init__(self) -> None:
        if not self.counts:
            object.__setattr__(self, "counts", {n: len(t) for n, t in self.spikes.items()})

    @property
    def duration(self) -> float:
        """The time covered."""
        return self.stop - self.start

    @property
    def output_spikes(self) -> Floats:
        """The spikes of all the network's outputs, merged in time order."""
        if any(name not in self.spikes for name in self.outputs):
            raise InputError("this run kept only counts: use keep='outputs' for spike times")
        return np.sort(np.concatenate([np.empty(0), *(self.spikes[n] for n in self.outputs)]))

    @classmethod
    def join(cls, parts: Sequence["Recording"]) -> "Recording":
        """Consecutive stretches of one run as a single recording."""
        first, last = parts[0], parts[-1]
        return cls(
            start=first.start,
            stop=last.stop,
            outputs=first.outputs,
            spikes={n: np.concatenate([part.spikes[n] for part in parts]) for n in first.spikes},
            counts={n: sum(part.counts[n] for part in parts) for n in first.counts},
            times=np.concatenate([part.times for part in parts]),
            traces={n: np.concatenate([part.traces[n] for part in parts]) for n in first.traces},
            final=last.final,
            units=last.units,
            energy=None if first.energy is None else sum(part.energy or 0.0 for part in parts),
        )

    def plot(self) -> "Figure":
        """A raster of the spikes, above one panel per trace."""
        heights = [min(0.8 + 0.16 * len(self.spikes), 10)] + [1.5] * len(self.traces)
        figure, _ = new_figure(
            len(heights), size=(8, sum(heights) + 0.6), sharex=True, height_ratios=heights
        )
        raster, *panels = figure.axes
        for row, (name, times) in enumerate(self.spikes.items()):
            raster.vlines(times, row - 0.4, row + 0.4, color=COLORS[name in self.outputs])
        labelled = slice(None, None, len(self.spikes) // 60 + 1)
        raster.set_yticks(range(len(self.spikes))[labelled], list(self.spikes)[labelled])
        raster.set(xlim=(self.start, self.stop), ylim=(max(len(self.spikes), 1) - 0.5, -0.5))
        for panel, (name, values) in zip(panels, self.traces.items(), strict=True):
            panel.plot(self.times, values)
            label_axis(panel.yaxis, name, self.units.get(name, ""))
        label_axis(figure.axes[-1].xaxis, "Time", "s")
        return figure
