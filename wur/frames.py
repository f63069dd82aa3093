"""Finding a frame in a recording of which nothing is known, not even its time scale."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from behavioral.errors import InputError
from behavioral.progress import Progress, no_progress
from behavioral.stimulus import Floats
from wur.captures import Capture
from wur.encoded import Encoded
from wur.encoder import Encoder
from wur.pulse_timing import Classes, intervals_of, same_frame, shortest_symbol
from wur.slicer import Slicer

MIN_PULSES = 3
MAX_PULSES = 220
PULSES_SEARCHED = 20_000
_WINDOWS = 10e-6 * 2.0 ** np.arange(10)
_WINDOWS_PER_INTERVAL = 1.8
"""A frame's shortest pulse or gap, in filter lengths. Glitches are shorter."""
_CONTEXT = 1.5
"""Seconds on either side of a chosen stretch in which its repeats are looked for."""
_FEWEST_FOUND, _FEWEST_UNAIDED = 4, 8
"""Pulses in a frame. The shortest frames need repeats and long silences to be believed."""
_LONGEST_GAP = 40
"""Inside a frame, in median pulses or gaps."""
_GROUPS_TRIED = 50


@dataclass(frozen=True, eq=False)
class Frame:
    """A frame, and all the pulses among which it was found."""

    intervals: Floats
    """Pulse, gap, ..., pulse: the median over its repeats."""
    first: int
    """The index in `heard` of its first pulse."""
    repeats: int
    heard: Floats
    encoder: Encoder
    isolated: bool = False
    """Its repeats are parted by silences far longer than anything inside it."""

    @property
    def size(self) -> int:
        return len(self.intervals) // 2 + 1

    @property
    def score(self) -> float:
        """Favours repeats over length, so that a frame beats a burst of its repeats."""
        kinds = len(Classes.of(self.intervals[::2])) + len(Classes.of(self.intervals[1::2]))
        return _promise(self.size, self.repeats) * (1.0 if kinds > 2 or self.isolated else 0.3)


def find_frame(
    capture: Capture,
    start: float | None = None,
    end: float | None = None,
    progress: Progress = no_progress,
) -> Frame:
    """The most repeated frame, or with `start` and `end` the pulses between them."""
    first, last = capture.span(start, end)
    frames = []
    for encoder, heard in _listen(capture, first - _CONTEXT, last + _CONTEXT, progress):
        low, high = map(int, np.searchsorted(heard.mean(axis=1), (first, last)))
        frame = repeated_frame(heard, encoder, low, high)
        if start is not None or end is not None:
            frame = _chosen_part(heard, encoder, low, high, frame)
        frames += [frame] if frame else []
    if not frames:
        where = "" if start is None and end is None else f" from {first:g} s to {last:g} s"
        raise InputError(
            f"{capture.name}: found no frame{where}: no run of "
            "on-off pulses with regular timing stands out of the noise"
        )
    best = _best(frames)
    # Of the filters that see that frame, the longest has the steadiest edges.
    return [f for f in frames if f.size == best.size and f.repeats > 0.8 * best.repeats][-1]


def repeated_frame(heard: Floats, encoder: Encoder, low: int, high: int) -> Frame | None:
    """The best frame among pulses `low` to `high`, over every gap that might part frames."""
    gaps = heard[low + 1 : high, 0] - heard[low : high - 1, 1] if high > low else np.empty(0)
    frames: list[Frame] = []
    top, seen = 0.0, -1
    for parting in 3 * encoder.window * 1.25 ** np.arange(42):
        breaks = np.flatnonzero(gaps > parting)
        if len(breaks) == seen:
            continue
        seen = len(breaks)
        bounds = np.concatenate([[low], low + breaks + 1, [high]])
        sizes = np.diff(bounds)
        for size in np.unique(sizes[sizes >= _FEWEST_FOUND]):
            starts = bounds[:-1][sizes == size]
            if _promise(size, len(starts)) > top / 2:
                for frame in _groups(heard, encoder, starts, size):
                    frames.append(frame)
                    top = max(top, frame.score)
    return _best(frames) if frames else None


def _best(frames: list[Frame]) -> Frame:
    """The top scorer, with its leader if it has one: gain control often spoils those."""
    best = max(frames, key=lambda frame: frame.score)
    led = [
        frame
        for frame in frames
        if frame.size == best.size + 1
        and frame.repeats >= max(2, best.repeats / 2)
        and same_frame(frame.intervals[None, 2:], best.intervals)[0]
    ]
    return max(led, key=lambda frame: frame.repeats, default=best)


def _promise(size: int, repeats: int) -> float:
    return float(min(size, 2 * MAX_PULSES) ** 0.7 * (repeats if repeats > 1 else 0.5))


def _groups(heard: Floats, encoder: Encoder, starts: np.ndarray, size: int) -> Iterator[Frame]:
    rows = np.diff(heard.ravel()[2 * starts[:, None] + np.arange(2 * size)])
    resolved = rows.min(axis=1) > encoder.window
    rows, starts = rows[resolved], starts[resolved]
    for _ in range(_GROUPS_TRIED):
        if not len(rows):
            return
        alike = same_frame(rows, rows[0])
        intervals, repeats = np.median(rows[alike], axis=0), int(alike.sum())
        ends = starts[alike][:-1] + size
        silences = heard[ends, 0] - heard[ends - 1, 1]
        isolated = repeats > 1 and bool(silences.min() > 4 * intervals.max())
        believed = isolated or size >= _FEWEST_UNAIDED
        if believed and _is_regular(intervals, encoder, size / (1 if repeats > 1 else 2)):
            yield Frame(intervals, int(starts[0]), repeats, heard, encoder, isolated)
        rows, starts = rows[~alike], starts[~alike]


def _is_regular(intervals: Floats, encoder: Encoder, most_classes: float) -> bool:
    """Whether these are a few distinct durations, as a code's are and noise's are not."""
    if shortest_symbol(intervals) < _WINDOWS_PER_INTERVAL * encoder.window:
        return False
    if intervals[1::2].max() > _LONGEST_GAP * np.median(intervals):
        return False
    widths, gaps = Classes.of(intervals[::2]), Classes.of(intervals[1::2])
    return max(widths.widest, gaps.widest) < 1.4 and len(widths) + len(gaps) <= most_classes


def _chosen_part(
    heard: Floats, encoder: Encoder, low: int, high: int, repeated: Frame | None
) -> Frame | None:
    """All the pulses of a stretch, unless it plainly holds repeats, or a frame and strays."""
    if repeated and repeated.repeats > 1 and repeated.size >= 16:
        return repeated
    if high - low < MIN_PULSES:
        return None
    pulses = heard[low:high]
    gaps = intervals_of(pulses)[1::2]
    apart = np.flatnonzero(gaps > 12 * np.median(np.diff(pulses[:, 0]))) + 1
    burst = max(np.split(np.arange(low, high), apart), key=len)
    intervals = intervals_of(heard[burst])
    if len(burst) >= MIN_PULSES and _is_regular(intervals, encoder, 5 + len(intervals) / 6):
        return Frame(intervals, int(burst[0]), 1, heard, encoder)
    return repeated


def _listen(
    capture: Capture, start: float, end: float, progress: Progress
) -> Iterator[tuple[Encoder, Floats]]:
    """The pulses that each length of filter finds, from one pass over the recording."""
    rate = capture.sample_rate
    encoders = [Encoder(float(window)) for window in _WINDOWS if window * rate >= 2]
    slicers = {encoder: Slicer(encoder, capture) for encoder in encoders}
    parts: dict[Encoder, list[Encoded]] = {encoder: [] for encoder in encoders}
    found = dict.fromkeys(encoders, 0)
    for index, values in capture.read(int(max(0.0, start) * rate)):
        if index > end * rate or not slicers:
            break
        for encoder, slicer in list(slicers.items()):
            parts[encoder].append(part := slicer.push(index, values))
            found[encoder] += int((part.spikes["rise"] > start + _CONTEXT).sum())
            if found[encoder] > PULSES_SEARCHED:
                del slicers[encoder]
        total = min(end, capture.duration)
        progress("listening", index / rate, total if total < math.inf else 0)
    for encoder in encoders:
        parts[encoder] += [slicers[encoder].flush()] if encoder in slicers else []
        yield encoder, _strong_pulses(Encoded.join(parts[encoder])) - encoder.latency


def _strong_pulses(encoded: Encoded) -> Floats:
    """Rows of rise and fall, without the weak interference just before a frame."""
    rises, falls = encoded.spikes["rise"], encoded.spikes["fall"]
    pulses, heights = np.column_stack([rises[: len(falls)], falls]), encoded.heights[: len(falls)]
    keep = np.ones(len(pulses), dtype=bool)
    for ahead in range(1, 64):
        near = pulses[ahead:, 0] - pulses[:-ahead, 0] < 0.05
        keep[:-ahead] &= ~(near & (heights[ahead:] > 20 * heights[:-ahead]))
    return np.asarray(pulses[keep])
