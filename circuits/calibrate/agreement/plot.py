"""The figure of two runs."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from behavioral.plotting import GUIDE_COLOR, MODEL_COLOR, TRANSISTOR_COLOR, label_axis, new_figure
from behavioral.quantities import format_quantity
from behavioral.recording import Recording
from circuits.calibrate.agreement.pairing import Pairing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ROWS = 60
_COLORS = MODEL_COLOR, TRANSISTOR_COLOR


def plot_runs(
    runs: Sequence[Recording],
    engines: Sequence[str],
    traces: Sequence[str],
    pairings: Mapping[str, Pairing],
) -> "Figure":
    """`runs` and `engines` give the run under test first, and then the reference."""
    reference = runs[1]
    rows = _rows(pairings, reference.outputs)
    heights = [1.6] * len(traces) + [0.5 + 0.17 * len(rows)]
    figure, axes = new_figure(
        len(heights), size=(9, 1 + sum(heights)), sharex=True, squeeze=False, height_ratios=heights
    )
    *panels, raster = axes[:, 0]
    keys = []
    for side, style in ((1, "-"), (0, "--")):
        run, color = runs[side], _COLORS[side]
        keys.append(raster.plot([], [], style, color=color, label=engines[side])[0])
        for panel, trace in zip(panels, traces, strict=True):
            panel.plot(run.times, run.traces[trace], style, color=color, linewidth=1.2)
            label_axis(panel.yaxis, trace, reference.units.get(trace, "V"))
        for row, node in enumerate(rows):
            raster.vlines(run.spikes[node], row, row + (0.42, -0.42)[side], color=color)
    raster.set_yticks(range(len(rows)), rows, size=8)
    raster.set(ylim=(max(len(rows), 1) - 0.4, -0.6), xlim=(reference.start, reference.stop))
    label_axis(raster.xaxis, "Time", "s")
    keys += _mark_differences(figure, {node: pairings[node] for node in rows})
    figure.legend(handles=keys, loc="outside upper center", ncols=4, frameon=False)
    return figure


def _rows(pairings: Mapping[str, Pairing], outputs: Sequence[str]) -> list[str]:
    """The nodes that spike. Of too many, those that part first, and then the outputs."""
    active = [node for node, each in pairings.items() if each.total or node in outputs]
    ranked = sorted(active, key=lambda node: (pairings[node].first_difference, node not in outputs))
    kept = set(ranked[:_MOST_ROWS])
    return [node for node in active if node in kept]


def _mark_differences(figure: "Figure", pairings: Mapping[str, Pairing]) -> list[Any]:
    """Returns the marks for the legend."""
    points = [
        (time, row + offset)
        for row, each in enumerate(pairings.values())
        for times, offset in ((each.extra, 0.21), (each.missing, -0.21))
        for time in times
    ]
    if not points:
        return []
    raster = figure.axes[-1]
    crosses = raster.plot(*np.transpose(points), "kx", ms=5, mew=0.9, label="no partner")
    time, row = min(points)
    label = f"they part at {list(pairings)[round(row)]}, {format_quantity(time, 's')}"
    raster.axhspan(round(row) - 0.5, round(row) + 0.5, color=GUIDE_COLOR, alpha=0.15, linewidth=0)
    lines = [a.axvline(time, color=GUIDE_COLOR, linestyle=":", label=label) for a in figure.axes]
    return [*crosses, lines[0]]
