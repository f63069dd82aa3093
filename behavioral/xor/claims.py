"""The paper's claims beside our figures. Every verdict is computed from the study."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from behavioral.stimulus import Floats
from behavioral.xor import paper as p
from behavioral.xor.figures import STRONG
from behavioral.xor.maps import OutputMap
from behavioral.xor.noise import InputNoise
from behavioral.xor.task import grid_inputs, wanted

TOLERANCE = 0.01
"""A published accuracy reproduces if ours is within one percentage point."""
_SILENT_BELOW = 0.3


class Claim(NamedTuple):
    figure: str
    paper: str
    ours: str
    reproduces: bool


def claims(study: p.PaperStudy) -> list[Claim]:
    groups = _quiet_claims, _synapse_claims, _noise_kind_claims, _common_noise_claims
    return [claim for group in groups for claim in group(study)]


def _quiet_claims(study: p.PaperStudy) -> Iterator[Claim]:
    for name, boundary, published in (
        (p.RELU, p.RELU_BOUNDARY, 0.8374),
        (p.FAST, p.SPIKING_BOUNDARY, 0.955),
    ):
        ours = study.quiet_map(name).accuracy(*boundary)
        gap = ours - published
        claim = f"{name} scores {100 * published:g}% at {boundary}"
        yield Claim("2", claim, f"{ours:.1%}, {_points(gap)}", abs(gap) <= TOLERANCE)
    scores = study.gain_accuracies[p.FAST]
    row, column = divmod(int(scores.argmax()), scores.shape[1])
    theirs = scores[np.isin(p.INPUT_GAINS, (5, 6))][:, p.WEIGHT_GAINS == 110].max()
    yield Claim(
        "text",
        f"The best gains at {p.RELU_BOUNDARY} are (5, 110) or (6, 111)",
        f"({p.INPUT_GAINS[row]:g}, {p.WEIGHT_GAINS[column]:g}) with {scores.max():.1%}; "
        f"the better of (5, 110) and (6, 110) has {theirs:.1%}",
        bool(scores.max() - theirs <= TOLERANCE),
    )
    relu = study.quiet_map(p.RELU).values.ravel()
    leaky, quiet, noisy = (
        np.corrcoef(relu, study.sweeps[name, p.COMMON].mean_map(d).values.ravel())[0, 1]
        for name, d in ((p.STATIC, 0.0), (p.NON_LEAKY, 0.0), (p.NON_LEAKY, STRONG))
    )
    yield Claim(
        "S2",
        "With noise, the non-leaky network's output is like the ReLU network's",
        f"Correlation {noisy:.2f} at D = {STRONG:g} and {quiet:.2f} without; leaky {leaky:.2f}",
        bool(noisy > max(0.9, leaky)),
    )
    relu_gain, gain = (
        max(_gain(study.sweeps[name, p.COMMON].curve(at)[0]) for at in p.FIGURE_3_BOUNDARIES)
        for name in (p.RELU, p.FAST)
    )
    yield Claim(
        "3",
        "Noise helps some of four boundaries, and the spiking network more",
        f"At best {_points(gain)} spiking, {_points(relu_gain)} ReLU",
        gain > max(relu_gain, TOLERANCE),
    )


def _synapse_claims(study: p.PaperStudy) -> Iterator[Claim]:
    fast, medium, slow = (_contrast(study.quiet_map(n)) for n in (p.FAST, p.MEDIUM, p.SLOW))
    yield Claim(
        "4",
        "The longest τ_syn has the most contrast",
        f"{fast:.2f}, {medium:.2f} and {slow:.2f} at 1, 5 and 10 ms",
        slow > max(fast, medium),
    )
    sweeps = [study.sweeps[name, p.COMMON] for name in (p.FAST, p.SLOW, p.STATIC)]
    shifts = [[_onset(sweep.mean_map(d)) for d in (0.0, STRONG)] for sweep in sweeps]
    yield Claim(
        "5",
        "Noise lowers the weakest input that fires, with every synapse",
        "; ".join(
            f"{name} {before:g} to {after:g}"
            for name, (before, after) in zip(("1 ms", "10 ms", "static"), shifts, strict=True)
        ),
        all(after < before for before, after in shifts),
    )
    fast, slow, static = (_contrast(sweep.mean_map(STRONG)) for sweep in sweeps)
    yield Claim(
        "5",
        "A long τ_syn keeps the most contrast in noise",
        f"{slow:.2f}, against {fast:.2f} at 1 ms and {static:.2f} static",
        slow > max(fast, static),
    )
    static, fast = (
        max(_gain(sweep.curve(at)[0]) for at in sweep.best_boundaries())
        for sweep in (sweeps[2], sweeps[0])
    )
    for claim, gain, holds in (
        ("Static synapses gain at most 3 points from noise", static, static <= 0.03 + TOLERANCE),
        ("Dynamic synapses gain more, up to 17 points", fast, fast > max(static, 0.17 - TOLERANCE)),
    ):
        yield Claim("6", claim, f"Up to {_points(gain)}", holds)


def _noise_kind_claims(study: p.PaperStudy) -> Iterator[Claim]:
    kinds = p.ADDITIVE, p.INDEPENDENT, p.COLOURED
    additive, multiplicative, coloured = (
        _weak_input_rate(study.sweeps[p.FAST, noise].mean_map(STRONG)) / study.size.duration
        for noise in kinds
    )
    yield Claim(
        "7",
        "At equal D, coloured noise is the strongest and additive the weakest",
        f"Inputs below {_SILENT_BELOW} give {coloured:.1f} Hz coloured, "
        f"{multiplicative:.1f} Hz multiplicative, {additive:.1f} Hz additive",
        coloured > multiplicative > additive,
    )
    peaks = [curve.max() for curve in _helped_curves(study, p.FAST, p.COLOURED)]
    yield Claim("8", "Coloured noise peaks at 87 to 93%", _span(peaks), _within(peaks, 0.87, 0.93))
    poor = study.sweeps[p.FAST, p.INDEPENDENT].best_boundary(2 * STRONG)
    white, scaled = (
        study.sweeps[p.FAST, noise].curve(poor)[0][p.INTENSITIES.index(STRONG)]
        for noise in kinds[:2]
    )
    yield Claim(
        "8",
        "Additive noise helps less than multiplicative at equal D",
        f"{white:.1%} against {scaled:.1%} at {poor}, D = {STRONG:g}",
        bool(white + TOLERANCE < scaled),
    )


def _common_noise_claims(study: p.PaperStudy) -> Iterator[Claim]:
    strong = p.INTENSITIES.index(STRONG)
    curves = _helped_curves(study, p.SLOW, p.INDEPENDENT, STRONG)
    scores = [curve[strong] for curve in curves]
    claim = f"Multiplicative noise of D = {STRONG:g} lifts poor boundaries to 92 to 95%"
    yield Claim("9", claim, f"{_span(scores)} with {p.SLOW}", _within(scores, 0.92, 0.95))
    (fast, error), (slow, _) = (_common_minus_independent(study, n) for n in (p.FAST, p.SLOW))
    yield Claim(
        "9",
        "At a poor boundary, independent noise is better when weak and common when strong",
        "Common minus independent: "
        + ", ".join(
            f"{100 * fast[k]:+.1f} ± {100 * error[k]:.1f} points at D = {p.INTENSITIES[k]:g}"
            for k in (1, -1)
        ),
        bool(fast[1] < -error[1] and fast[-1] > error[-1]),
    )
    gaps = np.abs(fast).max(), np.abs(slow).max()
    yield Claim(
        "9",
        "That gap is smaller with a long τ_syn",
        f"{100 * gaps[1]:.1f} points, against {100 * gaps[0]:.1f} ± {100 * error.max():.1f}",
        bool(gaps[1] < gaps[0] - error.max()),
    )


def _helped_curves(
    study: p.PaperStudy, name: str, noise: InputNoise, up_to: float = np.inf
) -> list[Floats]:
    """The curves of the boundaries that are best at some D up to `up_to`, but not at 0."""
    sweep = study.sweeps[name, noise]
    best = {sweep.best_boundary(intensity) for intensity in p.INTENSITIES if intensity <= up_to}
    lower = sorted(boundary for boundary in best if boundary[0] < sweep.best_boundary(0.0)[0])
    return [sweep.curve(boundary)[0] for boundary in lower]


def _common_minus_independent(study: p.PaperStudy, name: str) -> tuple[Floats, Floats]:
    """The difference in accuracy at the lowest of the best boundaries, and its 95% half-width."""
    poor = min(study.sweeps[name, p.INDEPENDENT].best_boundaries())
    common, independent = (study.sweeps[name, n].curve(poor) for n in (p.COMMON, p.INDEPENDENT))
    return common[0] - independent[0], np.hypot(common[1], independent[1])


def _onset(output: OutputMap) -> float:
    """The least x1 that gives a tenth of the largest output while x0 is 0."""
    edge = output.values[0]
    return round(float(np.argmax(edge > 0.1 * edge.max()) / (len(edge) - 1)), 2)


def _contrast(output: OutputMap) -> float:
    """(HIGH - LOW)/(HIGH + LOW) of the mean outputs, at the map's best b."""
    high = wanted(grid_inputs(len(output.values)), output.best_boundary()[0])
    above, below = output.values.ravel()[high].mean(), output.values.ravel()[~high].mean()
    return float((above - below) / (above + below))


def _weak_input_rate(output: OutputMap) -> float:
    weak = np.linspace(0, 1, len(output.values)) < _SILENT_BELOW
    return float(output.values[np.ix_(weak, weak)].mean())


def _gain(curve: Floats) -> float:
    return float(curve.max() - curve[0])


def _within(values: list[float], low: float, high: float) -> bool:
    return bool(values and low - TOLERANCE <= min(values) and max(values) <= high + TOLERANCE)


def _span(values: list[float]) -> str:
    ends = dict.fromkeys(f"{end(values):.1%}" for end in (min, max) if values)
    return " to ".join(ends) or "Noise moved no boundary"


def _points(difference: float) -> str:
    return f"{100 * difference:+.1f} points"
