"""The address receiver on fastspice: its power, and its decisions beside the equations'."""

import argparse
from functools import partial

import numpy as np

from behavioral.conditions import Conditions
from behavioral.energy import estimate_energy
from behavioral.numba_engine import NumbaEngine
from behavioral.quantities import format_quantity
from behavioral.rates import Proportion
from behavioral.stimulus import Stimulus
from circuits.area import estimate_area
from circuits.fastspice import FastspiceEngine
from spikesmith.cli.progress import show_progress
from wur.channel import Channel
from wur.design import design_receiver
from wur.receiver import Receiver

SLOT, ADDRESS = 1e-3, 0
START = 0.1e-3
LISTENING_SECONDS = 8.0
POWER_CONDITIONS = (
    Conditions(),
    Conditions(temperature=70),
    Conditions("sf", 70, 0.99, capacitors="high"),
)
"""The last is the condition at which a chip draws most."""
SNRS_DB = (11.0, 12.0, 13.0, 14.0)
"""Around the sensitivity and mostly below it, so that some packets are missed."""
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


def noise_spikes(receiver: Receiver, seconds: float) -> Stimulus:
    air = Channel(13).receive(receiver.pulses, 8 / SLOT, seconds + 2, starts=())
    spikes = receiver.encoder.encode(air).between(2, 2 + seconds).spikes
    return Stimulus({name: times - 2 for name, times in spikes.items()})


def report_power(receiver: Receiver) -> None:
    network, watts = receiver.network, partial(format_quantity, unit="W")
    print(estimate_area(network))
    noise = noise_spikes(receiver, LISTENING_SECONDS)
    model, lasting = (
        estimate_energy(NumbaEngine(), network, noise_spikes(receiver, time), time).power
        for time in (LISTENING_SECONDS, 600.0)
    )
    print(f"equations: {watts(model)} on those spikes, {watts(lasting)} over 10 minutes")
    for conditions in POWER_CONDITIONS:
        engine = FastspiceEngine(conditions=conditions)
        idle, noisy = (
            (engine.run(network, spikes, LISTENING_SECONDS).energy or 0.0) / LISTENING_SECONDS
            for spikes in (None, noise)
        )
        packet = engine.run(network, receiver.stimulus(START), receiver.duration).energy or 0.0
        spent = format_quantity(packet - idle * receiver.duration, "J")
        print(
            f"fastspice at {conditions}: {watts(idle)} in silence, {watts(noisy)} over "
            f"{LISTENING_SECONDS:g} s of noise, {spent} more from a packet's start to its wake"
        )
    for name, power in (
        ("the microcontroller always on", MICROCONTROLLER_WATTS),
        ("woken once an hour", lasting + MICROCONTROLLER_WATTS * AWAKE_SECONDS / 3600),
    ):
        print(f"CR2032, {name}: {COIN_CELL_JOULES / power / 86400 / 365.25:.3g} years")


def report_agreement(receiver: Receiver, packets: int) -> None:
    engines = NumbaEngine(), FastspiceEngine()
    wakes = np.zeros((2, packets), int)
    for number in range(packets):
        show_progress("noisy packets", number, packets)
        run = receiver.network, *noisy_packet(receiver, number)
        wakes[:, number] = [len(engine.run(*run).output_spikes) for engine in engines]
    show_progress.clear()
    print(f"same decision: {Proportion(int((wakes[0] == wakes[1]).sum()), packets)}")
    for engine, counts in zip(engines, wakes, strict=True):
        print(f"missed on {engine.name}: {np.flatnonzero(counts == 0).tolist()}")


def main() -> None:
    parts = ("power", "agreement")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--packets", type=int, default=40)
    options = parser.parse_args()
    receiver = design_receiver(ADDRESS, SLOT)
    if "power" in options.only:
        report_power(receiver)
    if "agreement" in options.only:
        report_agreement(receiver, options.packets)
