"""Recordings that list durations: rtl_433's `.ook` and the Flipper Zero's RAW `.sub`."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from behavioral.errors import InputError
from behavioral.files import read_text
from behavioral.stimulus import Floats
from wur.captures.capture import CHUNK_SAMPLES, Capture, Chunk, fsk_error
from wur.captures.iq import check_head
from wur.captures.names import format_in_name

SAMPLE_RATE = 500e3
MAX_DURATION = 30 * 24 * 3600.0
_LONGEST_RENDERED = 1.0
"""Seconds of one level after which no encoder has anything left to do."""
_MODULATION_REGISTER, _ON_OFF_KEYING = 0x12, 3
_NUMBERS = re.compile(r"(?:[-+]?[0-9]{1,12}(?:[\s,;]+|$))*")


def pulse_file(path: Path, file_format: str | None, _sample_rate: float | None) -> Capture:
    """A list of durations, which needs no sample rate."""
    text = read_text(path)
    check_head(text.strip()[:100].encode(), str(path))
    parse = parse_ook if (file_format or format_in_name(path)) == "ook" else parse_sub
    return pulse_capture(parse(text, str(path)), str(path))


def parse_ook(text: str, name: str) -> Floats:
    """Signed durations, in seconds, of lines that each hold a pulse and a gap."""
    durations: list[float] = []
    scale, keyed, any_keyed = 1e-6, True, False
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
        any_keyed |= keyed
    if durations and not any_keyed:
        raise fsk_error(name, "every packet in it is marked fsk")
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
        elif key.lower() in ("preset", "custom_preset_data") and _is_fsk_preset(value):
            raise fsk_error(name, f"it was recorded with {key} {value!r:.50}")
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

    return Capture(
        name, SAMPLE_RATE, int(edges[-1]), read, sliced=True, rate_source="a list of durations"
    )


def _is_fsk_preset(preset: str) -> bool:
    """A preset is a name, or pairs of a CC1101 register and its value that end at register 0."""
    if not re.fullmatch(r"(?:[0-9a-f]{2}\s*)+", preset, re.IGNORECASE):
        return bool(re.search(r"[fm]sk|^fm[0-9]", preset, re.IGNORECASE))
    settings = bytes.fromhex("".join(preset.split()))
    for register, value in zip(settings[::2], settings[1::2], strict=False):
        if register in (0, _MODULATION_REGISTER):
            return register != 0 and (value >> 4) & 7 != _ON_OFF_KEYING
    return False


def _lines(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text.splitlines(), 1):
        if stripped := line.strip():
            yield number, stripped


def _integers(text: str, line: int, name: str) -> list[int]:
    if not _NUMBERS.fullmatch(text):
        rest = text[_NUMBERS.match(text).end() :]  # type: ignore[union-attr]
        raise InputError(f"{name}, line {line}: expected whole durations, got {rest!r:.30}")
    return [int(word) for word in re.findall(r"[-+]?[0-9]+", text)]
