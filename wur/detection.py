"""Detection: when a receiver woke, and how far it got at other times."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from behavioral.errors import InputError
from behavioral.plotting import COLORS, GUIDE_COLOR, label_axis, new_figure
from behavioral.recording import Recording
from behavioral.stimulus import Floats
from wur.encoder import Encoded
from wur.receiver import Receiver

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LABELS_SHOWN = 16


class NearMiss(NamedTuple):
    """At `time` a match ended without a wake, with `reached` of `stages` passed."""

    time: float
    reached: int
    stages: int


@dataclass(frozen=True, eq=False)
class Detection:
    """Times count from the start of the file, except in `recording`, which starts at `origin`."""

    receiver: Receiver
    wakes: Floats
    origin: float = 0.0
    encoded: Encoded | None = None
    recording: Recording | None = None
    from_antenna: bool = False
    """Whether a front end made the spikes. The trace is then its amplifier's output."""

    @property
    def spikes(self) -> Mapping[str, Floats]:
        """The encoder's spikes, by input."""
        return self._details()[0].spikes

    def near_misses(self) -> list[NearMiss]:
        """The matches that got a quarter of the way along a chain, or to half of the taps."""
        times, reached = self.progress()
        description = self.receiver.description
        total = len(description.stages)
        enough = max(2.0, total / (4 if description.kind == "chain" else 2))
        ends = reached >= enough
        if description.kind == "chain":
            for number, (_, wait) in enumerate(description.stages, 1):
                own = reached == number
                ends[own] &= ~_any_between(times[reached == number + 1], times[own], 0.0, wait)
            ends &= reached < total
        else:
            # Of the votes within half a packet of each other, only the largest is told.
            span = description.pulses[-1][1] / 2
            ends &= ~_any_between(self.wakes, times, -2 * span, 2 * span)
            for count in range(total, 0, -1):
                own = np.flatnonzero(ends & (reached == count))
                ends[own[np.diff(times[own], prepend=-np.inf) < span]] = False
                ends &= (reached >= count) | ~_any_between(times[own], times, -span, span)
        found = zip(times[ends].tolist(), reached[ends].tolist(), strict=True)
        return sorted(NearMiss(time, int(count), total) for time, count in found)

    def progress(self) -> tuple[Floats, Floats]:
        """Each time that a stage was passed, with its number or with the count of open taps."""
        encoded, recording = self._details()
        description = self.receiver.description
        passed = [
            encoded.spikes[name] if name in encoded.spikes else recording.spikes[name] + self.origin
            for name, _ in description.stages
        ]
        times = np.concatenate(passed)
        if description.kind == "chain":
            return times, np.repeat(np.arange(1.0, len(passed) + 1), list(map(len, passed)))
        times.sort()
        votes = [
            np.searchsorted(own, times, "right") > np.searchsorted(own, times - hold, "right")
            for own, (_, hold) in zip(passed, description.stages, strict=True)
        ]
        return times, np.sum(votes, axis=0, dtype=float)

    def plot(self) -> "Figure":
        """The envelope, the encoder's spikes, and how far each match got."""
        encoded, _ = self._details()
        description = self.receiver.description
        figure, (air, raster, stages) = new_figure(
            3, size=(11, 6.5), sharex=True, height_ratios=(3, 1, 3)
        )
        (_draw_amplifier if self.from_antenna else _draw_envelope)(air, encoded.trace)
        air.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
        air.set_title(f"{len(self.wakes)} wake{'' if len(self.wakes) == 1 else 's'}", loc="left")
        for row, times in enumerate(encoded.spikes.values()):
            raster.plot(times, np.full(len(times), row), "|", color=COLORS[0], markersize=9)
        raster.set_yticks(range(len(encoded.spikes)), list(encoded.spikes))
        raster.set_ylim(len(encoded.spikes) - 0.4, -0.6)

        total = len(description.stages)
        stages.plot(*self.progress(), ".", markersize=3, color=GUIDE_COLOR)
        stages.plot(self.wakes, [1.1 * total] * len(self.wakes), "v", color=COLORS[2], label="wake")
        misses = sorted(self.near_misses(), key=lambda miss: -miss.reached)
        at, reached = [miss.time for miss in misses], [miss.reached for miss in misses]
        stages.plot(at, reached, "x", color=COLORS[1], label="near miss")
        for miss in misses[:_LABELS_SHOWN]:
            place = (miss.time, miss.reached + 0.04 * total)
            stages.annotate(f"{miss.reached}/{total}", place, ha="center", fontsize=8)
        stages.set_ylim(0, 1.18 * total)
        stages.set_ylabel("Stages passed" if description.kind == "chain" else "Taps matched")
        stages.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
        label_axis(stages.xaxis, "Time", "s")
        return figure

    def _details(self) -> tuple[Encoded, Recording]:
        if self.encoded is None or self.recording is None:
            raise InputError("this detection kept only its wakes: run detect with details=True")
        return self.encoded, self.recording


def _draw_envelope(axes: "Axes", trace: Floats) -> None:
    # The slicing level is infinite until the DC offset and the noise floor are known.
    time, power, level = trace[:, np.isfinite(trace[2])]
    least = 1e-6 * power.max(initial=1e-30)
    for values, name in ((power, "envelope"), (level, "slicing level")):
        decibels = 10 * np.log10(np.maximum(values, least) * 1e-6 / least)
        axes.plot(time, decibels, linewidth=0.7, label=name)
    axes.set_ylabel("Power, dB below peak")


def _draw_amplifier(axes: "Axes", trace: Floats) -> None:
    for values, name in zip(trace[1:], ("amplifier's output", "threshold"), strict=True):
        axes.plot(trace[0], values, linewidth=0.7, label=name)
    label_axis(axes.yaxis, "Above its rest", "V")


def _any_between(events: Floats, times: Floats, low: float, high: float) -> np.ndarray:
    """For each time, whether one of the sorted events lies from `low` to `high` after it."""
    return np.searchsorted(events, times + high) > np.searchsorted(events, times + low)
