"""An array over given memory, inside a kernel. Numba's `carray` compiles anew for each type."""

from typing import Any

from numba import types
from numba.core.cgutils import unpack_tuple
from numba.extending import intrinsic


@intrinsic
def array_at(typing: Any, address: Any, shape: Any, element: Any) -> Any:
    """The C-contiguous array of that shape and dtype which starts at an address."""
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
