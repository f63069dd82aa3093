"""Time and peak memory of every command: cold, warm, and as a call in a running Python.

Cold has an empty cache folder. The call repeats the command inside the warm process, so it pays
for neither start-up nor imports. Workers count in both CPU time and memory.
"""

import argparse
import contextlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from behavioral.spikes_file import write_spikes
from spikesmith.cli import main as spikesmith
from spikesmith.cli.output import note, text_table

_ROOT = Path(__file__).resolve().parents[1]
_SPIKE_RATE = 700.0


class Job(NamedTuple):
    """`{n}` in the line is the size: `usual`, and then ten times that. 0 means no size."""

    name: str
    line: str
    usual: int = 0
    unit: str = ""
    slow: bool = False


_FILTER = "filter.json --spikes spikes{n}.csv --duration {seconds}"
_TRANSMIT = "wur transmit rx.json --repeats {n} --snr-db 40"
# fmt: off
JOBS = [
    Job("--help", "--help"),
    Job("ist curve", "ist curve --c-m 2pF --g-l 130pS --tau-s 700us {ists}", 50, "ISTs"),
    Job("ist inverse", "ist inverse --ist 2.2ms --width 0.9ms"),
    Job("ist design", "ist design --low 0.8ms --high 1.4ms --out designed.json"),
    Job("run", f"run {_FILTER} --json", 100_000, "spikes"),
    Job("run, brian2", f"run {_FILTER} --engine brian2", 100, "spikes"),
    Job("run, ngspice", f"run {_FILTER} --engine ngspice", 10, "spikes"),
    Job("run, cosim", f"run {_FILTER} --engine cosim --transistors early", 10, "spikes"),
    Job("export", f"export {_FILTER} --out deck.cir", 10_000, "spikes"),
    Job("energy", f"energy {_FILTER}", 10_000, "spikes"),
    Job("variation", "variation filter.json --only mismatch --samples {n}", 10_000, "chips"),
    Job("neuron", "neuron"),
    Job("wur design", "wur design --address 23 --slot 1.3ms --out designed.json"),
    Job("wur transmit", f"{_TRANSMIT} --out tx_250k.cu8", 20, "packets"),
    Job("wur learn", "wur learn air{n}_250k.cu8 --out learned.json", 20, "packets"),
    Job("wur detect", "wur detect rx.json air{n}_250k.cu8", 20, "packets"),
    Job("xor grid", "xor grid --config xor{n}.json", 2000, "ms"),
    Job("evolve train", "evolve train --task xor --evaluations {n} --out e.json", 5000, "trials"),
    Job("evolve run", "evolve run evolved.json --bits {bits}", 3000, "bits"),
    Job("evolve score", "evolve score evolved.json --intervals {n}", 30_000, "intervals"),
    Job("evolve tables", "evolve tables --delay 0 --hidden 2 --repeats {n}", 2, "repeats", True),
    Job("variation, corners", "variation filter.json --only conditions", slow=True),
    Job("wur evaluate", "wur evaluate rx.json --packets {n} --hours 0.5", 100, "packets", True),
    Job("ist figures", "ist figures --out slif", slow=True),
    Job("demo", "demo --out demo", slow=True),
    Job("calibrate --cell", "calibrate --cell {cell} --out own.json", slow=True),
    Job("calibrate", "calibrate --corner ss --out ss.json", slow=True),
    Job("xor search", "xor search --generations {n} --out xor.json", 2, "generations", True),
    Job("xor score", "xor score xor.json --inputs {n}", 2000, "inputs", True),
    Job("xor cells", "xor cells --chips {n} --out cells.json", 20, "chips", True),
    Job("xor paper", "xor paper --duration {n}ms --out xor", 100, "ms", True),
]
# fmt: on
_SHARED_INPUTS = {
    "filter.json": "ist design --low 0.9ms --high 1.6ms --out filter.json",
    "rx.json": "wur design --address 23 --slot 1ms --out rx.json",
    "air{n}_250k.cu8": _TRANSMIT + " --out air{n}_250k.cu8",
    "evolved.json": "evolve train --task identity --delay 3 --seed 5 --out evolved.json",
    "xor.json": "xor search --generations 2 --out xor.json",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only the jobs whose names start like this")
    parser.add_argument("--all", action="store_true", help="also the slow jobs: half an hour")
    options = parser.parse_args()
    jobs = [
        job
        for job in JOBS
        if (
            job.name.startswith(tuple(options.names))
            if options.names
            else options.all or not job.slow
        )
    ]
    rows = []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for job in jobs:
            for size in (job.usual, 10 * job.usual) if job.usual else (0,):
                rows.append(
                    [job.name, f"{size:,} {job.unit}" if size else "", *_measure(job, size)]
                )
                note("  ".join(rows[-1]))
    print("Seconds of CPU time (wall time in brackets)")
    print(text_table(("command", "size", "cold", "warm", "call", "MB cold", "MB warm"), rows))


def _measure(job: Job, size: int) -> list[str]:
    arguments = _prepare(job.line, size)
    with tempfile.TemporaryDirectory() as cache:
        (cold,), (warm, again) = (_probe(arguments, cache, repeats) for repeats in (1, 2))
    call = {key: again[key] - warm[key] for key in warm}
    times = [f"{cost['cpu']:.2f} ({cost['wall']:.2f})" for cost in (cold, warm, call)]
    return [*times, *(f"{cost['memory'] / 1e6:.0f}" for cost in (cold, warm))]


def _prepare(line: str, size: int) -> list[str]:
    """The line's arguments, with the files that it reads in the working folder."""
    random = np.random.default_rng(size)
    if "spikes{n}.csv" in line:
        write_spikes(f"spikes{size}.csv", {"in": random.uniform(0, size / _SPIKE_RATE, size)})
    if "xor{n}.json" in line:
        Path(f"xor{size}.json").write_text(json.dumps({"T": size, "grid": 51, "tau_syn": 1.7}))
    for name, maker in _SHARED_INPUTS.items():
        if name in line.partition(" --out")[0] and not Path(name.format(n=size)).exists():
            with contextlib.redirect_stdout(sys.stderr):
                spikesmith(_prepare(maker, size))
    some = size if "{ists}" in line or "{bits}" in line else 0
    return shlex.split(
        line.format(
            n=size,
            seconds=size / _SPIKE_RATE,
            ists=" ".join(f"--ist {ist}" for ist in random.uniform(1e-4, 2e-2, some)),
            bits="".join(random.choice(["0", "1"], some)),
            cell=shlex.quote(str(_ROOT / "examples" / "own_neuron" / "schmitt.toml")),
        )
    )


def _probe(arguments: list[str], cache: str, repeats: int) -> list[dict[str, float]]:
    start = time.time()
    done = subprocess.run(
        [
            sys.executable,
            "-P",
            Path(__file__).with_name("command_probe.py"),
            str(repeats),
            *arguments,
        ],
        env=os.environ | {"SPIKESMITH_CACHE": cache, "NUMBA_CACHE_DIR": cache},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(f"spikesmith {' '.join(arguments[:8])} failed:\n{done.stderr}")
    costs = [json.loads(line) for line in done.stdout.splitlines()]
    return [cost | {"wall": cost["wall"] - start} for cost in costs]
