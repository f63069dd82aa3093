"""Learned receivers under mismatch, and over the conditions.

A chip works if it wakes once on its word, and not on two words that differ in one symbol, on a lone
pulse or at rest. The made-up devices are those of `learning`, and the real ones need
SPIKESMITH_CAPTURES.
"""

import argparse
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

import spikesmith as ss
from behavioral.errors import InputError
from behavioral.executors import open_executor
from behavioral.numba_engine import NumbaEngine
from benchmarks.receiver_conditions import stretched
from benchmarks.recordings import random_recording
from circuits.variation.measure import measure
from circuits.variation.verdict import PASSED
from spikesmith.cli.progress import show_progress
from spikesmith.jobs import receiver_job
from wur.receiver import Receiver

TIME_ERRORS = 0.0, 0.035, -0.05
"""None, and the most that the conditions slow and speed a short timer."""
ON_TRANSISTORS = "door_a_1"


def real_receivers() -> Iterator[tuple[str, Receiver]]:
    if not (folder := os.environ.get("SPIKESMITH_CAPTURES")):
        return
    for entry in json.loads((Path(folder) / "manifest.json").read_text())["files"]:
        if entry.get("frames") and entry["file"].endswith((".cu8", ".sub")):
            with suppress(InputError):
                yield (
                    entry["file"],
                    ss.learn_receiver(ss.open_capture(Path(folder) / entry["file"])),
                )


def made_up_receivers(seeds: range) -> Iterator[tuple[str, Receiver]]:
    for seed in seeds:
        with suppress(InputError):
            yield f"seed {seed}", ss.learn_receiver(random_recording(seed).capture)


def yields(receiver: Receiver, chips: int) -> list[float]:
    """On the equations, for each of `TIME_ERRORS`."""
    job, shares = receiver_job(receiver), []
    for error in TIME_ERRORS:
        trials = tuple(
            replace(t, stimulus=stretched(t.stimulus, error), duration=1.2 * t.duration)
            for t in job.trials
            if t.name.endswith("word") or t.name.startswith("near")
        )
        rows = measure(
            replace(job, trials=trials), NumbaEngine(), receiver.network, np.arange(chips)
        )
        shares.append(float(np.mean([row["outcome"] == PASSED for row in rows])))
    return shares


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", type=int, default=40)
    parser.add_argument("--seed", type=int, default=300_000)
    parser.add_argument("--chips", type=int, default=500)
    parser.add_argument("--transistor-chips", type=int, default=100)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    real = dict(real_receivers())
    made_up = dict(made_up_receivers(range(options.seed, options.seed + options.devices)))
    for kind, receivers in (("real", real), ("made-up", made_up)):
        rows = []
        for name, receiver in receivers.items():
            nominal, *others = yields(receiver, options.chips)
            rows.append((nominal, min(others)))
            if min(rows[-1]) < 0.99:
                print(f"{name}: {nominal:.1%}, and {min(others):.1%} with its timers off")
        for label, shares in zip(("nominal", "timers off"), np.transpose(rows), strict=False):
            spread = f"mean {shares.mean():.2%}, lowest {shares.min():.1%}"
            print(f"{len(rows)} {kind}, {label}: {spread}, {(shares >= 0.99).sum()} reach 99%")
    for name, receiver in real.items():
        if name.startswith(ON_TRANSISTORS) and options.transistor_chips:
            with open_executor(workers=options.workers) as executor:
                study = ss.study_variation(
                    receiver,
                    temperatures=(0, 70),
                    supplies=(0.81, 0.99),
                    samples=options.transistor_chips,
                    trim=False,
                    replays=0,
                    executor=executor,
                    progress=show_progress,
                )
            print(f"{name} on fastspice: {study.outcomes('conditions')}")
            print(f"at {study.sampled_at}: {study.mismatch_yield}")
