"""The address receiver on transistors: power, corners, mismatch, and decisions on noisy packets.

The figures come from fastspice, and `confirm` repeats a few runs in ngspice, which needs over a
minute for a packet. Each run is cached, so an interrupted study resumes.
"""

import argparse
import hashlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from behavioral.batch import Batch
from behavioral.calibration import default_calibration
from behavioral.conditions import Conditions
from behavioral.energy import estimate_energy
from behavioral.executors import open_executor
from behavioral.network import Axon, Network
from behavioral.numba_engine import NumbaEngine
from behavioral.quantities import format_quantity
from behavioral.rates import Proportion
from behavioral.stimulus import Stimulus
from behavioral.sweep import sweep
from circuits.fastspice import FastspiceEngine
from circuits.ngspice_engine import NgspiceEngine
from spikesmith.cli.output import text_table
from spikesmith.cli.progress import show_progress
from wur.addresses import GAPS, address_pulses
from wur.channel import Channel
from wur.design import design_receiver
from wur.receiver import Receiver

SLOT, ADDRESS = 1e-3, 0
START = 0.1e-3
LISTENING_SECONDS = 8.0
SNRS_DB = (11.0, 12.0, 13.0, 14.0)
"""Around the sensitivity of 13.2 dB, and mostly below it, so that some packets are missed."""
MICROCONTROLLER_WATTS, AWAKE_SECONDS = 200e-6, 0.1
COIN_CELL_JOULES = 0.225 * 3600 * 3.0


def noisy_packet(receiver: Receiver, number: int) -> tuple[Stimulus, float]:
    """The spikes of one packet, from as early as a noise spike can still count against it."""
    start = 1.0 + np.random.default_rng(number).uniform(0, SLOT)
    channel = Channel(SNRS_DB[number % len(SNRS_DB)], carrier_offset=1.3e3)
    air = channel.receive(receiver.pulses + start, 8 / SLOT, 1.2, seed=number)
    first, last = start - 14 * SLOT, start + receiver.duration
    spikes = receiver.encoder.encode(air).between(first, last).spikes
    return Stimulus({name: times - first for name, times in spikes.items()}), last - first


def decide_on_both(receiver: Receiver, number: int) -> dict[str, float]:
    stimulus, duration = noisy_packet(receiver, number)
    return {
        engine.name: len(engine.run(receiver.network, stimulus, duration).output_spikes)
        for engine in (NumbaEngine(), FastspiceEngine())
    }


def confirm(receiver: Receiver, number: int) -> dict[str, float]:
    """One noisy packet on one mismatched chip, in both transistor engines."""
    stimulus, duration = noisy_packet(receiver, number)
    figures = {}
    for engine in (FastspiceEngine(), NgspiceEngine()):
        run = engine.run(receiver.network, stimulus, duration, mismatch_seed=number)
        assert run.energy is not None
        figures[f"{engine.name}_wake"] = float(np.append(run.output_spikes, np.nan)[0])
        figures[f"{engine.name}_energy"] = run.energy
    return figures


def clean(receiver: Receiver, corner: str, sent: int, seed: int | None = None) -> dict[str, float]:
    """One strong packet, on a chip whose reference current is trimmed for its corner."""
    trim = trim_for(receiver, corner)
    stimulus = receiver.stimulus(START, address_pulses(sent, SLOT))
    duration = (sum(GAPS[sent]) + 3) * SLOT
    engine = FastspiceEngine(conditions=Conditions(corner=corner, trim=trim))
    run = engine.run(receiver.network, stimulus, duration, mismatch_seed=seed)
    assert run.energy is not None
    return {"wakes": len(run.output_spikes), "trim": trim, "energy": run.energy, "time": duration}


def trim_for(receiver: Receiver, corner: str) -> float:
    """The factor on the reference current that gives one delay cell its nominal time."""
    node = receiver.network.node("line1_2")
    lone = Network([node], [Axon("in", node.name, "start")], outputs=[node.name])
    nominal, delay = (
        FastspiceEngine(conditions=Conditions(corner=name))
        .run(lone, Stimulus({"in": [START]}), 8 * SLOT)
        .output_spikes[0]
        - START
        for name in ("tt", corner)
    )
    return round(float(delay / nominal), 3)


def works_once_trimmed(receiver: Receiver, seed: int) -> bool:
    """Whether a chip works once its reference current gives the whole line its nominal delay."""
    network, duration = receiver.network, 200 * SLOT
    line_end = receiver.description.stages[0][0]
    nominal, delay = (
        NumbaEngine()
        .run(network, Stimulus({"rise": [0.0]}), duration, keep="all", mismatch_seed=chip)
        .spikes[line_end][0]
        for chip in (None, seed)
    )
    engine = NumbaEngine(conditions=Conditions(trim=round(float(delay / nominal), 3)))
    packets = (receiver.pulses, address_pulses(nearest_address(receiver), SLOT))
    runs = (
        engine.run(network, receiver.stimulus(START, pulses), duration, mismatch_seed=seed)
        for pulses in packets
    )
    return [len(run.output_spikes) for run in runs] == [1, 0]


def listen(receiver: Receiver, seconds: float) -> dict[str, float]:
    """The supply's energy with no spikes, and with the spikes that noise alone makes."""
    stimulus = noise_spikes(receiver, seconds)
    idle, busy = (FastspiceEngine().run(receiver.network, s, seconds) for s in (None, stimulus))
    assert idle.energy is not None and busy.energy is not None
    return {"idle": idle.energy / seconds, "noisy": busy.energy / seconds}


def noise_spikes(receiver: Receiver, seconds: float) -> Stimulus:
    air = Channel(13).receive(receiver.pulses, 8 / SLOT, seconds + 2, starts=())
    spikes = receiver.encoder.encode(air).between(2, 2 + seconds).spikes
    return Stimulus({name: times - 2 for name, times in spikes.items()})


def nearest_address(receiver: Receiver) -> int:
    """The other address that opens the most taps at once."""

    def overlap(address: int) -> int:
        shifts = np.subtract.outer(receiver.pulses[:, 0], address_pulses(address, SLOT)[:, 0])
        apart = np.subtract.outer(shifts.ravel(), shifts.ravel()) / SLOT
        return int(((apart > -0.5) & (apart < 1.5)).sum(axis=0).max())

    return max((address for address in range(len(GAPS)) if address != ADDRESS), key=overlap)


Study = Callable[..., Mapping[str, Any]]


def report_power(receiver: Receiver, study: Study) -> None:
    circuit = FastspiceEngine().circuit(receiver.network)
    print(f"{circuit.transistor_count} MOSFETs, {format_quantity(circuit.total_capacitance, 'F')}")
    measured = study(listen, seconds=[LISTENING_SECONDS])
    idle, noisy = measured["idle"].item(), measured["noisy"].item()
    model, lasting = (
        estimate_energy(NumbaEngine(), receiver.network, noise_spikes(receiver, time), time)
        for time in (LISTENING_SECONDS, 600.0)
    )
    watts = partial(format_quantity, unit="W")
    print(
        f"fastspice: {watts(idle)} in silence, {watts(noisy)} over {LISTENING_SECONDS:g} s of noise"
    )
    print(f"model: {watts(model.power)} on those spikes, {watts(lasting.power)} over 10 minutes")
    packet = study(clean, corner=["tt"], sent=[ADDRESS])
    spent = packet["energy"].item() - idle * packet["time"].item()
    print(f"fastspice: {format_quantity(spent, 'J')} above idle from a packet's start to its wake")
    for name, power in (
        ("the microcontroller always on", MICROCONTROLLER_WATTS),
        ("woken once an hour", lasting.power + MICROCONTROLLER_WATTS * AWAKE_SECONDS / 3600),
    ):
        print(f"CR2032, {name}: {COIN_CELL_JOULES / power / 86400 / 365.25:.3g} years")


def report_corners(receiver: Receiver, study: Study) -> None:
    other = nearest_address(receiver)
    corners = tuple(Conditions().process.corners)
    result = study(clean, corner=corners, sent=[ADDRESS, other])
    rows = zip(corners, result["trim"][:, 0], *result["wakes"].T.astype(int), strict=True)
    print(text_table(("corner", "trim", "wakes, own address", f"wakes, address {other}"), rows))


def report_mismatch(receiver: Receiver, study: Study, samples: int, chips: int) -> None:
    def wakes(address: int, sent: int, seeds: np.ndarray) -> np.ndarray:
        design = design_receiver(address, SLOT)
        stimulus = design.stimulus(START, address_pulses(sent, SLOT))
        runs = NumbaEngine().run_batch(
            design.network, stimulus, 200 * SLOT, Batch(mismatch_seeds=seeds), keep="counts"
        )
        return np.asarray(runs.counts[:, design.network.node_index["wake"]])

    seeds = np.arange(samples)
    own = wakes(ADDRESS, ADDRESS, seeds)
    good = (own == 1) & (wakes(ADDRESS, nearest_address(receiver), seeds) == 0)
    print(
        f"model, untrimmed, own address once and nearest never: {Proportion(good.sum(), samples)}"
    )
    some = seeds[: max(1, samples // 10)]
    trimmed = [works_once_trimmed(receiver, int(seed)) for seed in some]
    print(f"model, with one trim a chip: {Proportion(sum(trimmed), len(trimmed))}")
    worst = min(int((wakes(a, a, some) == 1).sum()) for a in range(len(GAPS)))
    print(f"model, the worst of the 64 on its own address: {Proportion(worst, len(some))}")
    if chips:
        measured = study(clean, corner=["tt"], sent=[ADDRESS], seed=range(chips))["wakes"].ravel()
        print(f"fastspice wakes once: {Proportion(int((measured == 1).sum()), chips)}")
        print(f"as the model does: {Proportion(int((measured == own[:chips]).sum()), chips)}")


def report_agreement(receiver: Receiver, study: Study, packets: int) -> None:
    result = study(decide_on_both, number=range(packets))
    model, transistors = result["numba"], result["fastspice"]
    print(f"same decision: {Proportion(int((model == transistors).sum()), packets)}")
    print(f"missed by the model: {np.flatnonzero(model == 0).tolist()}")
    print(f"missed by fastspice: {np.flatnonzero(transistors == 0).tolist()}")


def report_confirmation(study: Study, packets: int) -> None:
    result = study(confirm, number=range(2, 2 + packets))
    names = [f"{e}_{figure}" for figure in ("wake", "energy") for e in ("fastspice", "ngspice")]
    rows = zip(*([f"{value:.5g}" for value in result[name]] for name in names), strict=True)
    print(text_table(names, rows))


def main() -> None:
    parts = ("power", "corners", "mismatch", "agreement", "confirm")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--packets", type=int, default=100)
    parser.add_argument("--samples", type=int, default=10_000, help="mismatch, on the model")
    parser.add_argument("--chips", type=int, default=60, help="mismatch, in fastspice")
    parser.add_argument("--confirmed", type=int, default=2, help="packets, in ngspice")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    receiver = design_receiver(ADDRESS, SLOT)
    netlists = [cell.netlist_hash for cell in default_calibration().cells.values()]
    made_from = hashlib.sha256(f"{receiver.network.to_dict()}{netlists}".encode()).hexdigest()

    with open_executor(workers=options.workers) as executor:

        def study(function: Callable[..., dict[str, float]], **axes: Any) -> Any:
            name = function.__name__
            result = sweep(
                partial(function, receiver),
                axes,
                executor=executor,
                cache=True,
                key=f"{name} {made_from}",
                progress=show_progress,
                label=name,
            )
            if result.failures:
                raise SystemExit(f"{name} failed: {result.failures}")
            return result

        if "power" in options.only:
            report_power(receiver, study)
        if "corners" in options.only:
            report_corners(receiver, study)
        if "mismatch" in options.only:
            report_mismatch(receiver, study, options.samples, options.chips)
        if "agreement" in options.only:
            report_agreement(receiver, study, options.packets)
        if "confirm" in options.only:
            report_confirmation(study, options.confirmed)
