"""C-like access to the shared tables from Numba.

Arrays passed between compiled functions cost reference counting and compile time. Here a
function receives one record, `sim`, and finds each table through an address stored in it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, njit, types
from numba.extending import intrinsic

from behavioral.numba_engine.events import tables

_OPTIONS = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
compiled: Callable[[Callable[..., Any]], Any] = njit(forceinline=False, **_OPTIONS)
inlined: Callable[[Callable[..., Any]], Any] = njit(forceinline=True, **_OPTIONS)
merged: Callable[[Callable[..., Any]], Any] = njit(inline="always")
"""For a function with one caller. Numba optimises all that a function calls over again, so
each layer of calls costs as much compile time as everything below it."""

_FLOATS = types.CPointer(types.float64)
MODEL_SIGNATURE = types.float64(
    types.int64, _FLOATS, _FLOATS, types.float64, types.float64, types.int64
)
"""(op, row, work, elapsed, weight, free) -> seconds to the next crossing.

A negative result asks for a REVISIT after that long, and NaN reports a state that diverged.
"""


def _pointer_type(dtype: Any) -> Any:
    element = from_dtype(np.dtype(dtype))
    return element if isinstance(element, types.Record) else types.CPointer(element)


def _element(context: Any, builder: Any, dtype: Any, address: Any, index: Any) -> Any:
    start = builder.inttoptr(address, ir.IntType(8).as_pointer())
    offset = builder.mul(index, index.type(np.dtype(dtype).itemsize))
    wanted = context.get_value_type(_pointer_type(dtype))
    return builder.bitcast(builder.gep(start, [offset]), wanted)


def _at_address(dtype: Any) -> Any:
    """(address, index) -> the record there, or a pointer to the number there."""

    @intrinsic
    def access(typing: Any, address: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return _element(context, builder, dtype, *arguments)

        return _pointer_type(dtype)(types.int64, types.int64), generate

    return access


def _in_table(field: str, dtype: Any) -> Any:
    """(sim, index) -> the record there, or a pointer to the number there."""

    @intrinsic
    def access(typing: Any, sim: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            integer = arguments[1].type
            place = builder.gep(arguments[0], [integer(0), integer(sim.offset(field))])
            address = builder.load(builder.bitcast(place, integer.as_pointer()))
            return _element(context, builder, dtype, address, arguments[1])

        return _pointer_type(dtype)(sim, types.int64), generate

    return access


simulation_at = _at_address(tables.SIMULATION)
entry_at = _at_address(tables.ENTRY)
floats_at = _at_address(np.float64)
integers_at = _at_address(np.int64)

node_of = _in_table("nodes", tables.NODE)
bundle_of = _in_table("bundles", tables.BUNDLE)
axon_of = _in_table("axons", tables.AXON)
level_of = _in_table("levels", tables.LEVEL)
net_of = _in_table("nets", tables.NET)
feed_of = _in_table("feeds", tables.FEED)
spike_of = _in_table("log", tables.SPIKE)
probe_of = _in_table("probes", tables.PROBE)
patch_of = _in_table("patches", tables.PATCH)
links_from = _in_table("links", np.int64)
values_from = _in_table("values", np.float64)


@intrinsic
def shifted(typing: Any, pointer: Any, count: Any) -> Any:
    """A pointer `count` floats further on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.gep(arguments[0], [arguments[1]])

    return _FLOATS(_FLOATS, types.int64), generate


@intrinsic
def integration_at(typing: Any, work: Any) -> Any:
    """The head of a node's work area."""
    record = from_dtype(tables.INTEGRATION)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(record))

    return record(_FLOATS), generate


@intrinsic
def call(
    typing: Any, function: Any, op: Any, row: Any, work: Any, elapsed: Any, weight: Any, free: Any
) -> Any:
    """Call the function of MODEL_SIGNATURE that lies at an address."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, *rest = arguments
        kind = ir.FunctionType(ir.DoubleType(), [argument.type for argument in rest])
        return builder.call(builder.inttoptr(address, kind.as_pointer()), rest)

    return types.float64(types.int64, *MODEL_SIGNATURE.args), generate


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The position of the lowest set bit."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return types.int64(types.int64), generate


@intrinsic
def keep_small(typing: Any) -> Any:
    """Stop LLVM from inlining, unrolling or vectorising the calling function.

    Loops over a node's two or three variables gain nothing by it, and compile ten times slower.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.function.attributes.add("noinline")
        builder.function.attributes.add("optsize")
        return context.get_dummy_value()

    return types.none(), generate
