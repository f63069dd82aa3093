"""Evaluations a second: the ideal neuron's kernel against Brian2, on the same populations.

Lengths are rounded to Brian2's step so that all three simulate the same networks. Brian2 runs the
twenty networks as one group, and its set-up and compile times are left out.
"""

import time
from functools import partial
from typing import Any

import numpy as np

from behavioral.evolve.dense import POPULATION, fully_connected, perturbed
from behavioral.evolve.genome import LENGTH, SOURCE, TARGET, WEIGHT, Axons, Layout
from behavioral.evolve.ideal import FLOOR, INTERVAL, REFRACTORY, THRESHOLD, IdealPhysics
from behavioral.evolve.scoring import TRIAL_INTERVALS
from behavioral.evolve.simulation import simulate_each
from behavioral.evolve.tasks import RuleTask, Trial
from benchmarks.standalone import time_call, time_standalone
from spikesmith.cli.output import text_table
from spikesmith.cli.progress import show_progress

STEP = 1e-4
HIDDEN = (1, 8, 16, 64)
RUNTIME_INTERVALS = 10
HEADER = (
    "population",
    "hidden",
    "spikes (Brian2)",
    "evaluations/s",
    "Brian2 numpy",
    "cpp_standalone",
    "its compile",
)


def dense_population(rng: np.random.Generator, layout: Layout) -> list[Axons]:
    """As the published search leaves it: three strong axons, and all others adrift."""
    axons = fully_connected(layout)
    axons[:, WEIGHT] = rng.normal(-0.005, 0.04, len(axons))
    axons[:, LENGTH] = rng.uniform(0.7, 1.0, len(axons))
    direct = (axons[:, SOURCE] < layout.inputs) & (axons[:, TARGET] == axons[:, SOURCE] + 3)
    axons[direct, WEIGHT] = 0.4
    return list(perturbed(rng, np.repeat(axons[None], POPULATION, axis=0)))


def sparse_population(rng: np.random.Generator, layout: Layout) -> list[Axons]:
    """As the default search grows it: two axons into each neuron."""
    order = [*range(layout.inputs), *range(layout.neurons - 1, layout.inputs - 1, -1)]
    return [
        np.array(
            [
                (source, order[place], rng.uniform(-0.1, 0.25), rng.uniform(0.01, 1.0))
                for place in range(layout.inputs, layout.neurons)
                for source in rng.choice(order[:place], 2, replace=False)
            ]
        )
        for _ in range(POPULATION)
    ]


def run_kernel(population: list[Axons], layout: Layout, trial: Trial) -> Any:
    outcomes = simulate_each(IdealPhysics(), population, layout.neurons, trial)
    return np.array([outcome.spikes for outcome in outcomes])


def build_brian2(population: list[Axons], layout: Layout, trial: Trial) -> tuple[Any, Any]:
    import brian2 as b

    b.BrianLogger.suppress_hierarchy("brian2.codegen.generators")  # the floor depends on order
    b.defaultclock.dt = STEP * b.second
    neurons = b.NeuronGroup(
        POPULATION * layout.neurons,
        "v : 1\nfired : integer",
        threshold=f"v >= {THRESHOLD}",
        reset="v = 0; fired += 1",
        refractory=REFRACTORY * b.second,
    )
    on_pre = f"v_post += int(not_refractory_post)*clip(w, {FLOOR} - v_post, 1)"
    offsets = layout.neurons * np.arange(POPULATION)
    rows = np.concatenate(
        [a + np.array([o, o, 0, 0]) for a, o in zip(population, offsets, strict=True)]
    )
    axons = b.Synapses(neurons, neurons, "w : 1", on_pre=on_pre)
    axons.connect(i=rows[:, SOURCE].astype(int), j=rows[:, TARGET].astype(int))
    axons.w = rows[:, WEIGHT]
    axons.delay = (rows[:, LENGTH] * INTERVAL - STEP).clip(0) * b.second
    intervals, channels = np.nonzero(trial.inputs)
    bits = b.SpikeGeneratorGroup(layout.inputs, channels, intervals * INTERVAL * b.second)
    feed = b.Synapses(bits, neurons, on_pre="v_post += int(not_refractory_post)")
    sources = np.tile(np.arange(layout.inputs), POPULATION)
    feed.connect(i=sources, j=sources + np.repeat(offsets, layout.inputs))
    network = b.Network(neurons, axons, bits, feed)
    network.schedule = ["start", "groups", "synapses", "thresholds", "resets", "end"]
    return network, neurons


def runtime_seconds(population: list[Axons], layout: Layout, trial: Trial) -> float:
    """Of the numpy target, which the reference engine uses, scaled from the trial's start."""
    import brian2 as b

    b.prefs.codegen.target = "numpy"
    network, _ = build_brian2(population, layout, trial)
    clock: list[float] = []
    network.run(
        RUNTIME_INTERVALS * INTERVAL * b.second,
        namespace={},
        report=lambda *_: clock.append(time.process_time()),
    )
    return (clock[-1] - clock[0]) * TRIAL_INTERVALS / RUNTIME_INTERVALS


def main() -> None:
    rng = np.random.default_rng(0)
    trial = RuleTask("identity").draw(rng, TRIAL_INTERVALS)
    rows: list[list[object]] = []
    for kind, make in (("sparse", sparse_population), ("dense", dense_population)):
        for hidden in HIDDEN:
            show_progress("populations", len(rows), 2 * len(HIDDEN))
            layout = Layout(hidden=hidden)
            population = make(rng, layout)
            for axons in population:
                axons[:, LENGTH] = np.round(axons[:, LENGTH] * INTERVAL / STEP) * STEP / INTERVAL
            case = population, layout, trial
            ours = time_call(partial(run_kernel, *case), 5)
            duration = TRIAL_INTERVALS * INTERVAL + 2 * STEP
            standalone = time_standalone(partial(build_brian2, *case), duration, 1)
            rows.append(
                [
                    kind,
                    hidden,
                    f"{ours.counts.mean():.0f} ({standalone.counts.sum() / POPULATION:.0f})",
                    f"{POPULATION / ours.seconds:,.0f}",
                    f"{runtime_seconds(*case) / ours.seconds:,.0f}x",
                    f"{standalone.seconds / ours.seconds:,.0f}x",
                    f"{standalone.compile_seconds:.0f} s",
                ]
            )
    show_progress.clear()
    print("CPU time on one thread; an evaluation is one network on 400 intervals")
    print(text_table(HEADER, rows))
