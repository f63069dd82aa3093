"""Compiled code, from the disk cache when it is there: the loop, the integrator, each model."""

import ctypes
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache

from behavioral.jit.cache import load_kernel, load_scalar
from behavioral.model import Model, analysis
from behavioral.model.features import memory_of, roughness
from behavioral.model.linearity import is_linear
from behavioral.model.scales import small_size
from behavioral.numba_engine.events.model_source import CALLEES, model_source, row_names
from behavioral.numba_engine.events.tables import FIRST_PORT, HEAD_SIZE, integration_size

_ENTRY = """from behavioral.jit.native import entry_point
from behavioral.numba_engine.{module} import {function}
from behavioral.numba_engine.events.access import MODEL_SIGNATURE

entry = entry_point({signature})({function})
"""


@dataclass(frozen=True)
class Program:
    """A model as the kernel needs it."""

    model: Model
    address: int
    slots: Mapping[str, int]
    ops: Mapping[str, int]
    guards: Mapping[str, str | None]
    passive: bool
    closed: bool
    integration: tuple[float, ...]
    """How the integrator's work area begins, if the model has no closed form."""

    def work_area(self, tolerance: float) -> list[float]:
        """The integrator's memory for one node."""
        area = [self.address, tolerance, *self.integration]
        return area + [0.0] * (integration_size(len(self.model.odes)) - len(area))


@lru_cache(maxsize=1024)
def program_of(model: Model) -> Program:
    """Compile a model, or load it."""
    return Program(
        model=model,
        address=load_scalar(model_source(model), CALLEES),
        slots={name: slot for slot, name in enumerate(row_names(model))},
        ops={port: int(FIRST_PORT) + number for number, port in enumerate(model.on_spike)},
        guards={port: analysis.guard_of(model, port) for port in model.on_spike},
        passive=analysis.is_passive(model),
        closed=analysis.has_closed_form(model),
        integration=()
        if analysis.has_closed_form(model) or model.is_wired
        else _integration(model),
    )


def _integration(model: Model) -> tuple[float, ...]:
    head = len(model.odes), is_linear(model), analysis.watches_odes(model), bool(roughness(model))
    smalls = [small_size(model, name) for name in model.odes]
    return (*head, *[0.0] * (HEAD_SIZE - 2 - len(head)), *smalls, *memory_of(model))


@cache
def event_loop() -> Callable[[int], int]:
    """The kernel's entry, which takes the address of a SIMULATION and releases the GIL."""
    source = _ENTRY.format(
        module="events.members", function="run_members", signature='"int64(int64)"'
    )
    return ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(load_kernel(source))


def integrator_address() -> int:
    """The function that stands in for every model with no closed form."""
    return address_of("events.integrator", "integrate")


@cache
def address_of(module: str, function: str) -> int:
    """A function of MODEL_SIGNATURE, from a module of this engine."""
    return load_kernel(_ENTRY.format(module=module, function=function, signature="MODEL_SIGNATURE"))
