"""Everything that rests on Numba's private options and on its code generator.

Arrays passed between compiled functions cost reference counting and compile time, so kernels
also get C-like access to memory here.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import cfunc, from_dtype, njit, types
from numba.core.cgutils import unpack_tuple
from numba.extending import intrinsic, register_jitable

Decorator = Callable[[Callable[..., Any]], Any]

# Kernels that allocate nothing need not count references.
_INNER: dict[str, Any] = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
_VECTOR = _INNER | {"forceinline": True, "fastmath": {"contract"}}

compiled: Decorator = njit(forceinline=False, **_INNER)
inlined: Decorator = njit(forceinline=True, **_INNER)
helper: Decorator = njit(**_VECTOR)
"""Inlined, and free to fuse a multiplication with an addition."""
allocating: Decorator = njit(**_INNER | {"_nrt": True})
"""For a function that makes arrays, or is handed some that were made in its kernel."""
merged: Decorator = njit(inline="always")
"""For a function with one caller. Numba optimises all that a function calls over again, so
each layer of calls costs as much compile time as everything below it."""

FLOATS = types.CPointer(types.float64)


def entry_point(signature: Any, allocates: bool = False) -> Decorator:
    """Makes the `entry` of a kernel's source."""
    return cfunc(signature, error_model="numpy", _nrt=allocates)


def share_with_kernels(*functions: Callable[..., Any]) -> None:
    """Let kernels call plain functions, as if each were a `helper`."""
    for function in functions:
        register_jitable(**_VECTOR)(function)


def _pointer_type(dtype: Any) -> Any:
    element = from_dtype(np.dtype(dtype))
    return element if isinstance(element, types.Record) else types.CPointer(element)


def _element(context: Any, builder: Any, dtype: Any, address: Any, index: Any) -> Any:
    start = builder.inttoptr(address, ir.IntType(8).as_pointer())
    offset = builder.mul(index, index.type(np.dtype(dtype).itemsize))
    wanted = context.get_value_type(_pointer_type(dtype))
    return builder.bitcast(builder.gep(start, [offset]), wanted)


def at_address(dtype: Any) -> Any:
    """(address, index) -> the record there, or a pointer to the number there."""

    @intrinsic
    def access(typing: Any, address: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return _element(context, builder, dtype, *arguments)

        return _pointer_type(dtype)(types.int64, types.int64), generate

    return access


def in_table(field: str, dtype: Any) -> Any:
    """(record, index) -> the record there, or a pointer to the number there.

    The table's address is the record's `field`.
    """

    @intrinsic
    def access(typing: Any, owner: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            integer = arguments[1].type
            place = builder.gep(arguments[0], [integer(0), integer(owner.offset(field))])
            address = builder.load(builder.bitcast(place, integer.as_pointer()))
            return _element(context, builder, dtype, address, arguments[1])

        return _pointer_type(dtype)(owner, types.int64), generate

    return access


def record_at(dtype: Any) -> Any:
    """(pointer to floats) -> the record that starts there."""
    record = from_dtype(dtype)

    @intrinsic
    def access(typing: Any, pointer: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.bitcast(arguments[0], context.get_value_type(record))

        return record(FLOATS), generate

    return access


def caller_of(wanted: Any) -> Any:
    """(address, *arguments) -> the result of the C function there, whose signature is `wanted`."""

    @intrinsic
    def call(typing: Any, address: Any, *given: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            casts = zip(unpack_tuple(builder, arguments[1]), given, wanted.args, strict=True)
            values = [context.cast(builder, *each) for each in casts]
            result = context.get_value_type(wanted.return_type)
            kind = ir.FunctionType(result, [value.type for value in values])
            return builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), values)

        return wanted.return_type(types.int64, types.StarArgTuple.from_types(given)), generate

    return call


floats_at = at_address(np.float64)
integers_at = at_address(np.int64)


@intrinsic
def shifted(typing: Any, pointer: Any, count: Any) -> Any:
    """A pointer `count` floats further on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.gep(arguments[0], [arguments[1]])

    return FLOATS(FLOATS, types.int64), generate


@intrinsic
def array_at(typing: Any, address: Any, shape: Any, element: Any) -> Any:
    """The C-contiguous array of that shape and dtype which starts at an address.

    Numba's `carray` would compile anew for each type.
    """
    kind = types.Array(element.dtype, len(shape), "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, sizes = (
            context.make_array(kind)(context, builder),
            unpack_tuple(builder, arguments[1]),
        )
        strides = [sizes[0].type(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
        for size in reversed(sizes[1:]):
            strides.insert(0, builder.mul(strides[0], size))
        data = builder.bitcast(arguments[0], array.data.type)
        context.populate_array(
            array, data=data, shape=sizes, strides=strides, itemsize=strides[-1], meminfo=None
        )
        return array._getvalue()

    return kind(address, shape, element), generate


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


# A quad is four numbers that one instruction works on. Numba does not find these by itself.
_QUAD = types.UniTuple(types.float64, 4)
_LANES = ir.VectorType(ir.DoubleType(), 4)
_FUSED = ("contract",)


def _packed(builder: Any, numbers: list[Any]) -> Any:
    vector = _LANES(None)
    for lane, number in enumerate(numbers):
        vector = builder.insert_element(vector, number, ir.IntType(32)(lane))
    return vector


def _unpacked(context: Any, builder: Any, vector: Any) -> Any:
    lanes = [builder.extract_element(vector, ir.IntType(32)(lane)) for lane in range(4)]
    return context.make_tuple(builder, _QUAD, lanes)


def _quad_address(context: Any, builder: Any, array: Any, arguments: Any) -> Any:
    data = context.make_array(array)(context, builder, arguments[0]).data
    lanes = ir.VectorType(context.get_data_type(array.dtype), 4)
    return builder.gep(builder.bitcast(data, lanes.as_pointer()), [arguments[1]])


@intrinsic
def quad_at(typing: Any, array: Any, number: Any) -> Any:
    """The numbers from ``4*number`` on, of an array in single or double precision."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = builder.load(_quad_address(context, builder, array, arguments), align=4)
        return _unpacked(context, builder, builder.fpext(vector, _LANES))

    return _QUAD(array, types.int64), generate


@intrinsic
def put_quad(typing: Any, array: Any, number: Any, quad: Any) -> Any:
    """Store a quad where `quad_at` reads it, in an array of doubles."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = _packed(builder, unpack_tuple(builder, arguments[2]))
        builder.store(vector, _quad_address(context, builder, array, arguments), align=8)
        return context.get_dummy_value()

    return types.none(array, types.int64, _QUAD), generate


@intrinsic
def mix(typing: Any, weights: Any, first: Any, second: Any, third: Any) -> Any:
    """The sum of three quads, each times its weight."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total = None
        for place, quad in enumerate(arguments[1:]):
            weight = _packed(builder, [builder.extract_value(arguments[0], place)] * 4)
            vector = _packed(builder, unpack_tuple(builder, quad))
            term = builder.fmul(weight, vector, flags=_FUSED)
            total = term if total is None else builder.fadd(total, term, flags=_FUSED)
        return _unpacked(context, builder, total)

    return _QUAD(types.UniTuple(types.float64, 3), _QUAD, _QUAD, _QUAD), generate
