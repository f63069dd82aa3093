"""`wur detect` on a large capture of dense real traffic, beside rtl_433 with one decoder.

The capture is the 433 MHz recordings in SPIKESMITH_CAPTURES, repeated. Both are whole processes.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from spikesmith.cli.output import text_table
from spikesmith.cli.progress import show_progress
from wur.captures import open_capture
from wur.design import design_receiver
from wur.learn import learn_receiver

# A recording to learn from, and rtl_433's decoder for the same device.
DEVICES = {"rubicson_1": 2, "socket_a_1": 48}
HEADER = (
    "receiver",
    "wakes a copy",
    "MB",
    "wall",
    "CPU",
    "rtl_433 wall",
    "rtl_433 CPU",
    "wall ratio",
    "CPU ratio",
)


class Timing(NamedTuple):
    wall: float
    cpu: float
    megabytes: float
    output: str


def timed(command: Sequence[object]) -> Timing:
    # A fresh interpreter starts it, because a child's peak memory counts from its parent's.
    launcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stderr=-3); "
        "u = resource.getrusage(-1); print(u.ru_utime + u.ru_stime, u.ru_maxrss, file=sys.stderr)"
    )
    begun = time.perf_counter()
    arguments = [sys.executable, "-c", launcher, *map(str, command)]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    cpu, peak = map(float, done.stderr.split())
    scale = 1e6 if sys.platform == "darwin" else 1e3
    return Timing(time.perf_counter() - begun, cpu, peak / scale, done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=2.0)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    recordings = sorted(Path(os.environ.get("SPIKESMITH_CAPTURES", "")).glob("*433.92M_250k.cu8"))
    if not recordings or not shutil.which("rtl_433"):
        print("skipped: this needs rtl_433, and SPIKESMITH_CAPTURES set to the recordings")
        return
    with tempfile.TemporaryDirectory() as scratch:
        capture = Path(scratch) / "dense_433.92M_250k.cu8"
        traffic = b"".join(path.read_bytes() for path in recordings)
        copies = max(1, round(options.gigabytes * 1e9 / len(traffic)))
        with capture.open("wb") as file:
            for _ in range(copies):
                file.write(traffic)
        jobs = [("address 0, 1 ms", design_receiver(0, 1e-3), DEVICES["rubicson_1"])]
        for name, decoder in DEVICES.items():
            teacher = next(path for path in recordings if path.name.startswith(name))
            jobs.append((name, learn_receiver(open_capture(teacher)), decoder))
        rows = []
        for done, (name, receiver, decoder) in enumerate(jobs):
            show_progress("timing", done, len(jobs))
            receiver.save(network := Path(scratch) / "receiver.json")
            detect = [sys.executable, "-m", "spikesmith", "wur", "detect", network]
            timed([*detect, recordings[0]])
            peer = ["rtl_433", "-c", 0, "-R", decoder, "-F", "json", "-r", capture]
            ours, theirs = (
                min(timed(command) for _ in range(options.repeats))
                for command in ([*detect, capture, "--json"], peer)
            )
            wakes = len(json.loads(ours.output)["wakes_s"]) / copies
            seconds = (f"{t:.2f}" for t in (ours.wall, ours.cpu, theirs.wall, theirs.cpu))
            ratios = (f"{theirs.wall / ours.wall:.2f}", f"{theirs.cpu / ours.cpu:.2f}")
            rows.append((name, f"{wakes:.3g}", f"{ours.megabytes:.0f}", *seconds, *ratios))
    show_progress.clear()
    print(f"{copies * len(traffic) / 1e9:.2f} GB, {copies} copies; times in seconds")
    print(text_table(HEADER, rows))
