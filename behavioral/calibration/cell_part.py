"""One cell's calibration: its model's parameters as functions of knobs and mismatch."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from behavioral.calibration.weights import WeightTable, weight_table
from behavioral.cells.arrays import MOST_STAGES, Kind, buildable
from behavioral.cells.cell import Cell
from behavioral.cells.knobs import nearest_place
from behavioral.cells.mismatch import BIAS_INSTANCE, mismatch_normals
from behavioral.errors import CalibrationError, InputError
from behavioral.files import STRICT
from behavioral.stimulus import Floats

BIAS_PREFIX = "bias/"
TRIM = "trim"
ARRAY_DEVICES = ("xwhole.m1", *(f"x{stage + 1}.m1" for stage in range(MOST_STAGES)))
_STENCIL = 4


@dataclass(frozen=True, eq=False)
class CellCalibration:
    """Parameters measured on a grid of knob values, and interpolated by cubics between them.

    Knobs are interpolated as logarithms, and so are parameters that are positive all over the
    grid, unless they are `linear`.
    """

    __pydantic_config__: ClassVar = STRICT

    cell: Cell
    netlist_hash: str
    grid: Mapping[str, Sequence[float]]
    parameters: Mapping[str, Sequence[float]]
    """One value per grid point, the last knob varying fastest."""
    sigmas: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """Per device, its sigma at each grid point. Shared ones start with ``bias/``.

    The array that a knob sizes is named as a whole, and has the sigma of one of its units.
    """
    sensitivities: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """Per device, each parameter's relative change per volt; under ``trim``, its exponent."""
    at_bounds: Sequence[str] = ()
    """Parameters whose fit ended on a bound."""
    by_weight: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """What a weight of whole units changes, at the other knobs' defaults. The column ``weight``
    lists the weights that were measured, and the grid has only the default one."""
    linear: Sequence[str] = ()
    """Parameters that may change sign. Their `sensitivities` are changes, not relative ones."""
    form: str = ""
    """The kind of model that was found for a cell whose declaration names none."""
    processes: Sequence[str] = ()
    """Those of a user's cell's MOSFETs."""
    score: Mapping[str, Any] = field(default_factory=dict)
    """How a user's cell agrees with ngspice."""
    misses: Sequence[str] = ()
    """The targets that it misses, and its unphysical values. With any, it must be `accepted`."""
    accepted: bool = False

    def __post_init__(self) -> None:
        if list(self.grid) != list(self.cell.knobs):
            raise InputError(f"the grid must have the knobs of cell '{self.cell.name}', in order")
        for name, points in self.grid.items():
            if not points or points[0] <= 0 or (np.diff(points) <= 0).any():
                raise InputError(f"the grid of '{name}' must be positive and increasing")
        for name, values in (*self.parameters.items(), *self.sigmas.items()):
            if len(values) != self.size:
                raise InputError(f"'{name}' has {len(values)} values for {self.size} grid points")
        for device, slopes in self.sensitivities.items():
            if (device != TRIM and device not in self.sigmas) or set(slopes) - {*self.parameters}:
                raise InputError(f"the sensitivities to '{device}' name something unmeasured")
        if self.by_weight:
            self._weight_table  # noqa: B018 (checks the columns)

    @property
    def size(self) -> int:
        """The number of grid points."""
        return math.prod(map(len, self.grid.values()))

    @property
    def grid_points(self) -> dict[str, Floats]:
        """Each knob's value at every grid point."""
        axes = np.meshgrid(*self.grid.values(), indexing="ij")
        return {name: axis.ravel() for name, axis in zip(self.grid, axes, strict=True)}

    def values(
        self,
        knobs: Mapping[str, ArrayLike],
        instance: str = "",
        mismatch_seeds: ArrayLike | None = None,
        trim: ArrayLike = 1.0,
    ) -> dict[str, Any]:
        """The model's parameters. Knobs, seeds and trim may be arrays that broadcast together.

        `trim` is what `Calibration.current_factor` gives for the chip.
        """
        knobs = self.cell.knob_values(knobs, instance)
        weights = self._weights(knobs, instance)
        values = _interpolate(self._parameter_table, weights)
        if self.by_weight:
            values |= self._weight_table.applied(values, knobs["weight"])
        if np.ndim(trim) or trim != 1:
            for name, exponent in self.sensitivities.get(TRIM, {}).items():
                values[name] = self._moved(name, values[name], exponent * np.log(trim))
        if mismatch_seeds is not None:
            for device, sigma in _interpolate(self._sigma_table, weights).items():
                shift = sigma * self._draw(device, knobs, instance, mismatch_seeds)
                for name, slope in self.sensitivities.get(device, {}).items():
                    values[name] = self._moved(name, values[name], slope * shift)
        return values

    def _moved(self, name: str, value: Any, change: Any) -> Any:
        return value + change if name in self._linear else value * np.exp(change)

    @cached_property
    def _linear(self) -> frozenset[str]:
        return frozenset(self.linear)

    def _draw(self, device: str, knobs: Mapping[str, Any], instance: str, seeds: ArrayLike) -> Any:
        """A device's shift in sigmas. That of an array is a weighted sum of its devices'."""
        knob = array_knob(self.cell, device)
        if knob is None or (kind := self.cell.knobs[knob].array) is None:
            owner = BIAS_INSTANCE if device.startswith(BIAS_PREFIX) else instance
            return mismatch_normals(seeds, owner, [device.removeprefix(BIAS_PREFIX)])[..., 0]
        normals = mismatch_normals(seeds, instance, [f"{device}.{name}" for name in ARRAY_DEVICES])
        return (normals * _spreads(kind)[nearest_place(kind, knobs[knob])]).sum(axis=-1)

    @cached_property
    def _weight_table(self) -> WeightTable:
        return weight_table(self.by_weight, self.parameters.keys(), _along)

    @cached_property
    def _parameter_table(self) -> "_Table":
        return _table(self.parameters, self._linear)

    @cached_property
    def _sigma_table(self) -> "_Table":
        return _table(self.sigmas)

    def _weights(self, knobs: Mapping[str, ArrayLike], instance: str) -> Floats:
        """How much each grid point counts, along the last axis."""
        weights = np.ones(1)
        for name, axis in self.grid.items():
            value = np.asarray(knobs[name], dtype=float)
            points = self.by_weight.get(name, axis)
            inside = (value >= points[0] * (1 - 1e-9)) & (value <= points[-1] * (1 + 1e-9))
            if not inside.all():
                raise CalibrationError(
                    f"node '{instance or self.cell.name}': {name} is {value[~inside].flat[0]:g}, "
                    f"and cell '{self.cell.name}' is calibrated from {points[0]:g} to "
                    f"{points[-1]:g}; stay in that range, or widen it in a copy of the cell's "
                    "declaration and run `spikesmith calibrate --cell`"
                )
            outer = weights[..., None] * _lagrange(tuple(axis), np.log(value))[..., None, :]
            weights = outer.reshape(*outer.shape[:-2], -1)
        return weights


def array_knob(cell: Cell, instance: str) -> str | None:
    """The knob that sizes an array of units, whose instance is named ``x`` and then the knob."""
    name = instance.rpartition(".")[2][1:]
    return name if name in cell.knobs and cell.knobs[name].array else None


@cache
def _spreads(kind: Kind) -> Floats:
    return np.array([array.spreads for array in buildable(kind).values()])


def _along(points: Floats, columns: Mapping[str, Floats], wanted: Floats) -> dict[str, Floats]:
    return _interpolate(_table(columns), _lagrange(tuple(points), np.log(wanted)))


_Table = tuple[list[str], Floats, NDArray[np.bool_]]


def _table(columns: Mapping[str, Sequence[float] | Floats], linear: Collection[str] = ()) -> _Table:
    values = np.array(list(columns.values()), dtype=float, ndmin=2)
    positive = np.asarray((values > 0).all(axis=1))
    positive[[row for row, name in enumerate(columns) if name in linear]] = False
    values[positive] = np.log(values[positive])
    return list(columns), values.T, positive


def _interpolate(table: _Table, weights: Floats) -> dict[str, Any]:
    names, values, positive = table
    if not names:
        return {}
    result = weights @ values
    np.exp(result, out=result, where=positive)
    return dict(zip(names, np.moveaxis(result, -1, 0), strict=True))


def _lagrange(points: tuple[float, ...], position: Floats) -> Floats:
    """Weights of the polynomial through the four grid points nearest to each position."""
    nodes, bases = _local_polynomials(points)
    interval = np.searchsorted(nodes[1:-1], position)
    powers = (position - nodes[interval])[..., None, None] ** np.arange(bases.shape[1])
    return np.asarray((powers @ bases[interval])[..., 0, :])


@cache
def _local_polynomials(points: tuple[float, ...]) -> tuple[Floats, Floats]:
    nodes = np.log(points)
    order = min(_STENCIL, len(nodes))
    bases = np.zeros((max(len(nodes) - 1, 1), order, len(nodes)))
    for interval, basis in enumerate(bases):
        first = min(max(interval - 1, 0), len(nodes) - order)
        stencil = slice(first, first + order)
        basis[:, stencil] = np.linalg.inv(np.vander(nodes[stencil] - nodes[interval], None, True))
    return nodes, bases
