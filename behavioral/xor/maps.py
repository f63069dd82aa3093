"""OutputMap: a circuit's output over the square of inputs, and the paper's scores of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

from behavioral.engine import Engine, Options
from behavioral.plotting import new_figure
from behavioral.stimulus import Floats, Noise
from behavioral.xor.task import Trial, accuracy, grid_inputs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Towards b = 0 or 1 nearly every answer is LOW, and silence would score best.
B_VALUES = np.arange(10, 31) / 50
H_VALUES = np.arange(1, 20) / 20

Boundary = tuple[float, float]
"""(b, h)"""


@dataclass(frozen=True, eq=False)
class OutputMap:
    """Spike counts, or a ReLU network's activation. Rows are x0 and columns x1."""

    values: Any
    label: str = "output spikes"

    @classmethod
    def of(
        cls,
        trial: Trial,
        grid: int,
        engine: Engine | None = None,
        noise: Sequence[Noise] = (),
        **options: Unpack[Options],
    ) -> Self:
        return cls(trial.counts(grid_inputs(grid), engine, noise, **options).reshape(grid, grid))

    @classmethod
    def mirrored(cls, trial: Trial, grid: int, engine: Engine | None = None) -> Self:
        """The map without noise of a circuit that treats its inputs alike, for half the work."""
        rows, columns = np.triu_indices(grid)
        counts = trial.counts(grid_inputs(grid)[rows * grid + columns], engine)
        values = np.empty((grid, grid), counts.dtype)
        values[rows, columns] = values[columns, rows] = counts
        return cls(values)

    def accuracy(self, b: float, h: float) -> float:
        return float(accuracy(self.values.ravel(), grid_inputs(len(self.values)), b, h))

    def accuracies(self) -> Floats:
        """The accuracy at each of B_VALUES (rows) and H_VALUES (columns)."""
        return self._accuracies

    @cached_property
    def _accuracies(self) -> Floats:
        inputs = grid_inputs(len(self.values))
        return np.array([accuracy(self.values.ravel(), inputs, b, H_VALUES) for b in B_VALUES])

    def best_boundary(self) -> Boundary:
        row, column = divmod(int(self.accuracies().argmax()), len(H_VALUES))
        return float(B_VALUES[row]), float(H_VALUES[column])

    def plot(self) -> "Figure":
        figure, axes = new_figure(size=(5.2, 4.2))
        self.draw(axes)
        return figure

    def draw(self, axes: Any, title: str = "", b: float | None = None) -> None:
        axis = np.linspace(0, 1, len(self.values))
        draw_field(axes, axis, axis, self.values, self.label)
        axes.set(xlabel="$x_1$", ylabel="$x_0$", title=title, aspect="equal")
        for line in () if b is None else (axes.axhline, axes.axvline):
            line(b, color="white", linewidth=0.8, linestyle="--")

    def draw_accuracies(self, axes: Any, title: str) -> None:
        draw_field(axes, H_VALUES, B_VALUES, 100 * self.accuracies(), "accuracy, %")
        axes.plot(*self.best_boundary()[::-1], "r+", markersize=10)
        axes.set(xlabel="h", ylabel="b", title=title)


def draw_field(axes: Any, columns: Any, rows: Any, values: Any, label: str) -> None:
    axes.grid(False)
    mesh = axes.pcolormesh(columns, rows, values, shading="nearest", rasterized=True)
    axes.figure.colorbar(mesh, ax=axes, label=label, shrink=0.85)
