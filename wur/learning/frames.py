"""Finding a frame in a recording of which nothing is known, not even its time scale."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from behavioral.errors import InputError
from behavioral.progress import Progress, no_progress
from behavioral.stimulus import Floats
from wur.captures import Capture
from wur.encoder import Encoded, Encoder
from wur.encoder.slicer import Slicer
from wur.learning.pulse_timing import (
    Classes,
    intervals_of,
    is_code,
    period_of,
    same_frame,
    shortest_symbol,
    silence_before,
)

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
_FEWEST_SURE = 16
_LONGEST_GAP = 40
"""Inside a frame, in median pulses or gaps."""
_GROUPS_TRIED = 50
_BURSTS_TRIED = 4
_FEWEST_COPIES, _FEWEST_IN_COPY = 3, 12
"""A burst with no gaps between its repeats is cut up only if chance cannot explain them."""
_WORTH_CUTTING = 1.08
"""Such a cut must score this much better than any that the gaps suggest."""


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
    in_a_row: bool = False
    """Some of its repeats follow each other with no pulse between them."""

    @property
    def size(self) -> int:
        return len(self.intervals) // 2 + 1

    @property
    def is_sure(self) -> bool:
        """Other runs may recur by chance inside a frame, but then explain few of the pulses."""
        return self.size >= _FEWEST_SURE and (self.isolated or self.in_a_row)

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
        chosen = start is not None or end is not None
        frame = repeated_frame(heard, encoder, low, high, not chosen or high - low > MAX_PULSES)
        if chosen:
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


def repeated_frame(
    heard: Floats, encoder: Encoder, low: int, high: int, gapless: bool = True
) -> Frame | None:
    """The best frame among pulses `low` to `high`, over every gap that might part frames.

    With `gapless`, repeats that follow each other with no gap are looked for too.
    """
    gaps = heard[low + 1 : high, 0] - heard[low : high - 1, 1] if high > low else np.empty(0)
    frames: list[Frame] = []
    bursts: set[tuple[int, int]] = set()
    top, seen = 0.0, -1
    for parting in 3 * encoder.window * 1.25 ** np.arange(42):
        breaks = np.flatnonzero(gaps > parting)
        if len(breaks) == seen:
            continue
        seen = len(breaks)
        bounds = np.concatenate([[low], low + breaks + 1, [high]])
        sizes = np.diff(bounds)
        bursts |= {(bounds[k], sizes[k]) for k in np.argsort(-sizes)[:_BURSTS_TRIED]}
        for size in np.unique(sizes[sizes >= _FEWEST_FOUND]):
            starts = bounds[:-1][sizes == size]
            if _promise(size, len(starts)) > top / 2:
                for frame in _groups(heard, encoder, starts, size):
                    frames.append(frame)
                    top = max(top, frame.score if size >= _FEWEST_SURE else 0.0)
    for first, size in sorted(bursts) if gapless else ():
        if _promise(_FEWEST_IN_COPY, size // _FEWEST_IN_COPY) > top:
            copies = _copies(heard, encoder, first, size)
            frames += [frame for frame in copies if frame.score > _WORTH_CUTTING * top]
    return _best(frames) if frames else None


def _copies(heard: Floats, encoder: Encoder, first: int, size: int) -> Iterator[Frame]:
    """The frame that a burst repeats, if it does, cut from the burst's first pulse on."""
    if size < _FEWEST_COPIES * _FEWEST_IN_COPY:
        return
    intervals = intervals_of(heard[first : first + size])
    if not _is_regular(intervals, encoder, _FEWEST_IN_COPY):
        return
    period = period_of(intervals, min(size // _FEWEST_COPIES, MAX_PULSES))
    if period >= _FEWEST_IN_COPY:
        # More than a stop pulse left over shows that the burst began or ended inside a frame.
        count = size // period - (size % period > 1)
        frames = _groups(heard, encoder, first + period * np.arange(count), period)
        yield from (frame for frame in frames if frame.repeats >= _FEWEST_COPIES)


def _best(frames: list[Frame]) -> Frame:
    """The top scorer, with its leader if it has one: gain control often spoils those."""
    most = max(frame.size * frame.repeats for frame in frames)
    whole = [f for f in frames if f.is_sure or f.size * f.repeats > 0.4 * most]
    best = max(whole, key=lambda frame: frame.score)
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
        firsts = starts[alike]
        before, after = (silence_before(heard, firsts + k) > 4 * intervals.max() for k in (0, size))
        isolated = repeats > 1 and bool(after[:-1].all())
        adjacent = int((np.diff(firsts) == size).sum())
        supported = (before & after).any() or adjacent >= 2
        fewest = _FEWEST_UNAIDED if supported else _FEWEST_SURE
        believed = (isolated and adjacent > 0) or size >= fewest
        if (
            believed
            and _is_regular(intervals, encoder, size)
            and (repeats > 1 or is_code(intervals))
        ):
            yield Frame(intervals, int(starts[0]), repeats, heard, encoder, isolated, adjacent > 0)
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
    if repeated and repeated.repeats > 1 and repeated.size >= _FEWEST_SURE:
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
