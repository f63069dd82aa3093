"""The receiver's sensitivity beside its rivals and under clock error, and its isolation."""

import argparse

import numpy as np

from behavioral.numba_engine import NumbaEngine
from behavioral.plotting import save_figure
from behavioral.rates import Proportion
from behavioral.stimulus import Stimulus
from spikesmith.cli.output import text_table
from spikesmith.cli.progress import show_progress
from wur.addresses import GAPS, address_pulses
from wur.channel import Channel
from wur.design import design_receiver
from wur.evaluation.measure import evaluate

SLOT, ADDRESS = 1e-3, 63
"""One of the longest addresses, which suffer most from clock error."""
NEAR_LIMIT_DB = np.arange(12.0, 17, 0.5).tolist()
SPACING = 200 * SLOT
ISOLATION_DB = (8, 10, 12, 13, 15, 17, 20, 30, 60)


def other_addresses(snr_db: float, rounds: int, slot: float = SLOT) -> Proportion:
    """How often a packet wakes another address's receiver, with clocks spread over ±2%."""
    count = len(GAPS)
    random = np.random.default_rng(round(snr_db))
    spacing = SPACING * slot / SLOT
    packets = [
        address_pulses(index % count, slot) * random.uniform(0.98, 1.02)
        + spacing * (index + 5)
        + random.uniform(0, slot)
        for index in range(count * rounds)
    ]
    channel = Channel(snr_db, carrier_offset=1.3 / slot)
    air = channel.receive(np.vstack(packets), 8 / slot, spacing * (len(packets) + 5), round(snr_db))
    spikes = Stimulus(design_receiver(0, slot).encoder.encode(air).spikes)
    wrong = 0
    for address in range(count):
        network = design_receiver(address, slot).network
        wakes = NumbaEngine().run(network, spikes, air.duration, keep="outputs").output_spikes
        wrong += int(((wakes // spacing - 5) % count != address).sum())
    return Proportion(wrong, count * (count - 1) * rounds)


def main() -> None:
    parts = ("rivals", "carrier", "clock", "slots", "isolation")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--hours", type=float, default=100)
    parser.add_argument("--packets", type=int, default=20_000)
    parser.add_argument("--plot", help="save the curves to this image")
    parser.add_argument("--isolation-db", type=float, nargs="+", default=ISOLATION_DB)
    options = parser.parse_args()
    engine = NumbaEngine()

    def alone(label: str, slot: float, channel: Channel, hours: float) -> None:
        result = evaluate(
            design_receiver(ADDRESS, slot),
            engine,
            channel,
            packets=options.packets,
            hours=hours,
            device_noise=bool(channel.clock_error),
            baselines=False,
            snrs_db=NEAR_LIMIT_DB,
            seed=2,
            progress=show_progress,
        )
        header, [row] = result.table()
        print(f"{label}: {row[1]} dB; {header[2]} {row[2]} over {row[3]} h", flush=True)

    if "rivals" in options.only:
        size = {"packets": options.packets, "hours": options.hours}
        result = evaluate(design_receiver(ADDRESS, SLOT), engine, progress=show_progress, **size)
        print(text_table(*result.table()), flush=True)
        if options.plot:
            save_figure(result.plot(), options.plot)
    if "carrier" in options.only:
        alone("a steady carrier as strong as ours", SLOT, Channel(blocker_db=0), options.hours / 50)
    for clock_error in (-0.02, 0.02) if "clock" in options.only else ():
        alone(
            f"clock {clock_error:+.0%}, device noise",
            SLOT,
            Channel(clock_error=clock_error),
            options.hours / 50,
        )
    for slot in (100e-6, 10e-3) if "slots" in options.only else ():
        alone(f"slot {slot * 1e3:g} ms", slot, Channel(), options.hours * slot / 20e-3)
    for snr_db in options.isolation_db if "isolation" in options.only else ():
        wrong = other_addresses(snr_db, rounds=32)
        upper = f"at most {wrong.interval[1]:.1e}"
        print(f"{snr_db:g} dB: {wrong.count} of {wrong.trials} wrong packets wake ({upper})")
