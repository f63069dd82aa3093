"""How a weight changes a cell's parameters.

Whole weights lie on a smooth curve. A string in series departs from it, since it has more gate
than current. Each string is measured once, and its departure is shared among the units beside it.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from behavioral.cells.arrays import buildable
from behavioral.cells.knobs import lattice, nearest_place
from behavioral.errors import InputError
from behavioral.stimulus import Floats

_WHOLE = (1.0, 2.0, 4.0, 8.0, 16.0, 32.0)
_ADDED = ("e_", "p_", "duration")
"""The timer has its own share of these, to which the weight's adds."""
_Smooth = Callable[[Floats, Mapping[str, Floats], Floats], Mapping[str, Floats]]


class WeightTable(NamedTuple):
    """For each weight that can be built, what takes a parameter there from a weight of 1."""

    factors: Mapping[str, Floats]
    terms: Mapping[str, Floats]

    def applied(self, values: Mapping[str, Any], weight: Any) -> dict[str, Any]:
        """The parameters that the weight changes."""
        place = nearest_place("weight", weight)
        scaled = {name: values[name] * factor[place] for name, factor in self.factors.items()}
        return scaled | {name: values[name] + term[place] for name, term in self.terms.items()}


def weights_to_measure() -> list[float]:
    """Some whole weights, and the one that stands for each of the others."""
    return sorted({*_WHOLE, *_references().values()})


def weight_table(
    measured: Mapping[str, Sequence[float]], known: Collection[str], smooth: _Smooth
) -> WeightTable:
    """From columns of parameters beside the column ``weight``; `smooth` interpolates them."""
    at = list(measured.get("weight", ()))
    columns = {name: np.array(each) for name, each in measured.items() if name != "weight"}
    if at != weights_to_measure() or any(
        name not in known or len(column) != len(at) for name, column in columns.items()
    ):
        raise InputError("by_weight must give parameters of the cell at each measured weight")
    weights, references = lattice("weight"), _references()
    wholes = {name: column[np.isin(at, _WHOLE)] for name, column in columns.items()}
    curves = smooth(np.array(_WHOLE), wholes, np.maximum(weights, 1))
    reference = np.array([references.get(weight, 1.0) for weight in weights])
    row, place = np.searchsorted(at, reference), nearest_place("weight", reference)
    factors, terms = {}, {}
    for name, column in columns.items():
        curve, unit = curves[name], wholes[name][0]
        if name.startswith(_ADDED) or (column <= 0).any():
            terms[name] = curve + column[row] - curve[place] - unit
        else:
            departure = (column[row] / curve[place] - 1) * reference / weights
            factors[name] = curve * (1 + departure) / unit
    return WeightTable(factors, terms)


def _references() -> dict[float, float]:
    """For each weight with a string: itself if that is all of it, or else the least such."""
    least: dict[tuple[str, bool], float] = {}
    return {
        weight: least.setdefault((array.string, array.whole > 0), weight)
        for weight, array in buildable("weight").items()
        if array.string
    }
