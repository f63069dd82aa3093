"""A grid's settings as a JSON file, with NEST's names and units: ms, mV, pA and pF."""

import math
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from behavioral.engine import Engine
from behavioral.files import PathLike, load_json
from behavioral.progress import Progress, no_progress
from behavioral.xor.circuit import Circuit
from behavioral.xor.maps import OutputMap
from behavioral.xor.task import MAX_GRID

MAX_CONFIG_BYTES = 1_000_000
MAX_CIRCUIT_STEPS = 2 * 10**12
_MILLI, _PICO = 1e-3, 1e-12
_TICS_PER_MS = 1000

_Positive = Annotated[float, Field(gt=0)]
_NotNegative = Annotated[float, Field(ge=0)]
_Fraction = Annotated[float, Field(ge=0, le=1)]


class GridConfig(BaseModel):
    """A key that is left out takes its default."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    grid: Annotated[int, Field(ge=2, le=MAX_GRID)] = 51
    T: _Positive = 2000.0
    dt: Annotated[float, Field(ge=1 / _TICS_PER_MS, le=1e3)] = 0.1
    C_m: _Positive = 10.0
    tau_m: _Positive = 10.0
    E_L: float = 0.0
    V_m: float = 0.0
    V_reset: float = 16.0
    V_th: float = 20.0
    t_ref: Annotated[float, Field(ge=0, le=1e6)] = 2.0
    I_base: float = 18.0
    tau_syn: _Positive = 1.0
    synapse: Literal["tsodyks_synapse", "static_synapse"] = "tsodyks_synapse"
    U: _Fraction = 0.5
    tau_psc: _Positive = 1.0
    tau_rec: _Positive = 10.0
    tau_fac: _NotNegative = 1.0
    x: _Fraction = 1.0
    y: _Fraction = 0.0
    u: _Fraction = 0.0
    delay: Annotated[float, Field(gt=0, le=1e6)] = 1.0
    weights: Annotated[tuple[float, ...], Field(min_length=6, max_length=6)] = Circuit.weights
    biases: Annotated[tuple[float, ...], Field(min_length=5, max_length=5)] = (0, 0, -1.5, -1.5, 0)
    input_gain: float = 5.0
    weight_gain: float = 110.0

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.V_reset >= self.V_th:
            raise ValueError(f"V_reset must be below V_th ({self.V_th:g}), got {self.V_reset:g}")
        if self.x + self.y > 1 + 1e-12:
            raise ValueError(f"x + y must be at most 1, got {self.x + self.y:g}")
        for name in ("T", "delay"):
            if getattr(self, name) < self.dt:
                raise ValueError(
                    f"{name} must be at least one step ({self.dt:g} ms), "
                    f"got {getattr(self, name):g} ms"
                )
        if (steps := self.grid**2 * self.T / self.dt) > MAX_CIRCUIT_STEPS:
            raise ValueError(f"grid² × T/dt is {steps:.2g}; the limit is {MAX_CIRCUIT_STEPS:.0e}")
        return self

    @classmethod
    def load(cls, path: PathLike) -> Self:
        return load_json(path, cls, MAX_CONFIG_BYTES)

    def circuit(self) -> Circuit:
        # NEST rounds a delay to the nearest step, halves up, and a refractory time up.
        delay_steps = math.floor(self.delay * (1 / self.dt) + 0.5)
        refractory_steps = math.ceil(round(self.t_ref * _TICS_PER_MS) / (self.dt * _TICS_PER_MS))
        return Circuit(
            weights=self.weights,
            biases=tuple(bias * _PICO for bias in self.biases),
            input_gain=self.input_gain * _PICO,
            weight_gain=self.weight_gain * _PICO,
            base_current=self.I_base * _PICO,
            delay=delay_steps * self.dt * _MILLI,
            duration=self.T * _MILLI,
            dt=self.dt * _MILLI,
            c_m=self.C_m * _PICO,
            tau_m=self.tau_m * _MILLI,
            tau_syn=self.tau_syn * _MILLI,
            e_l=self.E_L * _MILLI,
            v_start=self.V_m * _MILLI,
            v_reset=self.V_reset * _MILLI,
            v_th=self.V_th * _MILLI,
            t_ref=refractory_steps * self.dt * _MILLI,
            synapse="static" if self.synapse == "static_synapse" else "tsodyks",
            use_step=self.U,
            tau_psc=self.tau_psc * _MILLI,
            tau_rec=self.tau_rec * _MILLI,
            tau_fac=self.tau_fac * _MILLI,
            active_start=self.y,
            inactive_start=1 - self.x - self.y,
            use_start=self.u,
        )

    def run(self, engine: Engine | None = None, progress: Progress = no_progress) -> OutputMap:
        """The output neuron's spike count at every point of the grid."""
        return OutputMap.of(self.circuit().trial(), self.grid, engine, progress=progress)
