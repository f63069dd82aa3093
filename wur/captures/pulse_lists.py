"""Recordings that list durations: rtl_433's `.ook` and the Flipper Zero's RAW `.sub`."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from behavioral.errors import InputError
from behavioral.stimulus import Floats
from wur.captures.capture import CHUNK_SAMPLES, Capture, Chunk

SAMPLE_RATE = 500e3
MAX_DURATION = 30 * 24 * 3600.0
_LONGEST_RENDERED = 1.0
"""Seconds of one level after which no encoder has anything left to do."""
_NUMBERS = re.compile(r"(?:[-+]?[0-9]{1,12}(?:[\s,;]+|$))*")


def parse_ook(text: str, name: str) -> Floats:
    """Signed durations, in seconds, of lines that each hold a pulse and a gap."""
    durations: list[float] = []
    scale, keyed = 1e-6, True
    for number, line in _lines(text):
        if line.startswith(";"):
            key, _, value = line[1:].lower().partition(" ")
            if key in ("ook", "fsk"):
                keyed = key == "ook"
            elif key == "timescale":
                if not (match := re.fullmatch(r"([1-9][0-9]{0,5}) ?([num])s", value.strip())):
                    raise InputError(f"{name}, line {number}: unknown timescale {value!r:.30}")
                scale = int(match[1]) * {"n": 1e-9, "u": 1e-6, "m": 1e-3}[match[2]]
            continue
        pair = _integers(line, number, name)
        if len(pair) != 2 or min(pair) < 0:
            raise InputError(f"{name}, line {number}: expected a pulse and a gap: {line!r:.40}")
        # The carrier of an FSK packet stays on, and that is all that an envelope detector sees.
        durations += [pair[0] * scale, pair[1] * (-scale if keyed else scale)]
    return np.array(durations)


def parse_sub(text: str, name: str) -> Floats:
    """Signed durations, in seconds, of the RAW_Data lines."""
    durations: list[int] = []
    protocol = None
    for number, line in _lines(text):
        key, colon, value = (part.strip() for part in line.partition(":"))
        if key.lower() == "raw_data":
            durations += _integers(value, number, name)
        elif key.lower() == "protocol":
            protocol = value
        elif durations and not colon and not line.startswith("#"):
            durations += _integers(line, number, name)
    if protocol is None and not durations:
        raise InputError(f"{name}: not a Flipper SubGhz file: it has no Protocol or RAW_Data line")
    if protocol is not None and protocol.upper() != "RAW":
        raise InputError(
            f"{name}: holds a decoded {protocol!r:.40} key, not RAW timings; "
            "record it again with Read RAW"
        )
    return np.array(durations) * 1e-6


def pulse_capture(durations: ArrayLike, name: str = "pulses") -> Capture:
    """A capture whose carrier is on for each positive duration and off for each negative one."""
    signed = np.asarray(durations, dtype=float)
    if not (signed > 0).any():
        raise InputError(f"{name}: holds no pulses")
    times = np.concatenate([[0.0], np.cumsum(np.abs(signed))])
    if times[-1] > MAX_DURATION:
        raise InputError(f"{name}: lasts {times[-1]:g} s; the limit is 30 days")
    edges = np.rint(times * SAMPLE_RATE).astype(np.int64)
    levels = (signed > 0).astype("<u2")

    def read(first: int) -> Iterator[Chunk]:
        while first < edges[-1]:
            last = min(first + CHUNK_SAMPLES, int(edges[-1]))
            low = int(np.searchsorted(edges, first, "right")) - 1
            high = int(np.searchsorted(edges, last))
            lengths = np.diff(edges[low : high + 1].clip(first, last))
            # Each 16-bit level is one sample: the level as I, and a zero as Q.
            yield first, np.repeat(levels[low:high], lengths).view(np.uint8)
            settled = last - edges[high - 1] > _LONGEST_RENDERED * SAMPLE_RATE
            first = max(last, int(edges[high]) - CHUNK_SAMPLES) if settled else last

    return Capture(name, SAMPLE_RATE, int(edges[-1]), read, sliced=True)


def _lines(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text.splitlines(), 1):
        if stripped := line.strip():
            yield number, stripped


def _integers(text: str, line: int, name: str) -> list[int]:
    if not _NUMBERS.fullmatch(text):
        rest = text[_NUMBERS.match(text).end() :]  # type: ignore[union-attr]
        raise InputError(f"{name}, line {line}: expected whole durations, got {rest!r:.30}")
    return [int(word) for word in re.findall(r"[-+]?[0-9]+", text)]
