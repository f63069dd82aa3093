"""Classifier: a trial with its boundary, threshold and normalisation frozen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Self, Unpack

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from behavioral.batch import Integers
from behavioral.engine import Engine, Options
from behavioral.errors import InputError
from behavioral.files import PathLike, validate
from behavioral.network import Network
from behavioral.plotting import new_figure
from behavioral.rates import Proportion
from behavioral.stimulus import Floats, Noise
from behavioral.xor.maps import OutputMap
from behavioral.xor.task import INPUTS, OUTPUT, Booleans, Trial, random_inputs, wanted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

B_RANGE = 0.3, 0.5
# Inputs come from separate streams, so that no seed scores a search on what it has seen.
TRAINING, SCORING = range(2)


class _Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    input_gain: float
    duration: Annotated[float, Field(gt=0)]
    b: Annotated[float, Field(ge=B_RANGE[0], le=B_RANGE[1])]
    h: Annotated[float, Field(gt=0, lt=1)]
    full_scale: Annotated[float, Field(gt=0)]


@dataclass(frozen=True)
class Classifier:
    """Answers HIGH where the output's spike count, over `full_scale`, exceeds `h`."""

    trial: Trial
    b: float
    h: float
    full_scale: float

    def __post_init__(self) -> None:
        check_boundary(self.b)

    @classmethod
    def fit(cls, trial: Trial, b: float, inputs: Floats, counts: Integers) -> Self:
        """Freeze the normalisation, and the h that does best on these training inputs."""
        full_scale = max(int(counts.max()), 1)
        right = right_answers_by_threshold(counts, wanted(inputs, b))[:full_scale]
        best = np.flatnonzero(right == right.max())
        return cls(trial, b, (int(best[len(best) // 2]) + 0.5) / full_scale, full_scale)

    def decide(self, counts: Integers) -> Booleans:
        return counts / self.full_scale > self.h

    def score(
        self,
        inputs: int = 20_000,
        seed: int = 0,
        engine: Engine | None = None,
        noise: Sequence[Noise] = (),
        **options: Unpack[Options],
    ) -> Proportion:
        """The accuracy on so many random inputs that no search has seen."""
        pairs = random_inputs(inputs, (SCORING, seed))
        answers = self.decide(self.trial.counts(pairs, engine, noise, **options))
        return Proportion(int(np.sum(answers == wanted(pairs, self.b))), inputs)

    def plot(self, engine: Engine | None = None, grid: int = 51) -> "Figure":
        figure, axes = new_figure(size=(5.2, 4.2))
        title = f"HIGH above {self.h * self.full_scale:g} spikes; b = {self.b:g}"
        OutputMap.of(self.trial, grid, engine).draw(axes, title, self.b)
        return figure

    def save(self, path: PathLike) -> None:
        """Write an ordinary network file, with these settings in its metadata."""
        self.trial.with_metadata(b=self.b, h=self.h, full_scale=self.full_scale).save(path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        network = Network.load(path)
        if "xor" not in network.metadata or not network.node_index.keys() >= {*INPUTS, OUTPUT}:
            raise InputError(f"{path}: not an XOR network; `xor search` and `xor cells` write them")
        own = validate(network.metadata["xor"], _Settings, f"{path}: metadata.xor")
        return cls(Trial(network, own.input_gain, own.duration), own.b, own.h, own.full_scale)


def check_boundary(b: float) -> None:
    if not B_RANGE[0] <= b <= B_RANGE[1]:
        raise InputError(f"b must be from {B_RANGE[0]} to {B_RANGE[1]}, got {b:g}")


def right_answers_by_threshold(counts: Integers, high: Booleans) -> Integers:
    """Entry k is the number of right answers if HIGH means more than k spikes."""
    size = int(counts.max()) + 1
    lows, highs = (np.bincount(counts[side], minlength=size).cumsum() for side in (~high, high))
    return np.asarray(lows + high.sum() - highs)
