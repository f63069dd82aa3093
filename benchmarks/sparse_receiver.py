"""A receiver in sparse traffic on numba, Brian2 standalone and ngspice: one thread, CPU time.

Brian2 gets the largest step at which it still gives every wake, however late; equal accuracy would
need a far smaller one. Its time is the loop alone, and numba's the whole call, set-up included.
"""

import argparse
import math
import time
from dataclasses import replace
from typing import Any

import numpy as np
import psutil

from behavioral.brian2_engine import Brian2Engine
from behavioral.network import Network
from behavioral.numba_engine import NumbaEngine
from behavioral.stimulus import Floats, Stimulus
from benchmarks.standalone import time_call, time_standalone
from circuits.ngspice_engine import NgspiceEngine
from spikesmith.cli.output import note, text_table
from spikesmith.cli.progress import show_progress
from wur.design import design_receiver
from wur.receiver import Receiver

SLOT = 1e-3
STRAY_RATE = 15.0
HEADER = "peer", "simulated s", "peer s", "numba s", "ratio", "compile s", "wakes", "worst us"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--duration", type=int, default=60, help="seconds, against Brian2; 0 to skip"
    )
    parser.add_argument("--spice-duration", type=float, default=0.25, help="seconds; 0 to skip")
    options = parser.parse_args()
    receiver = design_receiver(0, SLOT)
    rows = [_against_brian2(receiver, options.duration)] if options.duration else []
    if options.spice_duration:
        rows.append(_against_ngspice(receiver, options.spice_duration))
    print(f"{len(receiver.network.nodes)} cells; a packet and {STRAY_RATE:g} stray spikes a second")
    print(text_table(HEADER, rows))


def traffic(receiver: Receiver, seconds: int) -> Stimulus:
    """One packet each second, and stray spikes between the packets."""
    random = np.random.default_rng(0)
    starts = np.arange(seconds) + random.uniform(0.01, 0.02, seconds)
    packets = (starts[:, None] + receiver.pulses[:, 0]).ravel()
    strays = random.uniform(0, seconds, round(STRAY_RATE * seconds))
    strays = strays[(strays % 1 > receiver.duration + 0.03) & (strays % 1 < 0.97)]
    # The encoder gives at most one spike a slot.
    return Stimulus({"rise": np.append(packets, np.unique(np.round(strays / SLOT)) * SLOT)})


def _wakes(network: Network, stimulus: Stimulus, seconds: float) -> Floats:
    return NumbaEngine(threads=1).run(network, stimulus, seconds, keep="outputs").output_spikes


def _worst(found: Floats, exact: Floats) -> float:
    return float(abs(found - exact).max(initial=0)) if len(found) == len(exact) else np.inf


def _row(
    peer: str, seconds: float, peer_seconds: float, ours: Any, compiled: str, found: Floats
) -> Any:
    return (
        *(peer, seconds, f"{peer_seconds:.2f}", f"{ours.seconds:.4f}"),
        *(f"{peer_seconds / ours.seconds:,.0f}x", compiled, f"{len(found)}/{len(ours.counts)}"),
        f"{_worst(found, ours.counts) * 1e6:.1f}",
    )


def _against_brian2(receiver: Receiver, seconds: int) -> Any:
    from behavioral.brian2_engine.library import brian2

    network, stimulus = receiver.network, traffic(receiver, seconds)
    ours = time_call(lambda: _wakes(network, stimulus, seconds), 5)
    note("choosing Brian2's step")
    for dt in (200e-6, 100e-6, 50e-6, 25e-6, 20e-6, 10e-6, 5e-6, 2e-6):
        # Our grid kernel takes the same steps as Brian2, and is quicker to ask.
        on_grid = _wakes(replace(network, dt=dt), stimulus, seconds)
        if len(on_grid) == len(ours.counts):
            break

    def build() -> tuple[Any, Any]:
        objects = Brian2Engine().objects(network, stimulus, dt)
        counter = brian2.NeuronGroup(1, "fired : integer", clock=objects.clock)
        link = brian2.Synapses(objects["wake"], counter, on_pre="fired += 1", clock=objects.clock)
        link.connect()
        objects.network.add(counter, link)
        return objects.network, counter

    note("timing Brian2 standalone")
    peer = time_standalone(build, seconds, 2)
    if peer.counts[0] != len(on_grid):
        raise RuntimeError(f"Brian2 woke {peer.counts[0]} times, our grid {len(on_grid)}")
    compiled = f"{peer.compile_seconds:.1f} / {ours.compile_seconds:.1f}"
    return _row(f"Brian2, dt {dt * 1e6:g} us", seconds, peer.seconds, ours, compiled, on_grid)


def _against_ngspice(receiver: Receiver, seconds: float) -> Any:
    network, stimulus, engine = (
        receiver.network,
        traffic(receiver, math.ceil(seconds)),
        NgspiceEngine(),
    )
    ours = time_call(lambda: _wakes(network, stimulus, seconds), 5)
    engine.run(network, None, 1e-5)  # Starts the worker, which is not the simulation's cost.
    before = _family_seconds()
    found = engine.run(network, stimulus, seconds, keep="outputs", progress=show_progress)
    return _row("ngspice", seconds, _family_seconds() - before, ours, "", found.output_spikes)


def _family_seconds() -> float:
    workers = psutil.Process().children(recursive=True)
    return time.process_time() + sum(sum(worker.cpu_times()[:2]) for worker in workers)
