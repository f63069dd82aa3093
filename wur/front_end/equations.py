"""Equations: one front end at work, from the detector's source to the slicer's edges."""

import math

import numpy as np

from behavioral.front_end import FrontEndModel
from behavioral.jit.array_kernel import ArrayKernel
from behavioral.stimulus import Floats

_follow = ArrayKernel("from wur.front_end.loop import follow as function")
_STEPS_PER_RESPONSE = 8
_LIFT_RATE = 33.0
"""Volts a second at which one unit of current recharges the restoring gate."""
_ELECTRON = 1.602176634e-19
_STATE = np.dtype(
    [
        *((name, float) for name in ("envelope", "coupled", "lift", "out", "progress")),
        ("is_high", int),
    ]
)


def response_time(model: FrontEndModel) -> float:
    """The time constant of the amplifier's output."""
    return model.amplifier.capacitance / model.amplifier.conductance


def longest_step(model: FrontEndModel) -> float:
    return response_time(model) / _STEPS_PER_RESPONSE


class Equations:
    """It starts at rest. How the drops are cut into pieces changes nothing.

    With a `seed` of None it has no noise.
    """

    def __init__(self, model: FrontEndModel, step: float, seed: int | None = 0) -> None:
        detector, amplifier, slicer = model.detector, model.amplifier, model.slicer
        farads = detector.capacitance + amplifier.input_capacitance
        steps = step / (detector.resistance * farads)
        variance = _ELECTRON * model.thermal_voltage / farads
        values = {
            "step": step,
            "share": -math.expm1(-steps),
            "small_share": -math.expm1(-steps / 16),
            "resistance": detector.resistance,
            "detector_noise": math.sqrt(-variance * math.expm1(-2 * steps)),
            "amplifier_noise": amplifier.noise / math.sqrt(2 * step),
            "thermal": model.thermal_voltage,
            "slope": amplifier.current / amplifier.transconductance,
            "per_coupling": 1 / amplifier.coupling,
            "lift_rate": _LIFT_RATE * model.design.amplifier["restore"],
            **{
                name: getattr(amplifier, name)
                for name in ("rest", "current", "conductance", "capacitance", "restoring")
            },
            "threshold": slicer.threshold,
            "release": slicer.release,
            "rise": slicer.rise_time,
            "fall": slicer.fall_time,
        }
        self.step = step
        self._parameters = np.array([tuple(values.values())], [(name, float) for name in values])
        self._state = np.zeros(1, _STATE)
        self._random = None if seed is None else np.random.Generator(np.random.SFC64([seed, 2]))

    def advance(self, drops: Floats, trace: bool = False) -> tuple[Floats, Floats, Floats]:
        """The rises and the falls, in seconds from the first step, and the amplifier's output."""
        count = len(drops)
        normals = np.zeros((count, 2), np.float32)
        if self._random is not None:
            self._random.standard_normal(dtype=np.float32, out=normals)
        edges, found = np.empty((2, count)), np.zeros(2, np.int64)
        outputs = np.empty(count if trace else 0)
        drops = np.ascontiguousarray(drops, float)
        _follow(self._parameters, self._state, drops, normals, edges, found, outputs)
        return edges[0, : found[0]] * self.step, edges[1, : found[1]] * self.step, outputs


def by_input(inputs: tuple[str, ...], rises: Floats, falls: Floats) -> dict[str, Floats]:
    """The spikes of a network's inputs. The slicer cannot tell a strong pulse, so all count."""
    return {name: falls if name == "fall" else rises for name in inputs}
