"""Where a code begins and ends among noise, and which of its edges are glitches."""

import numpy as np

from behavioral.stimulus import Floats
from wur.learning.alphabet import GAP, PULSE, Alphabet
from wur.learning.pulse_timing import Flags, Indices, intervals_of, nearest_of

SILENCE = 12.0
"""A gap of this many periods lies inside no frame."""
_LONGEST_SYNC_GAP = 6.0
"""Periods."""
_CLICK, _TOO_SHORT = 0.3, 0.65
"""Shares of the shortest symbol."""


def true_ends(pulses: Floats, alphabet: Alphabet, middle: int) -> tuple[int, int]:
    """The first and past-last pulse of the code that the pulse `middle` belongs to."""
    # A lone click or dropout, in a leader for one, is no end.
    intervals = intervals_of(pulses)
    own, beside = intervals[1:-1], np.minimum(intervals[:-2], intervals[2:])
    heals = _heals(intervals, np.arange(1, len(intervals) - 1), alphabet)
    lone = (own < _CLICK * alphabet.shortest) & (own < beside)
    lone &= heals | (beside > _TOO_SHORT * alphabet.shortest)
    edges = np.flatnonzero(~(np.pad(lone, (1, 2)) | np.pad(lone, (2, 1))))
    intervals = np.diff(pulses.ravel()[edges])
    centre = min(int(edges[::2].searchsorted(2 * middle)), len(edges) // 2 - 1)
    first = centre - _reach(intervals[2 * centre :: -1], alphabet)
    last = centre + _reach(intervals[2 * centre :], alphabet)
    return int(edges[2 * first]) // 2, int(edges[2 * last + 1]) // 2 + 1


def glitch_edges(pulses: Floats, alphabet: Alphabet) -> Flags:
    """The edges of each click in a gap, and of each dropout in a pulse."""
    intervals = intervals_of(pulses)
    removed = np.zeros(pulses.size, bool)
    suspects = 1 + np.flatnonzero(alphabet.glitches(intervals)[1:-1])
    heals = _heals(intervals, suspects, alphabet)
    for index in suspects[np.lexsort((intervals[suspects], ~heals))].tolist():
        if not removed[index : index + 2].any():
            removed[index : index + 2] = True
    return removed


def _heals(intervals: Floats, suspects: Indices, alphabet: Alphabet) -> Flags:
    """Which of these intervals make a symbol together with their two neighbours."""
    joined = intervals[suspects - 1] + intervals[suspects] + intervals[suspects + 1]
    return np.where(suspects % 2, alphabet.fits(PULSE, joined), alphabet.fits(GAP, joined))


def _reach(outwards: Floats, alphabet: Alphabet) -> int:
    """How many pulses belong to the code, of those that follow the first of these intervals."""
    gaps, widths = outwards[1::2], outwards[2::2]
    if len(widths) and widths[-1] < _CLICK * alphabet.shortest:
        gaps, widths = gaps[:-1], widths[:-1]
    count = int(np.argmax(np.append(gaps, np.inf) > SILENCE * alphabet.period))
    gaps, widths = gaps[:count], widths[:count]
    gap_fits, width_fits = alphabet.fits(GAP, gaps), alphabet.fits(PULSE, widths)
    least = _TOO_SHORT * alphabet.shortest
    scores = np.where(gap_fits, 1.0, -1.2) + np.where(width_fits, 1.0, -2.0)
    scores -= 2.0 * (~(gap_fits & width_fits) & (np.minimum(gaps, widths) < least))
    scores -= ~gap_fits * np.where(gaps > 2 * alphabet.period, 6.0, 0.0)
    reach = core = int(np.argmax(np.append(0.0, np.cumsum(scores))))

    # A leader, a sync pulse or a rare symbol counts only with silence beyond it. Noise has none.
    longest = usual = min(float(alphabet.symbols[GAP][-1]), 2 * alphabet.period)
    widest = np.quantile(outwards[: 2 * core + 1 : 2], 0.8, method="lower")
    beyond = np.append(gaps[1:], np.inf)
    for index in range(core, count):
        gap, width = gaps[index], widths[index]
        sync_gap = _LONGEST_SYNC_GAP * alphabet.period * width_fits[index]
        rare_symbol = gap_fits[index] and width > 0.5 * alphabet.shortest
        too_short = min(gap, width) < least and not (rare_symbol and beyond[index] > 2 * usual)
        if too_short or gap > max(sync_gap, 1.3 * usual, 2 * width):
            break
        leader = width > 1.5 * widest and gap < 1.2 * width
        exact = (
            abs(width - nearest_of(alphabet.symbols[PULSE], width))
            < 4 * alphabet.jitter + 0.02 * width
        )
        if not (gap_fits[index] or exact or width > 1.5 * widest):
            break
        longest = longest if leader else max(longest, gap)
        if beyond[index] > (min(1.3 * longest, 4 * alphabet.shortest) if leader else 1.3 * longest):
            reach = index + 1
    return reach
