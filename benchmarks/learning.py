"""Learning from made-up recordings that have the faults of real ones.

A recording is learned right if the receiver has the pulses of one frame, wakes on every unharmed
frame of the recording, wakes once on each frame of a new burst at clocks of -8%, 0 and +8%, and
stays asleep on five words that differ in one bit.
"""

import argparse
from collections import Counter

import numpy as np

from behavioral.errors import InputError
from behavioral.numba_engine import NumbaEngine
from behavioral.rates import Proportion
from benchmarks.recordings import Recording, random_recording
from spikesmith.cli.output import text_table
from spikesmith.cli.progress import show_progress
from wur.detect import detect
from wur.learn import learn_receiver
from wur.receiver import Receiver

RIGHT, REFUSED, WRONG = "right", "refused", "silently wrong"
CLOCKS = (1.0, 0.92, 1.08)
_REPEATS = 3


def outcome(seed: int) -> tuple[str, str, tuple[str, ...]]:
    """How learning went, why, and the traits of the recording."""
    recording = random_recording(seed)
    try:
        receiver = learn_receiver(recording.capture)
    except InputError as error:
        return REFUSED, str(error), recording.traits
    fault = _fault(receiver, recording, np.random.default_rng(seed))
    return WRONG if fault else RIGHT, fault, recording.traits


def _fault(receiver: Receiver, recording: Recording, random: np.random.Generator) -> str:
    device, word, engine = recording.device, recording.word, NumbaEngine()
    size = len(device.pulses(word, 1, 0.0))
    if len(receiver.pulses) != size:
        return f"learned {len(receiver.pulses)} pulses of {size}"
    wakes = detect(receiver, recording.capture, engine).wakes
    ends, length = recording.frames[:, 1], receiver.pulses[-1, 1]
    counts = wakes.searchsorted(ends + 0.7 * length) - wakes.searchsorted(ends - 0.3 * length)
    if (counts != 1).any():
        return f"wakes on the recording's frames: {counts.tolist()}"

    changed = (0, device.bits - 1, *random.integers(device.bits, size=3))
    sent = [(word, clock) for clock in CLOCKS]
    sent += [(word ^ (np.arange(device.bits) == bit), 1.0) for bit in changed]
    bursts = [clock * device.pulses(bits, _REPEATS, recording.stretch) for bits, clock in sent]
    spacing = max(burst[-1, 1] for burst in bursts) + 0.2
    pulses = np.vstack([index * spacing + burst for index, burst in enumerate(bursts)])
    stimulus = receiver.stimulus(0.1, pulses)
    run = engine.run(receiver.network, stimulus, len(sent) * spacing, keep="outputs")
    counts = np.bincount((run.output_spikes // spacing).astype(int), minlength=len(sent))
    expected = [_REPEATS] * len(CLOCKS) + [0] * len(changed)
    return "" if counts.tolist() == expected else f"wakes on new bursts: {counts.tolist()}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recordings", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=100_000, help="lower seeds served the design")
    options = parser.parse_args()
    counts: Counter[tuple[str, str]] = Counter()
    for done in range(options.recordings):
        show_progress("learning", done, options.recordings)
        verdict, cause, traits = outcome(options.seed + done)
        counts.update((trait, verdict) for trait in ("all", *traits))
        if verdict != RIGHT:
            show_progress.clear()
            print(f"seed {options.seed + done} ({'; '.join(traits)}): {verdict}: {cause}")
    show_progress.clear()
    verdicts = RIGHT, REFUSED, WRONG
    traits = tuple(sorted({trait for trait, _ in counts}))
    rows = [(trait, *(counts[trait, verdict] for verdict in verdicts)) for trait in traits]
    print(text_table(("recordings with", *verdicts), rows))
    for verdict in verdicts:
        print(f"{verdict}: {Proportion(counts['all', verdict], options.recordings)}")
