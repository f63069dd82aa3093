"""Learning curves, network graphs and rasters."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from behavioral.evolve.genome import Genome
from behavioral.evolve.record import Record
from behavioral.plotting import COLORS, GUIDE_COLOR, label_axis, new_figure
from behavioral.stimulus import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_EXCITING, _INHIBITING = COLORS[:2]
_ROLES = {"in": COLORS[2], "out": COLORS[0], "hidden": GUIDE_COLOR}
_MOST_LABELS = 15
_MOST_ARROWS = 150


def plot_evolved(record: Record, spikes: Mapping[str, Floats], intervals: int) -> "Figure":
    figure, axes = new_figure(2, 2, size=(11, 7), width_ratios=(2, 3))
    _draw_curves(axes[0, 0], axes[1, 0], record)
    _draw_graph(axes[0, 1], record.genome)
    _draw_raster(axes[1, 1], spikes, intervals, record.interval)
    axes[1, 1].set_title("The task's first rows" if record.example else "Random bits", size=9)
    title = f"{record.task}: {record.held_out.value:.2%} of {record.held_out.trials:,} fresh bits"
    figure.suptitle(title, parse_math=False)
    return figure


def plot_raster(spikes: Mapping[str, Floats], intervals: int, interval: float) -> "Figure":
    figure, axes = new_figure(size=(9, min(1.2 + 0.25 * len(spikes), 9)))
    _draw_raster(axes, spikes, intervals, interval)
    return figure


def _color(name: str) -> str:
    return _ROLES[name.rstrip("0123456789")]


def _draw_curves(accuracy: Any, spikes: Any, record: Record) -> None:
    points = [*record.curve, *record.curve[-1:]]
    spent = [*(point.evaluations for point in record.curve), record.evaluations][: len(points)]
    accuracy.step(spent, [100 * point.accuracy for point in points], ".-", where="post")
    spikes.step(spent, [point.spikes for point in points], ".-", where="post")
    for axes, label in ((accuracy, "Training accuracy (%)"), (spikes, "Spikes in 400 intervals")):
        axes.set(xscale="log", xlabel="Evaluations", ylabel=label)
        label_axis(axes.xaxis, "Evaluations", "")
        if record.solved_after:
            axes.axvline(record.solved_after, color=GUIDE_COLOR, linestyle=":", label="solved")
            axes.legend(frameon=False)


def _positions(genome: Genome) -> dict[int, tuple[float, float]]:
    """Inputs left, outputs right, and hidden neurons behind their strongest source."""
    layout = genome.layout
    outputs = range(layout.inputs, layout.inputs + layout.outputs)
    depth = dict.fromkeys(range(layout.inputs), 0)
    weakest_first = sorted(genome.axons, key=lambda axon: axon[2])
    driver = {end: start for start, end, _, _ in weakest_first if start != end}
    for step in range(1, layout.neurons):
        reached = [end for end, start in driver.items() if start in depth]
        if not (new := set(reached) - depth.keys()):
            break
        depth |= dict.fromkeys(new, step)
    depth = {n: depth.get(n, 1) for n in genome.used_neurons if n not in outputs}
    depth |= dict.fromkeys(outputs, max(depth.values()) + 1)
    columns = defaultdict(list)
    for neuron, column in depth.items():
        columns[column].append(neuron)
    heights: dict[int, float] = {}

    def height_of_driver(neuron: int) -> float:
        return 0.0 if neuron in outputs else heights.get(driver.get(neuron, neuron), 0.0)

    for column in sorted(columns):
        ordered = sorted(columns[column], key=height_of_driver)
        heights |= {neuron: (row + 0.5) / len(ordered) for row, neuron in enumerate(ordered)}
    return {neuron: (depth[neuron], -heights[neuron]) for neuron in depth}


def _draw_graph(axes: Any, genome: Genome) -> None:
    from matplotlib.patches import FancyArrowPatch

    places, names = _positions(genome), genome.layout.names
    strongest = sorted(genome.axons, key=lambda axon: -abs(axon[2]))[:_MOST_ARROWS]
    joined = {axon[:2] for axon in strongest}
    for source, target, weight, length in strongest:
        color = _EXCITING if weight > 0 else _INHIBITING
        style: dict[str, Any] = {"color": color, "linewidth": 0.4 + 1.8 * abs(weight), "alpha": 0.8}
        (x0, y0), (x1, y1) = places[source], places[target]
        if source == target:
            axes.scatter(x0, y0, s=1000, **{**style, "color": "none"}, edgecolor=color)
            continue
        bend = 0.15 * ((target, source) in joined)
        axes.add_patch(
            FancyArrowPatch(
                (x0, y0), (x1, y1), arrowstyle="-|>", connectionstyle=f"arc3,rad={bend}",
                shrinkA=13, shrinkB=13, mutation_scale=11, **style,
            )
        )  # fmt: skip
        if len(genome.axons) <= _MOST_LABELS:
            backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.4, "alpha": 0.8}
            place = x0 + 0.3 * (x1 - x0), y0 + 0.3 * (y1 - y0)
            text = f"{weight:.2f}\n{length:.2f}"
            axes.text(*place, text, color=color, size=7, ha="center", va="center", bbox=backing)
    for neuron, place in places.items():
        axes.scatter(*place, s=560, color=_color(names[neuron]), zorder=3, clip_on=False)
        label = names[neuron].replace("hidden", "h")
        axes.text(*place, label, color="white", size=8, ha="center", va="center", zorder=4)
    axes.margins(0.08, 0.12)
    axes.set_axis_off()
    title = "Blue excites, orange inhibits, a ring is a self-loop"
    if len(genome.axons) <= _MOST_LABELS:
        title += "; weight above length"
    elif len(genome.axons) > _MOST_ARROWS:
        title += f"; the strongest {_MOST_ARROWS} axons"
    axes.set_title(title, size=9)


def _draw_raster(axes: Any, spikes: Mapping[str, Floats], intervals: int, interval: float) -> None:
    names = sorted(spikes, key=lambda name: "iho".index(name[0]))
    for row, name in enumerate(names):
        axes.vlines(spikes[name], row - 0.4, row + 0.4, color=_color(name))
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(False)
    edges = interval * np.arange(intervals + 1)
    axes.set_xlim(-0.2 * interval, edges[-1])
    if len(edges) <= 200:
        axes.vlines(edges, -0.5, len(names), color="#e6e6e6", linewidth=0.6, zorder=0)
    label_axis(axes.xaxis, "Time", "s")
