"""Capture: a radio recording that is read piece by piece."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from behavioral.errors import InputError

CHUNK_SAMPLES = 1 << 18
MAX_SAMPLE_RATE = 1e10
MAX_KEPT_BYTES = 500_000_000
GIVEN = "the option"

Chunk = tuple[int, NDArray[Any]]
"""The index of a first sample, and interleaved I and Q from there on."""


@dataclass(frozen=True)
class Capture:
    """IQ samples at any scale and DC offset."""

    name: str
    sample_rate: float
    samples: int | None
    """None for a pipe."""
    read: Callable[[int], Iterator[Chunk]]
    """Yields chunks from a sample index, or from before it.

    They may leave out long silences, and samples that the recorder lost.
    """
    sliced: bool = False
    """Another receiver has already decided between off (0) and on (1)."""
    rate_source: str = GIVEN
    """Where the sample rate came from, in words."""

    def __post_init__(self) -> None:
        if not 0 < self.sample_rate <= MAX_SAMPLE_RATE:
            raise InputError(
                f"{self.name}: the sample rate must be above 0 and at most "
                f"{MAX_SAMPLE_RATE:g} Hz, got {self.sample_rate:g}"
            )

    @property
    def duration(self) -> float:
        """Seconds; infinite for a pipe."""
        return math.inf if self.samples is None else self.samples / self.sample_rate

    @classmethod
    def from_samples(cls, iq: ArrayLike, sample_rate: float, name: str = "samples") -> "Capture":
        """A capture of complex samples that are already in memory."""
        values = np.ascontiguousarray(iq, dtype=np.complex64).ravel().view(np.float32)
        check_finite(values, name, 0)

        def read(first: int) -> Iterator[Chunk]:
            for index in range(first, len(values) // 2, CHUNK_SAMPLES):
                yield index, values[2 * index : 2 * (index + CHUNK_SAMPLES)]

        return cls(name, sample_rate, len(values) // 2, read)

    def rereadable(self, end: float = math.inf) -> "Capture":
        """Itself; or for a pipe, its samples up to `end` or `MAX_KEPT_BYTES`, kept in memory."""
        if self.samples is not None:
            return self
        kept: list[Chunk] = []
        samples = 0
        for index, values in self.read(0):
            kept.append((index, values))
            samples = index + len(values) // 2
            if samples > min(end * self.sample_rate, MAX_KEPT_BYTES / (2 * values.itemsize)):
                break

        def read(first: int) -> Iterator[Chunk]:
            return (chunk for chunk in kept if chunk[0] + len(chunk[1]) // 2 > first)

        return replace(self, samples=samples, read=read)

    def span(self, start: float | None, end: float | None) -> tuple[float, float]:
        """The stretch between two optional times, checked against the recording."""
        first, last = start or 0.0, math.inf if end is None else end
        if not 0 <= first < last:
            raise InputError(f"start ({first:g} s) must be at least 0 and before end ({last:g} s)")
        if first >= self.duration:
            raise InputError(f"{self.name} ends at {self.duration:g} s, before start ({first:g} s)")
        return first, min(last, self.duration)


def check_finite(values: NDArray[Any], name: str, first_sample: int) -> None:
    """Raise if interleaved floating-point samples hold a NaN or an infinity."""
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        index = int(np.argmin(np.isfinite(values)))
        raise InputError(
            f"{name}: sample {first_sample + index // 2} is "
            f"{'NaN' if np.isnan(values[index]) else 'infinite'}; "
            "the file is damaged or does not hold floating-point IQ"
        )


def fsk_error(name: str, evidence: str) -> InputError:
    """The refusal of a recording whose symbols lie in the carrier's frequency."""
    return InputError(
        f"{name}: this is FSK (frequency-shift keying): {evidence}. "
        "An envelope detector hears only on-off keying"
    )
