"""Each claim of the paper, put to a measurement that decides it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from behavioral.quantities import format_quantity
from behavioral.slif.neuron import Slif
from behavioral.slif.pairs import PairTraces
from behavioral.slif.paper import MICROSECOND, MILLISECOND, REFERENCE, SYMBOLS, ParameterMap
from behavioral.slif.response import Array, Response, crossing

# A trend holds if this share of the steps between neighbouring map points follows it.
AGREEMENT = 0.95


class Claim(NamedTuple):
    paper: str
    ours: str
    holds: str


def check_claims(sweep: PairTraces, maps: list[ParameterMap]) -> list[Claim]:
    """`sweep` is the millisecond neuron at rising ISTs."""
    return [*_curve_claims(sweep), *_map_claims(maps)]


def _curve_claims(sweep: PairTraces) -> Iterator[Claim]:
    falls = np.diff(sweep.lif.max(axis=1)) < 0
    yield Claim(
        "A LIF's peak falls steadily with the IST",
        f"It falls at {falls.sum()} of {falls.size} steps",
        _yes(falls.all()),
    )
    shape = MILLISECOND.selectivity()
    short, middle, long = MILLISECOND.peak(np.array([0.5e-3, 3e-3, 7e-3])) - MILLISECOND.v_rest
    yield Claim(
        "A SLIF peaks higher at an IST of 3 ms than at 0.5 or 7 ms",
        f"{_volts(middle)} above rest, against {_volts(short)} and {_volts(long)}",
        _yes(middle > max(short, long)) + ", with gL fitted to it",
    )
    risen = (MILLISECOND.peak(shape.favourite_ist / 2) - shape.single_peak) / shape.amplitude
    yield Claim(
        "The peak rises linearly up to the favourite IST",
        f"{risen:.0%} of the rise is done at half the favourite IST",
        _yes(abs(risen - 0.5) < 0.1),
    )
    favourites = _favourites_of_window(2e-3, 3.5e-3)
    yield Claim(
        "The window is 2 to 3.5 ms and the favourite IST 3 ms",
        f"That window puts the favourite between {_seconds(favourites.min())} and "
        f"{_seconds(favourites.max())}, for τs/τm and gmax·τs/Cm from 0.001 to 100",
        _yes(favourites.min() <= 3e-3 <= favourites.max()),
    )
    fast = MICROSECOND.selectivity()
    yield Claim(
        "Other parameters give a microsecond IST and a thinner curve at the same amplitude",
        f"Cm and τs ÷ 1000: favourite {_seconds(fast.favourite_ist)}, timewidth "
        f"{_seconds(fast.timewidth)} for {_seconds(shape.timewidth)}, amplitude "
        f"{_volts(fast.amplitude)} for {_volts(shape.amplitude)}",
        _yes(fast.timewidth < shape.timewidth and np.isclose(fast.amplitude, shape.amplitude)),
    )


def _favourites_of_window(low: float, high: float) -> Array:
    ratios = np.logspace(-3, 2, 26)
    response = Response(ratios[:, None], ratios)
    favourite = response.peak()[0]
    edge = crossing(
        lambda x: response.level(x) >= response.level(x * high / low),
        favourite * low / high,
        favourite,
    )
    return low * favourite / edge


def _map_claims(maps: list[ParameterMap]) -> Iterator[Claim]:
    def steps(measure: str, parameter: str) -> Array:
        return np.concatenate([one.steps(measure, parameter) for one in maps])

    for parameter, measure, sign, effect in (
        ("c_m", "amplitude", 1, "raises the amplitude"),
        ("c_m", "timewidth", -1, "narrows the timewidth"),
        ("c_m", "favourite_ist", 1, "lengthens the favourite IST"),
        ("g_l", "amplitude", -1, "lowers the amplitude"),
        ("g_l", "timewidth", -1, "narrows the timewidth"),
        ("g_l", "favourite_ist", -1, "shortens the favourite IST"),
        ("tau_s", "amplitude", -1, "lowers the amplitude"),
        ("tau_s", "timewidth", 1, "widens the timewidth"),
    ):
        relative = sign * steps("relative_width", parameter) if measure == "timewidth" else None
        paper = f"A larger {SYMBOLS[parameter]} {effect}"
        yield _trend(paper, sign * steps(measure, parameter), relative)

    by_tau, slow = _hundredfold(REFERENCE, "tau_s"), _hundredfold(MILLISECOND, "tau_s")
    yield Claim(
        "τs has almost no effect on the favourite IST",
        f"100 × τs moves it {by_tau:.1f} × around the reference set (100 × Cm: "
        f"{_hundredfold(REFERENCE, 'c_m'):.0f} ×), and {slow:.0f} × around the 3 ms set",
        _yes(True)
        if max(by_tau, slow) < 1.5
        else "weak only where τs ≫ τm"
        if by_tau < 5
        else "no",
    )
    amplitude, width, relative = (
        np.concatenate([steps(measure, parameter) for parameter in SYMBOLS])
        for measure in ("amplitude", "timewidth", "relative_width")
    )
    yield _trend(
        "Whatever raises the amplitude also narrows the timewidth",
        -amplitude * width,
        -amplitude * relative,
    )


def _trend(paper: str, agreeing: Array, relative: Array | None) -> Claim:
    """`agreeing` is positive at each step that follows the claim, and NaN where undefined."""

    def share(changes: Array) -> float:
        return float((changes[np.isfinite(changes)] > 0).mean())

    ours = f"True at {share(agreeing):.0%} of {np.isfinite(agreeing).sum()} steps"
    holds = _yes(share(agreeing) >= AGREEMENT)
    if relative is not None:
        ours += f"; for timewidth ÷ IST, {share(relative):.0%}"
        if share(agreeing) < AGREEMENT <= share(relative):
            holds = "only for timewidth ÷ IST"
    return Claim(paper, ours, holds)


def _hundredfold(neuron: Slif, parameter: str) -> float:
    varied = replace(neuron, **{parameter: getattr(neuron, parameter) * np.array([0.1, 10])})
    low, high = varied.selectivity().favourite_ist
    return float(high / low)


def _yes(holds: object) -> str:
    return "yes" if holds else "no"


def _volts(value: float | Array) -> str:
    return format_quantity(float(value), "V")


def _seconds(value: float | Array) -> str:
    return format_quantity(float(value), "s")
