"""Compiled code, from the disk cache when it is there: the loop, the integrator, each model."""

import ctypes
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from behavioral.engine import MAX_SPIKES_AT_ONE_INSTANT
from behavioral.jit.cache import load_kernel
from behavioral.model import NEVER, Model, analysis
from behavioral.model.linearity import is_linear
from behavioral.numba_engine.events.model_source import model_source, row_names
from behavioral.numba_engine.events.tables import FIRST_PORT

_ENTRY = """from numba import cfunc

from behavioral.numba_engine.events.{module} import {function}
from behavioral.numba_engine.events.native import MODEL_SIGNATURE

entry = cfunc({signature}, error_model="numpy", _nrt=False)({function})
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
    linear: bool
    watched: bool
    floors: tuple[float, ...]


@lru_cache(maxsize=1024)
def program_of(model: Model) -> Program:
    """Compile a model, or load it."""
    return Program(
        model=model,
        address=_load(model_source(model)),
        slots={name: slot for slot, name in enumerate(row_names(model))},
        ops={port: int(FIRST_PORT) + number for number, port in enumerate(model.on_spike)},
        guards={port: analysis.guard_of(model, port) for port in model.on_spike},
        passive=analysis.is_passive(model),
        closed=analysis.has_closed_form(model),
        linear=is_linear(model),
        watched=analysis.watches_odes(model),
        floors=analysis.negligible(model),
    )


@cache
def event_loop() -> Callable[[int], int]:
    """The kernel's entry, which takes the address of a SIMULATION and releases the GIL."""
    source = _ENTRY.format(module="members", function="run_members", signature='"int64(int64)"')
    address = _load(source, "members", "loop", "feeds", "nodes", "heaps")
    return ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(address)


@cache
def integrator_address() -> int:
    """The function that stands in for every model with no closed form."""
    source = _ENTRY.format(module="integrator", function="integrate", signature="MODEL_SIGNATURE")
    return _load(source, "integrator", "steppers", "exponential")


def _load(source: str, *modules: str) -> int:
    names = "../../jit/splitmix", "draws", "native", "tables", *modules
    constants = f"# Built in: {NEVER}, {MAX_SPIKES_AT_ONE_INSTANT}\n"
    return load_kernel(source + constants, [Path(__file__).parent / f"{n}.py" for n in names])
