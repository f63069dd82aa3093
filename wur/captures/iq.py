"""Raw IQ samples, from a file or a pipe."""

import io
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from behavioral.errors import InputError
from behavioral.files import open_input
from behavioral.quantities import format_quantity
from wur.captures.capture import CHUNK_SAMPLES, GIVEN, Capture, Chunk, check_finite
from wur.captures.names import format_in_name, rates_in_name

# rtl_433 used to save cu8 as `data`.
# URH names a format after the bits of I and Q together, so its `complex16s` is 8-bit.
SAMPLE_TYPES = {
    "cu8": "u1",
    "data": "u1",
    "cs8": "i1",
    "cu16": "<u2",
    "cs16": "<i2",
    "cs32": "<i4",
    "cf32": "<f4",
    "cfile": "<f4",
    "complex": "<f4",
    "complex16u": "u1",
    "complex16s": "i1",
    "complex32u": "<u2",
    "complex32s": "<i2",
}

HEAD_BYTES = 512
_SIGNATURES = {
    rb"(\xef\xbb\xbf)?\s*<(!doctype|html|head|\?xml)": "a web page",
    rb"version https://git-lfs": "a Git LFS pointer",
    rb"PK\x03\x04": "a zip archive",
    rb"\x1f\x8b\x08[\x00\x08]": "a gzip archive",
}
_PLACES_CHECKED = 64
_LOUD_BYTES = 80
"""The RMS of 8-bit samples, which no quiet stretch reaches unless their sign is misread."""


def is_wav(head: bytes) -> bool:
    return head[:4] in (b"RIFF", b"RF64") and head[8:12] == b"WAVE"


def check_head(head: bytes, name: str) -> None:
    """Raise if a capture's first bytes show that it is something else."""
    if not head:
        raise InputError(f"{name}: the file is empty")
    for signature, kind in _SIGNATURES.items():
        if re.match(signature, head, re.IGNORECASE | re.DOTALL):
            raise InputError(f"{name}: this is {kind}, not a radio capture")


def iq_file(path: Path, file_format: str | None, sample_rate: float | None) -> Capture:
    """Interleaved I and Q with no header. A cut last sample is dropped."""
    sample_type = SAMPLE_TYPES[file_format or format_in_name(path)]
    dtype = np.dtype(sample_type)
    size = 2 * dtype.itemsize
    source = GIVEN if sample_rate is not None else "the file's name"
    with open_input(path) as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):
            rate = _settled_rate(path, sample_rate)
            pipe = io.BufferedReader(io.FileIO(os.dup(file.fileno())))
            return replace(iq_stream(pipe, sample_type, rate, str(path)), rate_source=source)
        check_samples(file.read(HEAD_BYTES), size, str(path))
        if file_format is None and dtype.itemsize == 1:
            _check_sign(_spread_blocks(file, status.st_size), dtype, str(path))

    def read(first: int) -> Iterator[Chunk]:
        with open_input(path) as file:
            file.seek(first * size)
            yield from read_chunks(file, dtype, str(path), first)

    rate = _settled_rate(path, sample_rate)
    return Capture(str(path), rate, status.st_size // size, read, rate_source=source)


def iq_stream(
    stream: io.BufferedIOBase,
    sample_type: str,
    sample_rate: float,
    name: str,
    check_sign: bool = False,
) -> Capture:
    """Samples as they arrive on a pipe, which can be read only once."""
    dtype = np.dtype(sample_type)

    def read(_first: int) -> Iterator[Chunk]:
        head = stream.read(HEAD_BYTES)
        check_samples(head, 2 * dtype.itemsize, name)
        # A pipe may begin inside a clipped pulse, whose bytes say nothing of their sign.
        if check_sign and min(head.count(0), head.count(255)) < len(head) / 5:
            _check_sign([head], dtype, name)
        yield from read_chunks(stream, dtype, name, 0, pending=head)

    return Capture(name, sample_rate, None, read)


def check_samples(head: bytes, sample_bytes: int, name: str) -> None:
    """Raise if a file's first bytes are not IQ samples."""
    check_head(head, name)
    if is_wav(head):
        raise InputError(f"{name}: this is a WAV file; give --format wav")
    if len(head) < sample_bytes:
        raise InputError(f"{name}: shorter than one sample of {sample_bytes} bytes")
    # Quiet 8-bit samples lie around 0 or 128, so they never spell words between spaces.
    if re.fullmatch(rb"[\t\n\r -~]*", head) and re.search(rb"[\w:,][ \n,]\w", head):
        raise InputError(f"{name}: this is text, not IQ samples")


def read_chunks(
    stream: io.BufferedIOBase,
    dtype: np.dtype,
    name: str,
    index: int,
    samples: int = sys.maxsize,
    pending: bytes = b"",
) -> Iterator[Chunk]:
    """Up to `samples` from where the stream stands, numbered from `index`."""
    size = 2 * dtype.itemsize
    left = samples * size
    while True:
        if count := len(pending) // size:
            values = np.frombuffer(pending, dtype, 2 * count)
            check_finite(values, name, index)
            yield index, values.astype(dtype.newbyteorder("="), copy=False)
            index += count
        try:
            # This takes what has come, so that a slow pipe's samples are not held back.
            received = stream.read1(min(CHUNK_SAMPLES * size, left))
        except OSError as error:
            raise InputError(f"{name}: cannot read: {error.strerror or error}") from error
        if not received:
            return
        left -= len(received)
        pending = pending[count * size :] + received


def _settled_rate(path: Path, given: float | None) -> float:
    rates = rates_in_name(path.stem) if given is None else [given]
    if len(rates) == 1:
        return rates[0]
    readings = " or ".join(format_quantity(rate, "S/s", 7) for rate in rates)
    doubt = f"Its name could mean {readings}" if rates else "Its name does not say"
    if not rates and path.suffix.lower() == ".data":
        doubt += ", though rtl_433's default is 250k"
    advice = "" if rates else f", or put it in the name as in {path.stem}_250k{path.suffix}"
    raise InputError(f"{path}: what is its sample rate? {doubt}. Give --sample-rate{advice}")


def _spread_blocks(file: io.BufferedReader, length: int) -> Iterator[bytes]:
    for offset in range(0, length, max(HEAD_BYTES, length // _PLACES_CHECKED)):
        file.seek(offset)
        yield file.read(HEAD_BYTES)


def _check_sign(blocks: Iterable[bytes], dtype: np.dtype, name: str) -> None:
    """Silence lies near 128 in unsigned bytes and near 0 in signed ones."""
    rows = [np.frombuffer(block, np.uint8) for block in blocks if len(block) == HEAD_BYTES]
    if not rows:
        return
    values = np.array(rows)
    unsigned, signed = (
        np.sqrt(np.square(centred).mean(axis=1).min())
        for centred in (values - 127.5, values.view(np.int8).astype(float))
    )
    as_read, otherwise = (unsigned, signed) if dtype.kind == "u" else (signed, unsigned)
    if as_read > max(_LOUD_BYTES, 2 * otherwise):
        read_as, look = ("cu8", "cs8") if dtype.kind == "u" else ("cs8", "cu8")
        raise InputError(
            f"{name}: these bytes look {'signed' if look == 'cs8' else 'unsigned'}, like {look}, "
            f"and not like {read_as}. Give --format {look}, or --format {read_as} to insist"
        )
