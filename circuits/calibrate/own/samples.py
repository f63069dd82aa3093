"""The states at which a cell is clamped: those of its training run, and some near them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from behavioral.stimulus import Floats
from circuits.calibrate.own.record import LAST_CALM, Record, watched_net
from circuits.calibrate.own.scout import LEAST_MOVE
from circuits.fastspice.clamp import Clamped

_MOST_CYCLES = 20
_LEAST_SHARE, _FAR = 0.1, 0.15
_LEAST_JITTER, _JITTER, _JITTER_WEIGHT = 0.002, 0.012, 0.5


@dataclass(frozen=True)
class Samples:
    """One row for each state."""

    volts: Floats
    weights: Floats
    spans: Floats
    ages: Floats
    """The time since the stretch began."""
    running: Floats

    def take(self, rows: np.ndarray | slice) -> "Samples":
        return Samples(*(getattr(self, part.name)[rows].copy() for part in fields(self)))

    def __add__(self, other: "Samples") -> "Samples":
        pairs = ((getattr(self, p.name), getattr(other, p.name)) for p in fields(self))
        return Samples(*map(np.concatenate, pairs))


class Trip(NamedTuple):
    """Where the main node is shortly before the cell fires, and which way it is going."""

    volts: float
    sign: float


def main_node(record: Record) -> int | None:
    """The membrane, or else the net that stores the most energy as the cell works."""
    bench = record.bench
    own = [net for net in bench.inner if net not in (*bench.shared, bench.axon)]
    if bench.membrane is not None or not own:
        return bench.membrane
    volts = record.volts[:, :LAST_CALM][..., own]
    farads = steady_farads(bench.at(record.volts[:, LAST_CALM // 2]).farads[:, own])
    firing = record.ends_in_firing
    swings = np.ptp(volts[firing], axis=1).mean(axis=0) if firing.any() else volts.std(axis=(0, 1))
    if bench.axon is None and np.ptp(volts[:, LAST_CALM // 2], axis=0).max() < LEAST_MOVE:
        return None
    return own[int((farads * swings**2).argmax())]


def steady_farads(farads: Floats) -> Floats:
    """Each net's capacitance without that of channels, which comes and goes."""
    return np.asarray(np.quantile(np.abs(farads), 0.1, axis=0))


def trip_of(record: Record, main: int | None) -> Trip | None:
    """None unless the cell fires, and its firing is taken as an event."""
    if main is None or not record.hold or not record.ends_in_firing.any():
        return None
    rises = record.volts[record.ends_in_firing, :, main]
    moves = rises[:, LAST_CALM] - rises[:, LAST_CALM // 2]
    whole = np.abs(moves) >= np.median(np.abs(moves))
    sign = float(np.sign(moves.sum()))
    return Trip(sign * float(np.quantile(sign * rises[whole, LAST_CALM], 0.85)), sign)


def draw_samples(record: Record, main: int | None, count: int, last: int = LAST_CALM) -> Samples:
    """Each stretch counts alike. Samples are closer, and lighter, where the voltages move fast."""
    bench, generator = record.bench, np.random.default_rng(2)
    dwell = np.gradient(record.times, axis=1) / record.lengths[:, None] * record.weights[:, None]
    moves = np.abs(np.gradient(record.volts[..., bench.inner], axis=1)).sum(axis=-1)
    moves *= record.weights[:, None]
    if trip := trip_of(record, main):
        dwell[record.ends_in_firing, last + 1 :] = 0
        is_past = trip.sign * (record.volts[..., main] - trip.volts) > 0
        dwell[is_past & (record.running[:, None] > 0) if _is_timed(record) else is_past] = 0
    moves[dwell == 0] = 0
    chances = (dwell / dwell.sum() + 0.5 * moves / (moves.sum() or 1.0)).ravel()
    places = (np.arange(count) + 0.5) / count * chances.sum()
    picked = generator.permutation(np.searchsorted(chances.cumsum(), places))
    stretch, sample = np.unravel_index(picked, dwell.shape)
    weights = dwell[stretch, sample] / chances[picked]
    return Samples(
        record.volts[stretch, sample],
        weights / weights.mean(),
        record.spans[stretch],
        record.times[stretch, sample] - record.times[stretch, 0] + 1e-7,
        record.running[stretch],
    )


def _is_timed(record: Record) -> bool:
    return bool(record.bench.ports) and record.bench.membrane is None


def jittered(samples: Samples, nets: Sequence[int]) -> Samples:
    """Each net moved apart from the others, so that no fit mistakes one for another."""
    volts, own = samples.volts.copy(), samples.volts[:, nets]
    sigmas = np.clip(0.2 * np.ptp(own, axis=0), _LEAST_JITTER, _JITTER)
    moved = own + sigmas * np.random.default_rng(3).normal(size=own.shape)
    volts[:, nets] = np.clip(moved, own.min(axis=0) - sigmas / 4, own.max(axis=0) + sigmas / 4)
    return Samples(
        volts, _JITTER_WEIGHT * samples.weights, samples.spans, samples.ages, samples.running
    )


def _cycles(record: Record, nets: Sequence[int]) -> Floats:
    """Over about how many firings an error adds up in each net: many, if each moves it little."""
    rows = np.flatnonzero(record.ends_in_firing)
    if not len(rows) or not record.hold:
        return np.ones(len(nets))
    volts = record.volts[:, :LAST_CALM][..., nets]
    steps = np.median(np.abs(volts[rows + 1, 0] - volts[rows, -1]), axis=0)
    return np.asarray(np.clip(np.ptp(volts, axis=(0, 1)) / (steps + 1e-9), 1, _MOST_CYCLES))


class Settled:
    """A cell with its `slow` nets clamped at each of some samples, and its other nets settled."""

    def __init__(self, record: Record, slow: Sequence[int], samples: Samples) -> None:
        self.record, self.bench, self.samples = record, record.bench, samples
        bench, watched = record.bench, watched_net(record.bench, record.pace)
        self._kept, self._fast = bench.kept(slow), bench.fast(slow)
        self.clamped = clamped = bench.clamp(slow, samples.volts, samples.spans)
        is_sound = clamped.inside & np.isfinite(clamped.volts).all(axis=1)
        if watched is not None:  # A clamp that sets the cell off shows nothing of its approach.
            sides = [
                volts[:, watched] > bench.supply / 2 for volts in (samples.volts, clamped.volts)
            ]
            is_sound &= sides[0] == sides[1]
        if watched is not None and record.hold:  # Nor does one that sets its trigger off in part.
            is_far = np.abs(clamped.volts - samples.volts) > _FAR * bench.supply
            is_sound &= ~is_far[:, is_far.mean(axis=0) < 0.15].any(axis=1)
        self.weights = samples.weights * is_sound
        self.clamped = Clamped(*(np.nan_to_num(part) for part in clamped))
        # A fast net that a switch or a wire ties to a slow one is part of its capacitance.
        shares = (
            np.median(self.clamped.shares[is_sound], axis=0)
            if is_sound.any()
            else 0 * clamped.shares[0]
        )
        is_own = [net not in bench.shared for net in self._fast]
        self._shares = np.minimum(shares, 1) * (shares > _LEAST_SHARE) * is_own
        stored = np.abs(self.clamped.farads[:, self._kept]) / samples.spans[:, None]
        siemens = np.maximum(self.clamped.admittances - stored, 0)
        self.admittances = siemens + stored / _cycles(record, self._kept) + 1e-30

    def gathered(self, by_net: Floats) -> Floats:
        """Charges or currents of every net, as those of the kept nets."""
        return np.asarray(by_net[:, self._kept] + by_net[:, self._fast] @ self._shares.T)

    def charges_at(self, volts: Floats) -> Floats:
        """The kept nets' charges in these states of the whole cell."""
        return self.gathered(self.bench.at(volts).charges)
