"""The paper's noise, whose intensity D is a bare number in its units of pA and ms."""

import math
from dataclasses import dataclass

from behavioral.stimulus import Noise, NoiseKind
from behavioral.xor.task import INPUTS

_SIGMA_PER_D = {"additive": 1e-12, "multiplicative": 1.0, "ou": 1e-12 / math.sqrt(1e-3)}


@dataclass(frozen=True)
class InputNoise:
    """A kind of noise on the two input neurons. `theta`, in 1/s, pulls "ou" noise back to 0."""

    kind: NoiseKind = "multiplicative"
    common: bool = False
    theta: float = 1e3

    def at(self, intensity: float) -> tuple[Noise, ...]:
        """The noise of a stimulus, at the paper's D."""
        sigma = intensity * _SIGMA_PER_D[self.kind]
        return (Noise(INPUTS, sigma, self.kind, self.common, self.theta),) if intensity else ()

    def __str__(self) -> str:
        kind = "Ornstein-Uhlenbeck" if self.kind == "ou" else self.kind
        return f"{'common' if self.common else 'independent'} {kind}"
