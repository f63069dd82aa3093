"""Fitting a function of a few voltages with as few terms as its tolerance allows.

Straight lines are tried first, then curves, then products. Every point gets the same terms.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from behavioral.model.curve import curve_basis
from behavioral.model.expression import evaluate
from behavioral.stimulus import Floats
from circuits.calibrate.own.sheet import Sheet, rms, total

_COUNTS = (4, 6, 9, 13, 19)
_MOST_VALUES = 36
_NARROW = 0.04
"""Volts. Over less than this, nothing bends."""
_PULL, _STIFFNESS = 0.02, 0.1
"""The errors, in tolerances, that a term and a curve's bend count as if they are the size of the
whole function. They decide what the samples leave open."""


class Axis(NamedTuple):
    """Something that a function may depend on. One with no range only has a straight line."""

    line: str
    """As a plain number that is about 0 in the middle of its range."""
    text: str = ""
    low: str = ""
    high: str = ""
    is_gap: bool = False


class Term(NamedTuple):
    """A line, or a curve of `knots` values, times the lines of its `factors`."""

    axis: Axis
    knots: int = 0
    factors: tuple[Axis, ...] = ()

    @property
    def size(self) -> int:
        # The function's constant stands for a lone curve's first value.
        return self.knots - (not self.factors) if self.knots else 1


class Fit(NamedTuple):
    """A function at each point: a constant, and then the values of its terms."""

    terms: Sequence[Term]
    values: Floats
    firmness: Floats
    """The quadratic form that gives the squared error of a change, in units of the present one."""


class Piece(NamedTuple):
    """A function in a model."""

    fit: Fit
    parameters: Sequence[str]
    """The first is the constant, or for an exponent the size that multiplies its exponential."""


def voltage_axis(text: str, values: Floats, high: str = "", is_gap: bool = False) -> Axis:
    """The axis of a voltage that takes these values, or that runs up to the parameter `high`."""
    least, most = float(values.min()), float(values.max())
    middle = round((least + most) / 2, 1 - int(np.log10(min(most - least, 0.1) + 1e-7)))
    line = f"({f'({text})' if is_gap else text}/volt - {middle:g})".replace("- -", "+ ")
    if most - least < _NARROW:
        return Axis(line, is_gap=is_gap)
    return Axis(line, text, f"{least + 0:.2f}*volt", high or f"{most:.2f}*volt", is_gap)


def with_gaps(axes: Sequence[Axis], scope: Mapping[str, Any]) -> list[Axis]:
    """These axes, and the difference between each two voltages, which is what a MOSFET feels."""
    volts = [axis.text for axis in axes if axis.low.endswith("volt")]
    gaps = [f"{one} - {other}" for one, other in combinations(volts, 2)]
    return [*axes, *(voltage_axis(gap, evaluate(gap, scope), is_gap=True) for gap in gaps)]


class Fitter:
    """Fits functions on one set of samples. The points `leads` choose the terms."""

    def __init__(self, scope: Mapping[str, Any], shape: tuple[int, ...], leads: Sequence[int]):
        self._scope, self._shape, self.leads = scope, shape, list(leads)
        self._bases: dict[tuple[Axis, int, bool], Floats] = {}

    def choose(self, target: Floats, weights: Floats, axes: Sequence[Axis]) -> list[Term]:
        """Terms that bring the weighted error under 1, or as near to that as is worth while."""
        target, weights = target[self.leads], weights[self.leads]
        spread = _spread(target, weights)
        terms: list[Term] = []
        while True:
            design, gram, coefficients = self._solved(terms, target, weights, spread, True)
            missed = target * weights - (design @ coefficients)[..., 0]
            error, size = rms(missed) ** 2, sum(term.size for term in terms)
            if error <= 1 or size >= _MOST_VALUES:
                break
            inverse, best = np.linalg.inv(gram), (0.0, terms)
            for term in _candidates(terms, axes):
                columns = self._columns(term, True) * weights[..., None]
                shared, across = design.mT @ columns, columns.mT
                own = across @ columns - shared.mT @ inverse @ shared + self._penalty(term, spread)
                pull = across @ missed[..., None]
                # Nothing is gained below the tolerance, so the smallest term that reaches it wins.
                gain = min(float(np.mean(pull.mT @ np.linalg.solve(own, pull))), error - 0.95)
                others = [other for other in terms if not _replaces(term, other)]
                added = term.size + sum(other.size for other in others) - size
                worth = -np.log1p(-gain / error) / (added + 2)
                if worth > best[0]:
                    best = worth, [*others, term]
            if best[0] < 0.008 or best[1] == terms:
                break
            terms = best[1]
        for term in sorted(terms, key=lambda term: -term.size):
            fewer = [other for other in terms if other != term]
            design, _, coefficients = self._solved(fewer, target, weights, spread, True)
            if rms(target * weights - (design @ coefficients)[..., 0]) ** 2 <= max(1, 1.02 * error):
                terms = fewer
        return terms

    def fit(self, target: Floats, weights: Floats, axes: Sequence[Axis]) -> Fit:
        return self.solve(self.choose(target, weights, axes), target, weights)

    def solve(self, terms: Sequence[Term], target: Floats, weights: Floats) -> Fit:
        """What one point's samples leave open follows the other points."""
        spread = _spread(target, weights)
        design, gram, first = self._solved(terms, target, weights, spread, False)
        usual = np.median(first[weights.any(axis=1)], axis=0)
        pull = design.mT @ (target * weights)[..., None] + (gram - design.mT @ design) @ usual
        values = np.linalg.solve(gram, pull)
        error = rms((target * weights - (design @ values)[..., 0])[self.leads])
        return Fit(terms, values[..., 0], gram / max(error, 1) ** 2)

    def value(self, fit: Fit) -> Floats:
        return np.asarray((self.design(fit.terms) @ fit.values[..., None])[..., 0])

    def _solved(
        self, terms: Sequence[Term], target: Floats, weights: Floats, spread: float, leading: bool
    ) -> tuple[Floats, Floats, Floats]:
        design = self.design(terms, leading) * weights[..., None]
        gram, first = design.mT @ design, 1
        gram[:, 0, 0] += 1e-9 / spread**2
        for term in terms:
            own = slice(first, first := first + term.size)
            gram[:, own, own] += self._penalty(term, spread)
        values = np.linalg.solve(gram, design.mT @ (target * weights)[..., None])
        return design, gram, np.asarray(values, float)

    def design(self, terms: Sequence[Term], leading: bool = False) -> Floats:
        """What each value multiplies, by point and sample."""
        ones = np.ones((len(self.leads) if leading else self._shape[0], self._shape[1], 1))
        return np.concatenate([ones, *(self._columns(term, leading) for term in terms)], axis=-1)

    def _columns(self, term: Term, leading: bool) -> Floats:
        columns = self._basis(term.axis, term.knots, leading)[..., -term.size :]
        for factor in term.factors:
            columns = columns * self._basis(factor, 0, leading)
        return columns

    def _basis(self, axis: Axis, count: int, leading: bool) -> Floats:
        if (key := (axis, count, leading)) not in self._bases:
            text = f"({axis.text} - {axis.low})/({axis.high} - {axis.low})" if count else axis.line
            place = np.broadcast_to(evaluate(text, self._scope), self._shape)
            place = place[self.leads] if leading else place
            self._bases[key] = curve_basis(place, 0, 1, count) if count else place[..., None]
        return self._bases[key]

    def _penalty(self, term: Term, spread: float) -> Floats:
        lines = (*term.factors, *([] if term.knots else [term.axis]))
        scale = np.prod([np.std(self._basis(axis, 0, True)) + 1e-6 for axis in lines]) / spread
        bends = np.diff(np.eye(max(term.knots, 1)), 2, axis=0)[:, -term.size :]
        return np.asarray(
            scale**2 * (_PULL**2 * np.eye(term.size) + _STIFFNESS**2 * bends.T @ bends)
        )


def written(sheet: Sheet, name: str, fit: Fit, constant: str) -> list[str]:
    """The terms as text, with parameters ``NAME_1`` and so on. The constant is the caller's."""
    parameters = [
        sheet.parameter(f"{name}_{number}", "1", column, is_linear=True)
        for number, column in enumerate(fit.values.T[1:], start=1)
    ]
    sheet.pieces.append(Piece(fit, [constant, *parameters]))
    names, terms = iter(parameters), fit.terms
    texts = []
    for term in terms:
        axis, values = term.axis, [next(names) for _ in range(term.size)]
        text = f"{values[0]}*{axis.line}"
        if term.knots:
            values = ["0"] * (term.knots - term.size) + values
            text = f"curve({axis.text}, {axis.low}, {axis.high}, {', '.join(values)})"
        texts.append("*".join([text, *(factor.line for factor in term.factors)]))
    return texts


def written_sum(sheet: Sheet, name: str, fit: Fit) -> str:
    """The whole function as a plain number."""
    constant = sheet.parameter(f"{name}_0", "1", fit.values[:, 0], is_linear=True)
    text = total([constant, *written(sheet, name, fit, constant)], "")
    return f"({text})" if fit.terms else text


def _spread(target: Floats, weights: Floats) -> float:
    return float(np.std(target[weights > 0]) + 1 / np.sqrt(np.sum(weights**2, axis=1).max()))


def _replaces(term: Term, other: Term) -> bool:
    return (term.axis, term.factors) == (other.axis, other.factors)


def _candidates(terms: Sequence[Term], axes: Sequence[Axis]) -> Iterator[Term]:
    plain = [axis for axis in axes if not axis.is_gap]
    seeds = [Term(axis) for axis in axes]
    for term in terms:
        if len(term.factors) < 2:
            seeds += [Term(term.axis, 0, tuple(sorted((*term.factors, axis)))) for axis in plain]
    counts = dict.fromkeys(seeds, -1) | {term._replace(knots=0): term.knots for term in terms}
    for seed, count in counts.items():
        if count < 0 and not (seed.axis.is_gap and not seed.factors):
            yield seed
        if seed.axis.text and seed.axis not in seed.factors:
            finer = [each for each in _COUNTS if each > count]
            chosen = finer[:3:2] if count > 0 else finer[1:2] if seed.factors else finer[:4]
            yield from (seed._replace(knots=each) for each in chosen)
