"""Performance: what a Monte Carlo run counted, and the figures that follow from it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from behavioral.plotting import COLORS, GUIDE_COLOR, label_axis, new_figure
from behavioral.rates import binomial_interval, poisson_interval
from behavioral.stimulus import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TARGET_MISS = 1e-3
TARGET_FALSE_WAKES_PER_HOUR = 1.0
_LATENCIES_KEPT = 500


class Estimate(NamedTuple):
    """A value with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(eq=False)
class Tally:
    """One detector's counts. Rows are SNRs and columns its thresholds."""

    name: str
    levels: Floats
    false_wakes: NDArray[np.int64]
    hours: Floats
    misses: NDArray[np.int64]
    packets: NDArray[np.int64]
    latencies: dict[tuple[int, int], Floats] = field(default_factory=dict)

    @classmethod
    def empty(cls, name: str, levels: Sequence[float], rows: int) -> "Tally":
        counts = np.zeros((2 * rows + 1, len(levels)), np.int64)
        misses, packets = counts[1:].reshape(2, rows, -1)
        return cls(name, np.array(levels), counts[0], np.zeros(len(levels)), misses, packets)

    def add_packets(self, row: int, column: int, sent: int, latencies: Floats) -> None:
        """Count `sent` packets, of which those that woke it took these times."""
        self.packets[row, column] += sent
        self.misses[row, column] += sent - len(latencies)
        kept = self.latencies.get((row, column), np.empty(0))
        self.latencies[row, column] = np.append(kept, latencies)[:_LATENCIES_KEPT]

    def unsettled(self, row: int, enough: int) -> NDArray[np.intp]:
        """The thresholds that need more packets: few misses yet, but too many at the SNR below."""
        misses = self.misses[:row]
        # About the upper end of the count's interval, which must cross the target as well.
        most = misses + 2 * np.sqrt(misses) + 3
        missing = (misses > 0) & (most > TARGET_MISS * self.packets[:row])
        return np.flatnonzero(missing.all(axis=0) & (self.misses[row] < enough))

    def false_wake_rate(self, column: int) -> Estimate:
        count, hours = int(self.false_wakes[column]), float(self.hours[column])
        return Estimate(count / hours, *poisson_interval(count, hours))

    def miss_rate(self, row: int, column: int) -> Estimate:
        count, sent = int(self.misses[row, column]), int(self.packets[row, column])
        return Estimate(count / sent, *binomial_interval(count, sent))

    def rows(self, column: int) -> list[int]:
        """The SNRs at which a threshold was measured."""
        return list(map(int, np.flatnonzero(self.packets[:, column])))


@dataclass(frozen=True, eq=False)
class Performance:
    """The first tally is the spiking receiver's, which is judged at its own slicing level."""

    snrs_db: Floats
    tallies: Sequence[Tally]
    slot: float
    sigmas: float

    def operating_column(self, tally: Tally) -> int:
        """A rival's most sensitive threshold among those with at most one false wake an hour."""
        if tally is self.tallies[0]:
            return int(np.argmin(np.abs(tally.levels - self.sigmas)))
        quiet = np.flatnonzero(tally.false_wakes <= TARGET_FALSE_WAKES_PER_HOUR * tally.hours)
        needed = [np.nan_to_num(self._crossing(tally, int(c)).value, nan=1e3) for c in quiet]
        return int(quiet[np.argmin(needed)]) if len(quiet) else len(tally.levels) - 1

    def sensitivity_db(self, tally: Tally) -> Estimate:
        """The Ep/N0 at which one packet in 1,000 is missed; NaN if the run does not show it."""
        return self._crossing(tally, self.operating_column(tally))

    def as_dict(self) -> dict[str, Any]:
        """Each detector's figures at its operating threshold."""
        detectors = {}
        for tally in self.tallies:
            column, needed = self.operating_column(tally), self.sensitivity_db(tally)
            rows = tally.rows(column)
            detectors[tally.name] = {
                "threshold": tally.levels[column],
                "sensitivity_db": needed._asdict(),
                "false_wakes": tally.false_wakes[column],
                "hours": tally.hours[column],
                "false_wakes_per_hour": tally.false_wake_rate(column)._asdict(),
                "latency_s": _latency(tally, rows[-1], column)._asdict(),
                "snr_db": self.snrs_db[rows],
                "misses": tally.misses[rows, column],
                "packets": tally.packets[rows, column],
            }
        return {"slot_s": self.slot, "detectors": detectors}

    def table(self) -> tuple[list[str], list[list[str]]]:
        """The header and rows of the main figures, with 95% intervals."""
        header = ["detector", "Ep/N0 for miss 1e-3, dB"]
        rows = [
            [
                name,
                _sensitivity_text(figures),
                "{value:.2f} ({low:.2f} to {high:.2f})".format(**figures["false_wakes_per_hour"]),
                f"{figures['hours']:.3g}",
                f"{figures['latency_s']['value'] / self.slot:.1f}",
            ]
            for name, figures in self.as_dict()["detectors"].items()
        ]
        shown = [["-" if cell == "nan" else cell for cell in row] for row in rows]
        return [*header, "false wakes an hour", "hours", "latency, slots"], shown

    def plot(self) -> "Figure":
        """Misses against SNR, the ROC, false wakes against threshold, and latency."""
        figure, ((misses, roc), (false_wakes, latency)) = new_figure(2, 2, size=(11, 7.5))
        roc_row = min(map(self._last_row_missing, self.tallies))
        for tally, color in zip(self.tallies, COLORS, strict=False):
            column = self.operating_column(tally)
            rows = tally.rows(column)
            snrs = self.snrs_db[rows]
            _band(misses, snrs, [tally.miss_rate(r, column) for r in rows], color, tally.name)
            _band(latency, snrs, [_latency(tally, r, column) for r in rows], color)
            columns = range(len(tally.levels))
            rates = [tally.false_wake_rate(c) for c in columns]
            _band(false_wakes, tally.levels, rates, color)
            seen = [c for c in columns if tally.false_wakes[c] and tally.packets[roc_row, c]]
            points = [tally.miss_rate(roc_row, c) for c in seen]
            _band(roc, np.array([rates[c].value for c in seen]), points, color)
        misses.set(xlabel="Ep/N0, dB", ylabel="Missed packets", yscale="log", ylim=(1e-5, 1.5))
        misses.axhline(TARGET_MISS, color=GUIDE_COLOR, linestyle=":")
        roc.set(xlabel="False wakes an hour", xscale="log", yscale="log", ylim=(1e-5, 1.5))
        if not any(np.isfinite(line.get_ydata()).any() for line in roc.lines):
            roc.set_xlim(0.1, 10)
            note = "No threshold both woke falsely\nand missed packets"
            roc.text(0.5, 0.5, note, transform=roc.transAxes, ha="center")
        roc.set_ylabel(f"Missed packets at {self.snrs_db[roc_row]:g} dB")
        false_wakes.set(xlabel="Threshold, σ", ylabel="False wakes an hour", yscale="log")
        false_wakes.set_xlim(right=9)
        false_wakes.axhline(TARGET_FALSE_WAKES_PER_HOUR, color=GUIDE_COLOR, linestyle=":")
        latency.set_xlabel("Ep/N0, dB")
        label_axis(latency.yaxis, "Wake after the packet's end", "s")
        figure.legend(loc="outside upper center", ncols=4, frameon=False)
        return figure

    def _last_row_missing(self, tally: Tally) -> int:
        """The highest SNR at which it misses enough packets to draw its ROC."""
        column = self.operating_column(tally)
        rows = [r for r in tally.rows(column) if tally.miss_rate(r, column).value > 2 * TARGET_MISS]
        return max(rows, default=0)

    def _crossing(self, tally: Tally, column: int) -> Estimate:
        rows = tally.rows(column)
        sent = tally.packets[rows, column]
        rates = np.array([tally.miss_rate(row, column) for row in rows]).reshape(-1, 3)
        return crossing(self.snrs_db[rows], rates, sent)


def crossing(levels: Floats, rates: Floats, sent: Any, target: float = TARGET_MISS) -> Estimate:
    """The level at which misses fall to the target. `rates` has rows of a rate and its interval."""

    def level(misses: Floats) -> float:
        # No misses at all stands for half of one, which errs towards a worse sensitivity.
        logs = np.log(np.maximum(misses, 0.5 / sent) / target)
        below = np.flatnonzero(logs <= 0)
        if not len(below) or below[0] == 0:
            return math.nan
        pair = [below[0], below[0] - 1]
        return float(np.interp(0.0, logs[pair], levels[pair]))

    return Estimate(*map(level, rates.T))


def _sensitivity_text(figures: Mapping[str, Any]) -> str:
    """The SNR that is needed, or else what the run does show."""
    value, low, high = Estimate(**figures["sensitivity_db"])
    snrs, misses, sent = (figures[key] for key in ("snr_db", "misses", "packets"))
    if not math.isnan(value):
        ends = (f"{end:.2f}" if not math.isnan(end) else "unknown" for end in (low, high))
        return f"{value:.2f} ({' to '.join(ends)})"
    if max(misses[0], 0.5) <= TARGET_MISS * sent[0]:
        return f"below {snrs[0]:g}"
    cause = "not reached" if misses[-1] else "too few packets"
    return f"{cause}: {misses[-1]} of {sent[-1]} missed at {snrs[-1]:g} dB"


def _latency(tally: Tally, row: int, column: int) -> Estimate:
    """The median, and the range that holds 95% of the wakes."""
    waits = tally.latencies[row, column]
    return Estimate(*(np.percentile(waits, (50, 2.5, 97.5)) if len(waits) else [math.nan] * 3))


def _band(axes: Any, x: Floats, points: Sequence[Estimate], color: str, label: str = "") -> None:
    value, low, high = np.array(points).reshape(-1, 3).T
    marker = "o" if len(x) < 40 else None
    axes.plot(x, np.where(value == 0, np.nan, value), color=color, marker=marker, ms=3, label=label)
    axes.fill_between(x, low, high, color=color, alpha=0.2, linewidth=0)
