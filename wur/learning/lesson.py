"""Lesson: the receiver that was learned from a recording, and what else the recording holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from behavioral.plotting import COLORS, GUIDE_COLOR, label_axis, new_figure
from behavioral.quantities import format_quantity
from wur.captures import Capture
from wur.encoder import Encoded
from wur.learning.pulse_timing import Flags
from wur.learning.word import Word
from wur.receiver import Receiver

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_TIMES_LISTED = 4
_POINTS = 4000
_FRAMES_SHADED = 200


@dataclass(frozen=True, eq=False)
class Lesson:
    receiver: Receiver
    capture: Capture
    words: Sequence[Word]
    """In order of time. The first is word 1."""
    number: int
    """That of the word which was learned."""
    woken: Flags
    """Which of its frames woke the receiver, of those on which it was tried."""

    @property
    def word(self) -> Word:
        return self.words[self.number - 1]

    def as_dict(self) -> dict[str, Any]:
        sliced = self.capture.sliced
        return {
            "sample_rate_hz": None if sliced else self.capture.sample_rate,
            "sample_rate_source": self.capture.rate_source,
            "word": self.number,
            "heard": self.word.repeats,
            "wakes": int(self.woken.sum()),
            "frames_s": self.receiver.frame_times,
            "words": [
                {
                    "number": number,
                    "pulses": word.size,
                    "heard": word.repeats,
                    "frames_s": word.spans,
                }
                for number, word in enumerate(self.words, 1)
            ],
        }

    def summary(self) -> str:
        """The sample rate, how often the word was heard, and how the check went."""
        capture, word = self.capture, self.word
        rate = f"{format_quantity(capture.sample_rate, 'S/s', 7)}, from {capture.rate_source}"
        times = "once" if word.repeats == 1 else f"{word.repeats} times"
        tried = "" if len(self.woken) == word.repeats else "the first "
        return (
            f"Sample rate: {'none needed for a list of durations' if capture.sliced else rate}.\n"
            f"The frame was heard {times}, first at {word.spans[0, 0]:.5f} s. "
            f"Run on the recording, the receiver wakes on {self.woken.sum()} of {tried}"
            f"{len(self.woken)}."
        )

    def table(self) -> tuple[list[str], list[list[str]]]:
        """The header and one row for each word."""
        rows = []
        for number, word in enumerate(self.words, 1):
            times = [f"{start:.4f}" for start in word.spans[:_TIMES_LISTED, 0]]
            times += ["..."] * (word.repeats > _TIMES_LISTED)
            length = format_quantity(word.pulses[-1, 1], "s")
            name = f"{number} (learned)" if number == self.number else str(number)
            rows.append([name, str(word.size), length, str(word.repeats), " ".join(times)])
        return ["word", "pulses", "length", "heard", "at, s"], rows

    def plot(self) -> "Figure":
        """The envelope with every word's frames marked, and one learned frame from close by."""
        figure, (whole, close) = new_figure(2, size=(11, 6))
        spans = np.vstack([word.spans for word in self.words])
        margin = max(0.25, 0.2 * float(np.ptp(spans)))
        self._envelope(whole, spans.min() - margin, spans.max() + margin)
        for number, word in enumerate(self.words, 1):
            color = COLORS[2] if number == self.number else GUIDE_COLOR
            for index, (start, end) in enumerate(word.spans[:_FRAMES_SHADED]):
                whole.axvspan(start, end, facecolor=color, alpha=0.25, edgecolor="white")
                if not index or len(spans) <= 40:
                    place, axis = ((start + end) / 2, 1.01), ("data", "axes fraction")
                    whole.annotate(str(number), place, xycoords=axis, ha="center", color=color)
        whole.set_title(f"Word {self.number} of {len(self.words)} was learned", loc="left", pad=18)
        start, end = self.receiver.frame_times[0]
        self._envelope(close, start - 0.15 * (end - start), end + 0.15 * (end - start))
        close.axvspan(start, end, color=COLORS[2], alpha=0.25, linewidth=0)
        close.set_title(f"One frame of it: {self.word.size} pulses", loc="left")
        return figure

    def _envelope(self, axes: "Axes", first: float, last: float) -> None:
        first, last = max(0.0, first), min(last, self.capture.duration)
        encoder, spacing = self.receiver.encoder, (last - first) / _POINTS
        parts = encoder.stream(self.capture, first, last, trace=True)
        time, power, _ = Encoded.join([part.thinned(first, last, spacing) for part in parts]).trace
        level = np.maximum(power / self.word.height, 1e-4)
        axes.plot(time - encoder.window / 2, 10 * np.log10(level), linewidth=0.7)
        axes.set(xlim=(first, last), ylabel="Power against the word's, dB")
        label_axis(axes.xaxis, "Time", "s")
