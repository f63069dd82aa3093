"""Time and peak memory of every command: cold, warm, and as a call in a running Python.

Cold has an empty cache folder. The call repeats the command inside the warm process, so it pays
for neither start-up nor imports. Workers count in both CPU time and memory. A long job is not
repeated as a call.
"""

import argparse
import contextlib
import json
import os
import select
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from behavioral.calibration import default_calibration
from behavioral.ist import design_window
from behavioral.network import Axon, Network, Node
from behavioral.spikes_file import write_spikes
from behavioral.stimulus import Floats
from benchmarks.command_probe import peak_memory
from spikesmith.cli import main as spikesmith
from spikesmith.cli.output import note

_ROOT = Path(__file__).resolve().parents[1]
_CAPTURES = Path(os.environ.get("SPIKESMITH_CAPTURES", "")).resolve()
_SPIKE_RATE = 700.0
_MEMORY_SAMPLE_INTERVAL = 0.2
_HEADER = "Command", "Size", "Cold", "Warm", "Call", "Memory in MB, cold / warm"


class Job(NamedTuple):
    """`{n}` in the line is the size: `usual`, and then ten times that. 0 means no size."""

    name: str
    line: str
    usual: int = 0
    unit: str = ""
    long: bool = False


class Cost(NamedTuple):
    wall: float
    cpu: float
    memory: float


_FILTER = "filter.json --spikes spikes{n}.csv --duration {seconds}"
_MIXED = _FILTER.replace("filter", "buffered")
_TRANSMIT = "wur transmit rx.json --repeats {n} --snr-db 40"
_LISTEN = "wur detect radio.json air{n}_250k.cu8"
_VARIATION = "variation filter.json --only mismatch --engine numba"
_STUDY = "variation rx.json --only mismatch --replays 0 --no-cache"
# fmt: off
JOBS = [
    Job("--help", "--help"),
    Job("ist curve", "ist curve --c-m 2pF --g-l 130pS --tau-s 700us {ists}", 50, "ISTs"),
    Job("ist inverse", "ist inverse --ist 2.2ms --width 0.9ms"),
    Job("ist design", "ist design --low 0.8ms --high 1.4ms --out designed.json"),
    Job("run", f"run {_FILTER} --json", 100_000, "spikes"),
    Job("run --engine brian2", f"run {_FILTER} --engine brian2", 100, "spikes"),
    Job("run --engine fastspice", f"run {_FILTER} --engine fastspice", 100, "spikes"),
    Job("run --engine ngspice", f"run {_FILTER} --engine ngspice", 10, "spikes"),
    Job("run --engine cosim", f"run {_MIXED} --engine cosim --transistors axon", 100, "spikes"),
    Job("compare", f"compare {_FILTER}", 100, "spikes"),
    Job("export", f"export {_FILTER} --out deck.cir", 10_000, "spikes"),
    Job("energy", f"energy {_FILTER}", 10_000, "spikes"),
    Job("variation --engine numba", _VARIATION + " --samples {n}", 10_000, "chips"),
    Job("neuron", "neuron"),
    Job("wur design", "wur design --address 23 --slot 1.3ms --out designed.json"),
    Job("wur transmit", f"{_TRANSMIT} --out tx_250k.cu8", 20, "packets"),
    Job("wur learn", "wur learn air{n}_250k.cu8 --out learned.json", 20, "packets"),
    Job("wur detect", "wur detect rx.json air{n}_250k.cu8", 20, "packets"),
    Job("wur design --carrier", "wur design --address 9 --slot 1ms --carrier 868MHz --out r.json"),
    Job("wur detect --level-dbm", f"{_LISTEN} --level-dbm -65", 20, "packets"),
    Job("run --process gf180", f"run {_FILTER} --process gf180 --engine fastspice", 100, "spikes"),
    Job("layout", "layout line{n}.json --out drawn", 20, "delay cells"),
    Job("layout --check", "layout line{n}.json --out drawn --check", 20, "delay cells", True),
    Job("run --layout", f"run {_FILTER} --layout chip", 100, "spikes"),
    Job("xor grid", "xor grid --config xor{n}.json", 2000, "ms"),
    Job("evolve train", "evolve train --task xor --evaluations {n} --out e.json", 5000, "trials"),
    Job("evolve run", "evolve run evolved.json --bits {bits}", 3000, "bits"),
    Job("evolve score", "evolve score evolved.json --intervals {n}", 30_000, "intervals"),
    Job("evolve tables", "evolve tables --delay 0 --hidden 2 --repeats {n}", 2, "repeats"),
    Job("xor search", "xor search --generations {n} --out found.json", 6, "generations"),
    Job("xor score", "xor score xor.json --inputs {n}", 2000, "inputs"),
    Job("xor cells", "xor cells --chips {n} --out cells.json --plot cells.png", 20, "chips", True),
    Job("xor paper", "xor paper --duration {n}ms --out xor", 100, "ms", True),
    Job("wur evaluate", "wur evaluate rx.json --packets {n} --hours 0.5", 100, "packets", True),
    Job("wur evaluate radio", "wur evaluate radio.json --packets {n}", 500, "packets", True),
    Job("wur evaluate --chips", "wur evaluate radio.json --chips {n}", 1, "chips", True),
    Job("variation receiver", _STUDY + " --samples {n}", 2, "chips", True),
    Job("ist figures", "ist figures --out slif", long=True),
    Job("demo", "demo --out demo", long=True),
    Job("demo --capture", "demo --capture {captures}/door_a_1_433.92M_250k.cu8", long=True),
    Job("variation", "variation filter.json --out study", long=True),
    Job("calibrate --cell", "calibrate --cell {cell} --out own.json", long=True),
    Job("calibrate", "calibrate --corner ss --out ss.json", long=True),
]
# fmt: on
_SHARED_INPUTS = {
    "filter.json": "ist design --low 0.9ms --high 1.6ms --out filter.json",
    "rx.json": "wur design --address 23 --slot 1ms --out rx.json",
    "radio.json": "wur design --address 23 --slot 1ms --carrier 433.92MHz --out radio.json",
    "chip": "layout filter.json --out chip --check",
    "air{n}_250k.cu8": _TRANSMIT + " --out air{n}_250k.cu8",
    "evolved.json": "evolve train --task identity --delay 3 --seed 5 --out evolved.json",
    "xor.json": "xor search --generations 2 --out xor.json",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these rows, such as demo or 'xor *'")
    parser.add_argument("--all", action="store_true", help="also the long jobs")
    parser.add_argument("--keep", type=Path, help="work in this folder, and leave the outputs")
    options = parser.parse_args()
    if unknown := [name for name in options.names if not _jobs_like(name)]:
        parser.error(f"no row is named {unknown[0]!r}: {', '.join(job.name for job in JOBS)}")
    named = [job for name in options.names for job in _jobs_like(name)]
    print("Seconds of CPU time\n")
    print(_row(_HEADER), _row(["---"] * len(_HEADER)), sep="\n")
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        with contextlib.chdir(folder):
            for job in named or [job for job in JOBS if options.all or not job.long]:
                if "{captures}" in job.line and "SPIKESMITH_CAPTURES" not in os.environ:
                    note(f"{job.name} is left out: it needs SPIKESMITH_CAPTURES")
                    continue
                for size in (job.usual, 10 * job.usual) if job.usual else (0,):
                    amount = f"{size:,} {job.unit}" if size else ""
                    print(_row([f"`{job.name}`", amount, *_measure(job, size)]), flush=True)


def _jobs_like(pattern: str) -> list[Job]:
    return [job for job in JOBS if fnmatchcase(job.name, pattern)]


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _measure(job: Job, size: int) -> list[str]:
    arguments = _prepare(job.line, size)
    with tempfile.TemporaryDirectory() as cache:
        (cold,) = _probe(arguments, cache, 1)
        note(f"{job.name}: {cold.wall:.1f} s of wall time, cold")
        if job.long:
            (warm,) = _probe(arguments, cache, 1)
            return [f"{cold.cpu:.1f}", f"{warm.cpu:.1f}", "", f"{cold.memory / 1e6:.0f}"]
        warm, again = _probe(arguments, cache, 2)
    times = [f"{seconds:.2f}" for seconds in (cold.cpu, warm.cpu, again.cpu - warm.cpu)]
    return [*times, f"{cold.memory / 1e6:.0f} / {warm.memory / 1e6:.0f}"]


def _prepare(line: str, size: int) -> list[str]:
    """The line's arguments, with the files that it reads in the working folder."""
    random = np.random.default_rng(size)
    if "spikes{n}.csv" in line:
        write_spikes(f"spikes{size}.csv", {"in": random.uniform(0, size / _SPIKE_RATE, size)})
    if "buffered.json" in line:
        _buffered_filter().save("buffered.json")
    if "line{n}.json" in line:
        _delay_line(random.uniform(0.3e-3, 3e-3, size)).save(f"line{size}.json")
    if "xor{n}.json" in line:
        Path(f"xor{size}.json").write_text(json.dumps({"T": size, "grid": 51, "tau_syn": 1.7}))
    for name, maker in _SHARED_INPUTS.items():
        if name in line.partition(" --out")[0].split() and not Path(name.format(n=size)).exists():
            with contextlib.redirect_stdout(sys.stderr):
                spikesmith(_prepare(maker, size))
    some = size if "{ists}" in line or "{bits}" in line else 0
    return shlex.split(
        line.format(
            n=size,
            seconds=size / _SPIKE_RATE,
            ists=" ".join(f"--ist {ist}" for ist in random.uniform(1e-4, 2e-2, some)),
            bits="".join(random.choice(["0", "1"], some)),
            captures=shlex.quote(str(_CAPTURES)),
            cell=shlex.quote(str(_ROOT / "examples" / "own_cells" / "dpi.toml")),
        )
    )


def _buffered_filter() -> Network:
    """Wires join all the cells of a filter, so co-simulation needs one more to cut at."""
    window = design_window(0.9e-3, 1.6e-3)
    nodes = [*window.nodes, Node("axon", "buffer")]
    axons = [*window.axons, Axon(window.outputs[0], "axon", "start")]
    return Network(nodes, axons, window.wires, outputs=["axon"])


def _delay_line(times: Floats) -> Network:
    knobs = default_calibration().timing_knobs
    nodes = [Node(f"d{k}", "delay", values=knobs("delay", time)) for k, time in enumerate(times)]
    names = ["in", *(node.name for node in nodes)]
    return Network(nodes, [Axon(a, b, "start") for a, b in pairwise(names)], outputs=names[-1:])


def _probe(arguments: list[str], cache: str, repeats: int) -> list[Cost]:
    """The cost so far after each of `repeats` runs in one new process."""
    start, memory = time.time(), 0
    script = Path(__file__).with_name("command_probe.py")
    with (
        tempfile.TemporaryFile("w+") as messages,
        subprocess.Popen(
            [sys.executable, "-P", script, str(repeats), *arguments],
            env=os.environ | {"SPIKESMITH_CACHE": cache, "NUMBA_CACHE_DIR": cache},
            stdout=subprocess.PIPE,
            stderr=messages,
        ) as probe,
    ):
        assert probe.stdout
        # Some workers are gone by the time that the command returns.
        while not select.select([probe.stdout], [], [], _MEMORY_SAMPLE_INTERVAL)[0]:
            memory = max(memory, peak_memory(probe.pid))
        costs = [Cost(**json.loads(line)) for line in probe.communicate()[0].splitlines()]
        if probe.returncode:
            messages.seek(0)
            sys.exit(f"spikesmith {' '.join(arguments[:8])} failed:\n{messages.read()}")
    return [Cost(cost.wall - start, cost.cpu, max(cost.memory, memory)) for cost in costs]
