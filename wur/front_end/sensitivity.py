"""The weakest level at which a link misses one packet in 1,000."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from behavioral.progress import Progress, no_progress
from behavioral.rates import binomial_interval
from behavioral.stimulus import Floats
from wur.evaluation.performance import TARGET_MISS, Estimate, crossing
from wur.front_end.link import Link

_STEP_DB = 0.25
_ENOUGH_MISSES = 60
_SEARCH_DB = -6.0, 14.0
"""Around the level of the slicer's threshold."""
_MOST_LEVELS = 24


@dataclass(frozen=True)
class MissCurve:
    """Packets missed and sent at each level."""

    levels_dbm: Floats
    misses: Floats
    packets: Floats

    @property
    def rates(self) -> Floats:
        """Rows of the rate and the ends of its 95% interval."""
        counts = zip(self.misses.tolist(), self.packets.tolist(), strict=True)
        return np.array([(n / sent, *binomial_interval(n, sent)) for n, sent in counts])

    def level_for(self, miss: float = TARGET_MISS) -> Estimate:
        """NaN where the curve does not pass this rate."""
        return crossing(self.levels_dbm, self.rates, self.packets, miss)

    def as_dict(self) -> dict[str, Any]:
        return {"level_dbm": self.levels_dbm, "misses": self.misses, "packets": self.packets}


def missed(link: Link, level_dbm: float, packets: int) -> int:
    return int(np.isnan(link.send(level_dbm, packets)).sum())


def rough_level(link: Link, miss: float = 0.5, packets: int = 40) -> float:
    """By bisection, to 0.1 dB. It is the upper end of the search if that misses as many too."""
    low, high = (link.model.threshold_dbm + margin for margin in _SEARCH_DB)
    while high - low > 0.1:
        middle = (low + high) / 2
        low, high = (
            (middle, high) if missed(link, middle, packets) > miss * packets else (low, middle)
        )
    return (low + high) / 2


def miss_curve(link: Link, packets: int, progress: Progress = no_progress) -> MissCurve:
    """From where most packets are missed, up to where `packets` show fewer than the target."""
    level = _STEP_DB * (math.floor(rough_level(link) / _STEP_DB) - 1)
    rows: list[tuple[float, int, int]] = []
    while len(rows) < _MOST_LEVELS and level <= 0:
        progress(f"packets at {level:g} dBm", 0, 0)
        misses, sent = _count(lambda count: missed(link, level, count), packets)  # noqa: B023
        rows.append((level, misses, sent))
        if not misses or binomial_interval(misses, sent)[1] < TARGET_MISS:
            break
        # Fading or a blocker's beat make a long tail, which is followed in ever longer strides.
        level += _STEP_DB * 2 ** max(len(rows) // 4 - 1, 0)
    return MissCurve(*map(np.array, zip(*rows, strict=True)))


def _count(missed_of: Callable[[int], int], packets: int) -> tuple[int, int]:
    misses = sent = 0
    while sent < packets and misses < _ENOUGH_MISSES:
        count = min(max(2 * sent, 200), packets - sent)
        misses, sent = misses + missed_of(count), sent + count
    return misses, sent
