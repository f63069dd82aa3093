"""The part of SigMF metadata that says where the samples lie, in the dataset and in time."""

from datetime import datetime
from itertools import pairwise
from typing import Annotated, NamedTuple

from pydantic import BaseModel, Field

from behavioral.errors import InputError

_Count = Annotated[int, Field(ge=0, lt=2**63)]
_STAMP_ERROR = 0.01
"""Seconds by which a host's clock may disagree with the count of samples."""


class Header(BaseModel):
    datatype: str = Field(alias="core:datatype")
    sample_rate: float | None = Field(None, alias="core:sample_rate")
    channels: int = Field(1, alias="core:num_channels")
    dataset: str | None = Field(None, alias="core:dataset")
    offset: _Count = Field(0, alias="core:offset")
    trailing_bytes: _Count = Field(0, alias="core:trailing_bytes")


class Segment(BaseModel):
    start: _Count = Field(0, alias="core:sample_start")
    global_index: _Count | None = Field(None, alias="core:global_index")
    header_bytes: _Count = Field(0, alias="core:header_bytes")
    stamp: str | None = Field(None, alias="core:datetime")


class Run(NamedTuple):
    """`samples` in a row, which begin at `byte` of the dataset and at sample `first` in time."""

    byte: int
    first: int
    samples: int


class Metadata(BaseModel):
    header: Header = Field(alias="global")
    captures: list[Segment] = []

    def runs(self, dataset_bytes: int, sample_bytes: int, rate: float, name: str) -> list[Run]:
        """The dataset's samples, with time left for those that were lost between two segments."""
        segments = self.captures or [Segment.model_validate({})]
        if any(b.start < a.start for a, b in pairwise(segments)):
            raise InputError(f"{name}: the captures are not in order of core:sample_start")
        # A recording that is split over files counts from core:offset.
        origin = self.header.offset if self.header.offset <= segments[0].start else 0
        starts = [0, *(segment.start - origin for segment in segments[1:])]
        end = dataset_bytes - self.header.trailing_bytes
        runs: list[Run] = []
        headers = lost = 0
        for number, (segment, start) in enumerate(zip(segments, starts, strict=True)):
            headers += segment.header_bytes
            byte = headers + start * sample_bytes
            samples = (end - byte) // sample_bytes
            if number + 1 < len(starts):
                samples = min(samples, starts[number + 1] - start)
            if number:
                lost += _lost_between(segments[number - 1], segment, rate)
            if samples > 0:
                runs.append(Run(byte, start + lost, samples))
        if not runs:
            raise InputError(f"{name}: holds no samples beside its header and trailing bytes")
        return runs


def _lost_between(before: Segment, after: Segment, rate: float) -> int:
    """By the recorder's count of samples if it gives one, or else by its clock."""
    recorded = after.start - before.start
    if after.global_index is not None:
        previous = before.start if before.global_index is None else before.global_index
        return max(0, after.global_index - previous - recorded)
    if not (before.stamp and after.stamp):
        return 0
    try:
        elapsed = datetime.fromisoformat(after.stamp) - datetime.fromisoformat(before.stamp)
    except (TypeError, ValueError):
        return 0
    missing = elapsed.total_seconds() - recorded / rate
    fine = "." in before.stamp or "." in after.stamp
    return round(missing * rate) if missing > (_STAMP_ERROR if fine else 1.0) else 0
