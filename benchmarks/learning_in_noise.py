"""Learning on synthetic recordings with the timings of common remotes and sensors.

Each trial draws a word, learns from one burst of it, and then hears the word at three clocks and
words one symbol away at two. It is right if every matching frame wakes it once, and no other.
"""

import argparse

import numpy as np

from behavioral.errors import InputError
from behavioral.numba_engine import NumbaEngine
from behavioral.rates import Proportion
from behavioral.stimulus import Floats
from benchmarks.recordings import Device
from spikesmith.cli.output import text_table
from spikesmith.cli.progress import show_progress
from wur.captures import Capture
from wur.channel import Channel, pulse_width
from wur.detect import detect
from wur.learn import learn_receiver

RATE, START = 250e3, 0.06
CLOCKS = (0.92, 1.08)


def manchester(half: int, lead: list[int], trail: list[int], bits: int, repeats: int) -> Device:
    return Device(lead, [half, -half], [-half, half], trail, bits, repeats)


DEVICES = {
    "width, stop pulse": Device([], [350, -1050], [1050, -350], [350, -10850], 24, 6),
    "width, fast": Device([], [150, -450], [450, -150], [150, -4650], 24, 10),
    "width, start pulse": Device([320], [-320, 640], [-640, 320], [-11500], 12, 6),
    "width, ten bits": Device([], [500, -1500], [1500, -500], [-20000], 10, 5),
    "width, fixed gap": Device([], [1400, -1000], [550, -1000], [-30000], 44, 2),
    "width, sync pulses": Device([620, -620] * 4, [220, -408], [408, -220], [220, -2200], 56, 3),
    "width, no gaps": Device([833, -833] * 4, [208, -417], [417, -208], [], 40, 12),
    "width, leader": Device([4800, -1500], [350, -720], [720, -350], [-8000], 40, 5),
    "width, leader, no gaps": Device([12000, -500], [500, -1000], [1000, -500], [], 44, 5),
    "width, preamble": Device(
        [400, -400] * 12 + [-3600], [800, -400], [400, -800], [-15600], 66, 4
    ),
    "position": Device([], [500, -2000], [500, -4000], [500, -9000], 36, 7),
    "position, sync gap": Device([540, -9000], [540, -2070], [540, -4140], [540, -9000], 37, 6),
    "position, pairs": Device(
        [275, -2650], [275, -275, 275, -1225], [275, -1225, 275, -275], [275, -10000], 32, 5
    ),
    "position, in slots": Device([1000], [-2000, 1000, -3000], [-5000, 1000], [-17000], 23, 4),
    "position, sync pulses": Device(
        [1600, -1600] * 4, [220, -520], [220, -880], [220, -20000], 40, 2
    ),
    "Manchester, sent once": manchester(488, [-488, 488] * 24, [-60000], 72, 1),
    "Manchester, sync pulses": manchester(604, [2416, -2416] * 7 + [4550, -604], [-30415], 56, 3),
    "Manchester, slow": manchester(
        1465, [1465, -1465] * 12 + [-2800, 5700, -5200], [-60000], 32, 2
    ),
    "Manchester, fast": manchester(156, [-156, 156] * 15 + [156, -156], [-100000], 48, 3),
    "Manchester, fastest": manchester(120, [-120, 120] * 4, [-90000], 64, 3),
    "Manchester, no gaps": manchester(500, [500, -500] * 12, [-500, 500] * 4, 48, 3),
}


def recording(pulses: Floats, snr_db: float, seed: int) -> Capture:
    """`snr_db` is per sample, as rtl_433 reports it."""
    energy_db = snr_db + 10 * np.log10(pulse_width(pulses) * RATE)
    channel = Channel(energy_db, carrier_offset=31e3, jitter=6e-6)
    return channel.receive(pulses, RATE, pulses[-1, 1] + START, seed)


def trial(device: Device, snr_db: float, seed: int, cropped: bool) -> tuple[bool, bool]:
    """Whether every matching frame woke it once, and whether no other frame did."""
    random = np.random.default_rng(seed)
    word = random.random(device.bits) < random.choice([0.15, 0.5, 0.85])
    stretch = random.uniform(-30e-6, 50e-6)
    first = START + device.pulses(word, 1, stretch)
    teacher = recording(START + device.pulses(word, device.repeats, stretch), snr_db, seed)
    try:
        crop = (first[0, 0] - 1e-4, first[-1, 1] + 1e-4) if cropped else (None, None)
        receiver = learn_receiver(teacher, *crop)
    except InputError:
        return False, True
    changed = (0, device.bits - 1, *random.integers(device.bits, size=3))
    sent = [(word, clock) for clock in (1.0, *CLOCKS)]
    sent += [(word ^ (np.arange(device.bits) == bit), clock) for bit in changed for clock in CLOCKS]
    repeats = min(device.repeats, 3)
    bursts = [clock * device.pulses(bits, repeats, stretch) for bits, clock in sent]
    spacing = max(burst[-1, 1] for burst in bursts) + 2 * START
    pulses = np.vstack([START + index * spacing + burst for index, burst in enumerate(bursts)])
    wakes = detect(receiver, recording(pulses, snr_db, seed + 1), NumbaEngine()).wakes
    counts = np.bincount(((wakes - START) // spacing).astype(int), minlength=len(sent))
    return bool((counts[:3] == repeats).all()), not counts[3:].any()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10, help="of each device, at each SNR")
    parser.add_argument("--snr-db", type=float, nargs="+", default=[20, 10, 5])
    parser.add_argument("--seed", type=int, default=50_000)
    options = parser.parse_args()
    outcomes = np.zeros((len(DEVICES), len(options.snr_db), options.trials, 2), bool)
    for done, (row, column, number) in enumerate(np.ndindex(outcomes.shape[:3])):
        show_progress("learning", done, outcomes.size // 2)
        device, snr_db = list(DEVICES.values())[row], options.snr_db[column]
        outcomes[row, column, number] = trial(
            device, snr_db, options.seed + 2 * done, number % 2 > 0
        )
    show_progress.clear()
    right = outcomes[..., 0] & outcomes[..., 1]
    rows = [(name, *counts) for name, counts in zip(DEVICES, right.sum(axis=2), strict=True)]
    print(text_table((f"right, of {options.trials}", *(f"{s:g} dB" for s in options.snr_db)), rows))
    for column, snr_db in enumerate(options.snr_db):
        share = Proportion(int(right[:, column].sum()), right[:, column].size)
        print(f"{snr_db:g} dB: {share}; {(~outcomes[:, column, :, 1]).sum()} woke on another word")
