"""The address receiver on transistors over corners, temperature, supply and mismatch.

Misses and false wakes are too rare to wait for on transistors. So a receiver that is handicapped
on the equations picks the packets and the noise that are in doubt, and fastspice runs those.
Each run is cached, so an interrupted study resumes.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from behavioral.conditions import Conditions
from behavioral.executors import open_executor
from behavioral.network import Network
from behavioral.numba_engine import NumbaEngine
from behavioral.rates import Proportion
from behavioral.stimulus import Floats, Stimulus
from behavioral.sweep import sweep
from circuits.fastspice import FastspiceEngine
from circuits.ngspice_engine import NgspiceEngine
from circuits.variation.bench import TransistorBench
from circuits.variation.measure import CLOCK, Row, measure, settle
from circuits.variation.replay import CONDITIONS, deciding_part
from circuits.variation.result import Variation, chip_rows
from circuits.variation.study import study_variation
from circuits.variation.trials import Job, Trial
from circuits.variation.verdict import PASSED
from spikesmith.cli.output import text_table
from spikesmith.cli.progress import show_progress
from spikesmith.jobs import receiver_job
from wur.addresses import GAPS
from wur.channel import Channel
from wur.design import design_receiver

SLOT = 1e-3
TOLERANCE = 2.0
"""Of fastspice. It halves the cost, and moves the line's delay by 0.07%."""
TIME_ERRORS = 0.04, -0.027
"""The most that the conditions slow and speed the line, for figures on the equations."""
HANDICAP = 0.007
"""How much further the time base is off when doubtful cases are picked."""
_SPACING, _LEAD = 130 * SLOT, 20 * SLOT
_SCREENED_SEEDS, _FRESH_SEED = 3000, 100_000


def with_leak(network: Network, units: float) -> Network:
    """The receiver with more leak, of which four units are one vote."""
    leak = network.node("leak")
    changed = replace(leak, values={"weight": leak.values["weight"] + units})
    return replace(network, nodes=[changed if node is leak else node for node in network.nodes])


def stretched(stimulus: Stimulus, error: float) -> Stimulus:
    """How spikes look to a chip whose timers are slow by the share `error`."""
    return Stimulus({name: times / (1 + error) for name, times in stimulus.spikes.items()})


def failing_on_equations(job: Job, network: Network, seeds: Any, handicap: float = 0.0) -> Any:
    """Which chips fail with their timers at their slowest, and which at their fastest."""
    failing = []
    for error in np.add(TIME_ERRORS, [handicap, -handicap]):
        trials = tuple(
            replace(t, stimulus=stretched(t.stimulus, error), duration=1.1 * t.duration)
            for t in job.trials[:2]
        )
        rows = measure(Job(trials), NumbaEngine(), network, seeds)
        failing.append([row["outcome"] != PASSED for row in rows])
    return np.array(failing)


class Study:
    def __init__(self, options: argparse.Namespace, executor: Any) -> None:
        self.options, self.executor = options, executor
        self.receiver = design_receiver(options.address, SLOT)
        self.network, self.job = self.receiver.network, receiver_job(self.receiver)

    def vary(self, conditions: Conditions | None = None, **options: Any) -> Variation:
        engine = FastspiceEngine(conditions=conditions, tolerance=TOLERANCE)
        options |= {"executor": self.executor, "progress": show_progress, "replays": 0}
        return study_variation(self.network, self.job, engine, **options)

    def run(self, job: Job, engine: Any, **axes: Sequence[Any]) -> list[Row]:
        bench = TransistorBench(job, engine, self.network)
        options = {"executor": self.executor, "cache": True, "progress": show_progress}
        rows = chip_rows(sweep(bench, axes, key=bench.key, label=engine.name, **options))
        if any(row["outcome"] == "not simulated" for row in rows):
            raise SystemExit(f"a run failed: {rows}")
        return rows

    @cached_property
    def grid(self) -> Variation:
        return self.vary(samples=0, temperatures=(0, 70), supplies=(0.81, 0.99))

    @cached_property
    def extremes(self) -> list[Conditions]:
        """The slowest and fastest: of all, of the hot, and at the neuron's two extreme corners."""
        rows = [row for row in self.grid.rows("conditions") if np.isfinite(row[CLOCK])]
        groups: list[Callable[[Row], bool]] = [
            lambda row: True,
            lambda row: row["temperature"] == 70,
            lambda row: row["corner"] == "sf",
            lambda row: row["corner"] == "fs",
        ]
        chosen = (
            extreme(filter(group, rows), key=lambda row: row[CLOCK])
            for group in groups
            for extreme in (max, min)
        )
        return list(dict.fromkeys(Conditions(**{n: row[n] for n in CONDITIONS}) for row in chosen))

    def conditions(self) -> None:
        shifts = self.grid.spreads("conditions")["timers"]
        print(f"{self.grid.outcomes('conditions')}, {shifts['min']:+.1%} to {shifts['max']:+.1%}")
        for row in self.grid.rows("conditions"):
            if row["outcome"] != PASSED:
                print(*(row[name] for name in (*CONDITIONS, "where")))

    def beyond(self) -> None:
        study = self.vary(
            samples=0,
            corners=("ss", "ff"),
            capacitors=("typical",),
            temperatures=(-20, 85),
            supplies=(0.81, 0.99),
        )
        keys = "corner", "temperature", "supply", "outcome", CLOCK
        print(text_table(keys, [[row[key] for key in keys] for row in study.rows("conditions")]))

    @cached_property
    def worst(self) -> Conditions:
        """Where most of ten chips fail that are weak on the equations."""
        seeds = np.arange(_SCREENED_SEEDS)
        slow, fast = failing_on_equations(self.job, self.network, seeds, HANDICAP)
        weak = sorted({*seeds[slow][:5].tolist(), *seeds[fast][:5].tolist()})
        job, failures = Job(tuple(replace(t, clock=None) for t in self.job.trials[:2])), {}
        for conditions in self.extremes if weak else ():
            engine = FastspiceEngine(conditions=conditions, tolerance=TOLERANCE)
            rows = self.run(job, engine, seed=weak)
            failures[conditions] = sum(row["outcome"] != PASSED for row in rows)
            print(f"{conditions}: {failures[conditions]} of {len(weak)} weak chips fail")
        return max(self.extremes, key=lambda conditions: failures.get(conditions, 0))

    @cached_property
    def sampled(self) -> Variation:
        size = {"samples": self.options.chips, "first_seed": _FRESH_SEED}
        return self.vary(self.worst, corners=(), trim=False, **size)

    def chips(self) -> None:
        print(f"{self.worst}: {self.sampled.mismatch_yield} {self.sampled.outcomes('mismatch')}")
        # Cells fail in the cold in ways that the equations, and so the weak chips, do not show.
        size = {"samples": max(1, self.options.chips // 10), "first_seed": _FRESH_SEED}
        slowest = self.vary(self.extremes[0], corners=(), trim=False, **size)
        print(f"{self.extremes[0]}: {slowest.mismatch_yield} {slowest.outcomes('mismatch')}")
        size = {"samples": max(1, self.options.chips // 25), "first_seed": _FRESH_SEED}
        for conditions in (self.worst, Conditions()):
            untrimmed = self.vary(replace(conditions, trim=1.0), corners=(), **size)
            print(f"{conditions}, untrimmed: {untrimmed.mismatch_yield}")

    def confirm(self) -> None:
        """Its packet in ngspice, at the slowest and at the fastest condition."""
        settled, _ = settle(self.job, FastspiceEngine(tolerance=TOLERANCE), self.network)
        job = deciding_part(settled, {"outcome": PASSED})
        for conditions in self.extremes[:2]:
            for engine in (
                FastspiceEngine(conditions=conditions, tolerance=TOLERANCE),
                NgspiceEngine(conditions=conditions, time_limit=3600),
            ):
                [row] = self.run(job, engine, seed=[_FRESH_SEED])
                print(f"{conditions}, {engine.name}: {row['outcome']}, line {row[CLOCK]:+.2%}")

    def addresses(self) -> None:
        """Every address on the equations, with the time base off either way."""
        yields, seeds = [], np.arange(300) + _FRESH_SEED
        for address in range(len(GAPS)):
            show_progress("addresses", address, len(GAPS))
            receiver = design_receiver(address, SLOT)
            failing = failing_on_equations(receiver_job(receiver), receiver.network, seeds)
            yields.append(1 - failing.mean(axis=1).max())
        lowest = ", ".join(f"{a}: {yields[a]:.1%}" for a in np.argsort(yields)[:8])
        print(f"mean {np.mean(yields):.1%}; {(np.array(yields) >= 0.99).sum()} reach 99%; {lowest}")

    def _wakes(self, network: Network, air: Stimulus, duration: float, error: float) -> Floats:
        stimulus, length = stretched(air, error), duration / (1 + error)
        return (1 + error) * NumbaEngine().run(
            network, stimulus, length, keep="outputs"
        ).output_spikes

    def _replayed(
        self, air: Stimulus, starts: Floats, length: float, conditions: Conditions
    ) -> int:
        """In how many of these stretches of spikes the transistors wake."""
        engine, woken = FastspiceEngine(conditions=conditions, tolerance=TOLERANCE), 0
        for start in starts:
            cut = {n: t[(t > start) & (t < start + length)] - start for n, t in air.spikes.items()}
            job = Job((Trial("air", Stimulus(cut), length, {"wake": np.empty(0)}),))
            woken += self.run(job, engine, supply=[conditions.supply])[0]["outcome"] != PASSED
        return woken

    def misses(self) -> None:
        receiver, count = self.receiver, self.options.packets
        starts = (
            0.6 + _SPACING * np.arange(count) + np.random.default_rng(1).uniform(0, SLOT, count)
        )
        duration, channel = starts[-1] + _SPACING, Channel(self.options.snr_db, 1.3e3)
        received = channel.receive(receiver.pulses, 8 / SLOT, duration, 1, starts)
        air, ends = Stimulus(receiver.encoder.encode(received).spikes), starts + receiver.duration
        for conditions in self.extremes:
            shift = self._shift_at(conditions)
            error = shift + np.sign(shift) * HANDICAP
            wakes = self._wakes(with_leak(self.network, 0.5), air, duration, error)
            doubtful = starts[
                wakes.searchsorted(ends - 10 * SLOT) == wakes.searchsorted(ends + SLOT)
            ]
            length = _LEAD + receiver.duration + SLOT
            missed = len(doubtful) - self._replayed(air, doubtful - _LEAD, length, conditions)
            print(f"{conditions}: {len(doubtful)} in doubt, missed {Proportion(missed, count)}")

    def false_wakes(self) -> None:
        receiver, duration = self.receiver, 3600 * self.options.hours
        noise = Channel(13).receive(receiver.pulses, 8 / SLOT, duration, 2, starts=())
        air = Stimulus(receiver.encoder.encode(noise).spikes)
        for conditions in (Conditions(), *self.extremes):
            error = self._shift_at(conditions)
            doubtful = self._wakes(with_leak(self.network, -1.5), air, duration, error)
            length = _LEAD + receiver.duration + 5 * SLOT
            woken = self._replayed(air, doubtful + 5 * SLOT - length, length, conditions)
            print(f"{conditions}: {len(doubtful)} in doubt, {woken} in {duration / 3600:g} h")

    def _shift_at(self, conditions: Conditions) -> float:
        rows = self.grid.rows("conditions")
        own = (row for row in rows if all(row[n] == getattr(conditions, n) for n in CONDITIONS))
        return float(next(own, {CLOCK: 0.0})[CLOCK])


def main() -> None:
    parts = "conditions", "chips", "misses", "false_wakes", "confirm", "beyond", "addresses"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--address", type=int, default=0)
    parser.add_argument("--chips", type=int, default=1000)
    parser.add_argument("--packets", type=int, default=5000)
    parser.add_argument("--snr-db", type=float, default=15.5, help="2 dB above the sensitivity")
    parser.add_argument("--hours", type=float, default=6)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    with open_executor(workers=options.workers) as executor:
        study = Study(options, executor)
        for part in options.only:
            print(f"{part}:", flush=True)
            getattr(study, part)()
