"""Timers drawn at random over their knobs' whole range: extracted against their schematic."""

import argparse
import tempfile
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from behavioral.cells.cell import shipped_cells
from behavioral.engine import Engine
from behavioral.network import Axon, Network, Node, Wire
from behavioral.stimulus import Stimulus
from circuits.layout.layout import draw_layout
from spikesmith.cli.output import text_table
from spikesmith.cli.progress import show_progress
from spikesmith.engines import make_engine

KINDS = "delay", "timer", "excitatory", "inhibitory"
_START = 20e-6
_SAMPLES = 4000
_SYNAPSES_PER_NEURON = 4
_BANDS = 0, 20e-15, 100e-15, np.inf
_TARGET = 0.03


def random_timers(seed: int, count: int) -> Network:
    """Each input starts one timer of each kind. Every third has the least capacitance."""
    random, cells = np.random.default_rng(seed), shipped_cells()

    def knobs(cell: str) -> dict[str, float]:
        ranges = cells[cell].knobs.items()
        return {n: float(np.exp(random.uniform(np.log(k.min), np.log(k.max)))) for n, k in ranges}

    nodes, axons, wires = [], [], list[Wire]()
    for number in range(count):
        name, kind = f"timer{number}", KINDS[number % len(KINDS)]
        least = {"capacitance": cells[kind].knobs["capacitance"].min} if number % 3 == 0 else {}
        nodes.append(Node(name, kind, values=knobs(kind) | least))
        axons.append(Axon(f"in{number // len(KINDS)}", name, "start"))
        if cells[kind].ports_of("to_membrane"):
            neuron = f"neuron{len(wires) // _SYNAPSES_PER_NEURON}"
            if len(wires) % _SYNAPSES_PER_NEURON == 0:
                nodes.append(Node(neuron, "neuron", values=knobs("neuron")))
            wires.append(Wire(name, neuron, "mem"))
    return Network(nodes, axons, wires, sorted({axon.source for axon in axons}))


def timer_times(engine: Engine, network: Network) -> dict[str, float]:
    """From the input spike to each timer's end: its spike, or else the fall of `running`."""
    return {
        name: time
        for source in network.inputs
        for name, time in _times_after(source, engine, network).items()
    }


def _times_after(source: str, engine: Engine, network: Network) -> dict[str, float]:
    timers = [axon.target for axon in network.axons if axon.source == source]
    times: dict[str, float] = {}
    duration = 3 * _START
    while waiting := [name for name in timers if name not in times]:
        run = engine.run(
            network,
            Stimulus({source: [_START]}),
            duration := 4 * duration,
            record=[f"{name}.running" for name in waiting],
            sample_interval=duration / _SAMPLES,
            keep="all",
        )
        for name in waiting:
            is_running = run.traces[f"{name}.running"] > engine.conditions.supply / 2
            if is_running.any() and not is_running[-_SAMPLES // 10 :].any():
                ends = run.spikes[name] if len(run.spikes[name]) else run.times[is_running]
                times[name] = float(ends[-1]) - _START
    return times


def _row(title: str, errors: Sequence[float]) -> list[object]:
    figures = np.median(errors), min(errors), max(errors)
    within = sum(abs(error) <= _TARGET for error in errors)
    return [title, len(errors), within, *(f"{figure:+.2%}" for figure in figures)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", choices=["fastspice", "ngspice"], default="fastspice")
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--chips", type=int, default=6)
    parser.add_argument("--timers", type=int, default=24, help="on each chip")
    options = parser.parse_args()
    found = []
    for chip in range(options.chips):
        show_progress("chips", chip, options.chips)
        network = random_timers(options.first_seed + chip, options.timers)
        with tempfile.TemporaryDirectory() as folder:
            if not draw_layout(network).save_checked(folder).is_clean:
                raise SystemExit(f"the layout of seed {options.first_seed + chip} fails its check")
            meant = timer_times(make_engine(options.engine), network)
            drawn = timer_times(make_engine(options.engine, layout=folder), network)
        found += [(network.node(n).values["capacitance"], drawn[n] / meant[n] - 1) for n in meant]
    rows = [
        _row(f"{low * 1e15:g} to {high * 1e15:g} fF", errors)
        for low, high in pairwise(_BANDS)
        if (errors := [error for farads, error in found if low <= farads < high])
    ]
    rows.append(_row("all", [error for _, error in found]))
    show_progress.clear()
    print(text_table(["capacitance", "timers", "within 3%", "median", "fastest", "slowest"], rows))
