"""FrontEndModel: what ngspice measured of one front end, on one chip, at one condition."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from behavioral.files import STRICT
from behavioral.front_end.design import FrontEnd, dbm_of, watts_of

MAX_LEVEL_DBM = 0.0
"""The strongest signal for which the detector is measured."""
TRUSTED_LEVEL_DBM = -35.0
"""Above it the output is too flat for the model to say what a pulse adds to a steady carrier."""


@dataclass(frozen=True)
class Detector:
    """The match and the charge pump, as a source behind a resistance."""

    __pydantic_config__: ClassVar = STRICT

    levels_dbm: tuple[float, ...]
    drops: tuple[float, ...]
    """How far a steady carrier at each level lowers the output, in volts."""
    input_conductance: float
    input_capacitance: float
    resistance: float
    capacitance: float
    """The pump's own, as its output sees it."""

    def drop(self, watts: Any) -> Any:
        """The output's fall for an available power. Below the lowest level it is in proportion."""
        least = watts_of(self.levels_dbm[0])
        levels = dbm_of(np.maximum(watts, least))
        drops = np.exp(np.interp(levels, self.levels_dbm, np.log(self.drops)))
        return drops * np.minimum(watts / least, 1.0)


@dataclass(frozen=True)
class Amplifier:
    __pydantic_config__: ClassVar = STRICT

    rest: float
    """The output's voltage with no signal."""
    current: float
    transconductance: float
    conductance: float
    capacitance: float
    input_capacitance: float
    coupling: float
    restoring: float
    """The conductance from its output to its gate."""
    noise: float
    """Its own, at its input, in volts per root hertz."""


@dataclass(frozen=True)
class Slicer:
    __pydantic_config__: ClassVar = STRICT

    threshold: float
    """Above the amplifier's rest."""
    release: float
    """Where a pulse ends, also above that rest."""
    rise_time: float
    """How long it takes to turn on with twice the current of its threshold."""
    fall_time: float
    """How long it takes to turn off with none."""


@dataclass(frozen=True)
class FrontEndModel:
    """The parameters of a front end's equations, in SI units."""

    __pydantic_config__: ClassVar = STRICT

    design: FrontEnd
    thermal_voltage: float
    detector: Detector
    amplifier: Amplifier
    slicer: Slicer
    power: Mapping[str, float]
    """Watts that each block draws with no signal."""

    def selectivity(self, offset: float) -> float:
        """The share of a carrier's power that the match passes, `offset` hertz from its centre."""
        detector, design = self.detector, self.design
        at = (
            design.transfer(
                complex(
                    detector.input_conductance,
                    2 * math.pi * (design.carrier + away) * detector.input_capacitance,
                ),
                away,
            )
            for away in (offset, 0.0)
        )
        return float(next(at) / next(at))

    @property
    def gain(self) -> float:
        """From the detector's source to the amplifier's output, for a weak pulse."""
        amplifier = self.amplifier
        loop = 1 + amplifier.transconductance * self.detector.resistance
        return amplifier.transconductance / (amplifier.conductance + loop * amplifier.restoring)

    @property
    def threshold_dbm(self) -> float:
        """About the level at which a long pulse just reaches the slicer's threshold."""
        per_watt = self.detector.drops[0] / watts_of(self.detector.levels_dbm[0])
        return float(dbm_of(max(self.slicer.threshold, 1e-6) / (self.gain * per_watt)))
