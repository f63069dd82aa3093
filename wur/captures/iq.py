"""Raw IQ samples, from a file or a pipe."""

import io
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from behavioral.errors import InputError
from behavioral.files import open_input
from wur.captures.capture import CHUNK_SAMPLES, Capture, Chunk, check_finite

# URH names a format after the bits of I and Q together, so its `complex16s` is 8-bit.
SAMPLE_TYPES = {
    "cu8": "u1",
    "cs8": "i1",
    "cu16": "<u2",
    "cs16": "<i2",
    "cf32": "<f4",
    "cfile": "<f4",
    "complex": "<f4",
    "complex16u": "u1",
    "complex16s": "i1",
    "complex32u": "<u2",
    "complex32s": "<i2",
}

_HEAD_BYTES = 512
_SIGNATURES = {
    rb"(\xef\xbb\xbf)?\s*<(!doctype|html|head|\?xml)": "a web page",
    rb"version https://git-lfs": "a Git LFS pointer",
    rb"PK\x03\x04": "a zip archive",
    rb"\x1f\x8b\x08[\x00\x08]": "a gzip archive",
    rb"RIFF....WAVE": "a WAV file",
}
_RATE_IN_NAME = re.compile(
    r"(?<![a-z0-9.])([0-9]+(?:\.[0-9]+)?)(k|ksps|msps|sps)(?![a-z0-9])", re.IGNORECASE
)
_RATE_UNITS = {"k": 1e3, "ksps": 1e3, "msps": 1e6, "sps": 1.0}


def rate_in_name(name: str) -> float | None:
    """The sample rate in an rtl_433-style name such as ``g001_433.92M_250k.cu8``."""
    found = _RATE_IN_NAME.findall(name)
    rates = {float(number) * _RATE_UNITS[unit.lower()] for number, unit in found}
    return rates.pop() if len(rates) == 1 else None


def check_head(head: bytes, name: str) -> None:
    """Raise if a capture's first bytes show that it is something else."""
    if not head:
        raise InputError(f"{name}: the file is empty")
    for signature, kind in _SIGNATURES.items():
        if re.match(signature, head, re.IGNORECASE | re.DOTALL):
            raise InputError(f"{name}: this is {kind}, not a radio capture")


def iq_file(path: Path, sample_type: str, sample_rate: float, skip_bytes: int = 0) -> Capture:
    """Interleaved I and Q of one NumPy type. A cut last sample is dropped."""
    dtype = np.dtype(sample_type)
    size = 2 * dtype.itemsize
    with open_input(path) as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):
            pipe = io.BufferedReader(io.FileIO(os.dup(file.fileno())))
            return iq_stream(pipe, sample_type, sample_rate, str(path))
        _check_samples(file.read(_HEAD_BYTES), size, str(path))

    def read(first: int) -> Iterator[Chunk]:
        with open_input(path) as file:
            file.seek(skip_bytes + first * size)
            yield from _chunks(file, dtype, str(path), first)

    return Capture(str(path), sample_rate, max(status.st_size - skip_bytes, 0) // size, read)


def iq_stream(
    stream: io.BufferedIOBase, sample_type: str, sample_rate: float, name: str
) -> Capture:
    """Samples as they arrive on a pipe, which can be read only once."""
    dtype = np.dtype(sample_type)

    def read(_first: int) -> Iterator[Chunk]:
        head = stream.read(_HEAD_BYTES)
        _check_samples(head, 2 * dtype.itemsize, name)
        yield from _chunks(stream, dtype, name, 0, head)

    return Capture(name, sample_rate, None, read)


def _check_samples(head: bytes, sample_bytes: int, name: str) -> None:
    check_head(head, name)
    if len(head) < sample_bytes:
        raise InputError(f"{name}: shorter than one sample of {sample_bytes} bytes")
    # Quiet 8-bit samples lie around 0 or 128, so they never spell words between spaces.
    if re.fullmatch(rb"[\t\n\r -~]*", head) and re.search(rb"[\w:,][ \n,]\w", head):
        raise InputError(f"{name}: this is text, not IQ samples")


def _chunks(
    stream: io.BufferedIOBase, dtype: np.dtype, name: str, index: int, pending: bytes = b""
) -> Iterator[Chunk]:
    size = 2 * dtype.itemsize
    while True:
        if count := len(pending) // size:
            values = np.frombuffer(pending, dtype, 2 * count)
            check_finite(values, name, index)
            yield index, values.astype(dtype.newbyteorder("="), copy=False)
            index += count
        try:
            # This takes what has come, so that a slow pipe's samples are not held back.
            received = stream.read1(CHUNK_SAMPLES * size)
        except OSError as error:
            raise InputError(f"{name}: cannot read: {error.strerror or error}") from error
        if not received:
            return
        pending = pending[count * size :] + received
