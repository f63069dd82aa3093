"""A model as it is being written, with each parameter's value at every point that is measured."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from behavioral.model import Model
from behavioral.model.expression import evaluate, names_in, parse_expression
from behavioral.stimulus import Floats


class Sheet:
    """A *point* is one setting of the knobs, or one shifted device. Arrays have a row for each."""

    def __init__(self, points: int) -> None:
        self._points = points
        self._lines: dict[str, list[str]] = {"ode": [], "formula": [], "plain": [], "constant": []}
        self._formulas: dict[str, str] = {}
        self.rates: dict[str, str] = {}
        self.values: dict[str, Floats] = {}
        self.linear: list[str] = []
        """The parameters that may change sign, and so have no logarithm."""
        self.pieces: list[Any] = []
        """The fitted functions, as `curves.Piece`."""
        self.fields: dict[str, Any] = {"inputs": [], "on_spike": {}, "initial": {}, "outputs": {}}

    def parameter(self, name: str, unit: str, values: ArrayLike, is_linear: bool = False) -> str:
        if name not in self.values:
            self._lines["constant"].append(f"{name} : {unit} (constant)")
            self.linear += [name] * is_linear
        self.values[name] = np.array(np.broadcast_to(values, self._points), float)
        return name

    def formula(self, name: str, text: str, unit: str) -> str:
        if name not in self._formulas:
            self._lines["formula"].append(f"{name} = {text} : {unit}")
        self._formulas[name] = text
        return name

    def ode(self, name: str, text: str, unit: str, is_held: bool = False) -> None:
        self.rates[name] = text
        self._lines["ode"].append(f"d{name}/dt = {text} : {unit}{' (unless refractory)' * is_held}")

    def variable(self, name: str, unit: str, is_input: bool = False) -> str:
        self._lines["plain"].append(f"{name} : {unit}")
        self.fields["inputs"] += [name] * is_input
        return name

    def has(self, variable: str) -> bool:
        return any(line.startswith(f"{variable} :") for line in self._lines["plain"])

    def scope(self, variables: Mapping[str, Any], point: int | None = None) -> "Scope":
        """These variables and the parameters, of all points or of one."""
        rows = (slice(None), None) if point is None else point
        parameters = {name: values[rows] for name, values in self.values.items()}
        return Scope(self._formulas, {**parameters, **variables})

    def model(self, name: str) -> Model:
        equations = "\n".join(line for lines in self._lines.values() for line in lines)
        return Model(name=name, equations=equations, **self.fields)


class Scope(dict[str, Any]):
    """Values by name. A formula is worked out when it is first read."""

    def __init__(self, formulas: Mapping[str, str], values: Mapping[str, Any]) -> None:
        super().__init__(values)
        self._formulas = formulas

    def __missing__(self, name: str) -> Any:
        self[name] = evaluate(self._formulas[name], self)
        return self[name]

    def changed(self, name: str, value: Any) -> "Scope":
        """With one value replaced. The formulas that do not follow it keep theirs."""
        stale = {name}
        for formula, text in self._formulas.items():  # Each is written after those that it reads.
            if _reads(text) & stale:
                stale.add(formula)
        kept = {key: old for key, old in self.items() if key not in stale}
        return Scope(self._formulas, kept | {name: value})


@lru_cache(maxsize=1024)
def _reads(text: str) -> set[str]:
    return names_in(parse_expression(text))


def stacked(rows: Sequence[ArrayLike]) -> Floats:
    """One array for all points. Those with fewer samples are filled up with their own again."""
    arrays = [np.asarray(each, float) for each in rows]
    shape = max(max(map(len, arrays)), 1), *arrays[0].shape[1:]
    return np.array([np.resize(array, shape) for array in arrays])


def stacked_weights(rows: Sequence[Floats]) -> Floats:
    """The weights that go with `stacked` samples: each point's squares add up to 1."""
    size = max(max(map(len, rows)), 1)
    return np.sqrt([np.pad(row / (row.sum() or 1.0), (0, size - len(row))) for row in rows])


def rms(weighted: Floats) -> float:
    """Of values that are multiplied by their weights, over the samples and then the points."""
    return float(np.sqrt(np.mean(np.sum(weighted**2, axis=-1))))


def filled(values: Floats, is_known: np.ndarray) -> Floats:
    """Points that have no value, such as those where a neuron is silent, take the nearest one's."""
    known = np.flatnonzero(is_known)
    return np.asarray(values[known[np.abs(np.arange(len(values))[:, None] - known).argmin(axis=1)]])


def total(terms: Sequence[str], zero: str) -> str:
    """A sum of terms, some of which may start with a minus sign."""
    return " + ".join(terms).replace("+ -", "- ") or zero
