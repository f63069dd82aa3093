"""Writing packets as IQ files, for an SDR to send or a receiver to be tried on."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from behavioral.errors import InputError
from behavioral.files import PathLike, atomic_path
from behavioral.progress import Progress, no_progress
from behavioral.stimulus import Floats
from wur.captures.iq import SAMPLE_TYPES
from wur.captures.names import rate_in_name
from wur.channel import Channel

MAX_FILE_BYTES = 20_000_000_000
MAX_REPEATS = 1_000_000
_HEADROOM = 0.9


def transmit(
    pulses: ArrayLike,
    path: PathLike,
    sample_rate: float | None = None,
    channel: Channel | None = None,
    repeats: int = 1,
    silence: float | None = None,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Floats:
    """Write a packet in the format that the file's ending names. Returns when each repeat starts.

    `silence` comes before, between and after the repeats; by default it is as long as the packet.
    The rate may stand in the file's name instead, as in ``wake_433.92M_250k.cu8``.
    """
    file, packet, channel = Path(path), np.asarray(pulses, dtype=float), channel or Channel()
    kind = file.suffix.lower().removeprefix(".")
    if kind not in SAMPLE_TYPES:
        raise InputError(f"{file}: the name must end in one of .{', .'.join(SAMPLE_TYPES)}")
    named = rate_in_name(file.stem)
    rate = sample_rate or named
    if rate is None:
        raise InputError(f"{file}: give --sample-rate, or put it in the name, as in _250k")
    if named and not math.isclose(named, rate):
        raise InputError(f"{file}: its name says {named:g} samples a second, not {rate:g}")
    if rate * np.diff(packet).min() < 2:
        raise InputError(f"at {rate:g} samples a second, a pulse is shorter than two samples")
    if not 1 <= repeats <= MAX_REPEATS:
        raise InputError(f"repeats must be from 1 to {MAX_REPEATS:,}, got {repeats}")
    length = float(packet[-1, 1]) * (1 + max(channel.clock_error, 0.0))
    silence = length if silence is None else silence
    duration = silence + repeats * (length + silence)
    dtype = np.dtype(SAMPLE_TYPES[kind])
    if duration * rate * 2 * dtype.itemsize > MAX_FILE_BYTES:
        raise InputError(f"{file} would be larger than {MAX_FILE_BYTES / 1e9:g} GB")

    starts = silence + np.arange(repeats) * (length + silence)
    capture = channel.receive(packet, rate, duration, seed, starts)
    gain = _HEADROOM / _largest_amplitude(channel, packet, rate)
    with atomic_path(file) as scratch, scratch.open("wb") as out:
        for index, values in capture.read(0):
            out.write(_quantised(values * gain, dtype).data)
            progress("writing", index / rate, duration)
    return starts


def _largest_amplitude(channel: Channel, packet: Floats, rate: float) -> float:
    wanted = 1.0 if channel.rice_factor == math.inf else 2.5
    foreign = 10 ** (channel.traffic_db / 20) if channel.traffic_rate else 0.0
    noise = 3 * math.sqrt(channel.noise_power(packet, rate))
    return float(wanted + foreign + 10 ** (channel.blocker_db / 20) + noise)


def _quantised(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if dtype.kind == "f":
        return values.astype(dtype)
    limits = np.iinfo(dtype)
    half = (limits.max - limits.min + 1) / 2
    return np.asarray(np.rint((values + 1) * half + limits.min).clip(limits.min, limits.max), dtype)
