"""A NumPy generator inside a kernel, which goes on with the same sequence as Python."""

import ctypes
from typing import NamedTuple

import numpy as np
from numba import types

from behavioral.jit.native import caller_of, inlined

_call = caller_of(types.float64(types.int64))


class BitSource(NamedTuple):
    """The addresses in a generator's C interface. The generator must outlive them."""

    next_double: int
    state: int

    @classmethod
    def of(cls, generator: np.random.Generator) -> "BitSource":
        interface = generator.bit_generator.ctypes
        function = ctypes.cast(interface.next_double, ctypes.c_void_p)
        return cls(function.value or 0, interface.state_address)


@inlined
def uniform(source: BitSource) -> float:
    """What the generator's ``random()`` would return."""
    return _call(source.next_double, source.state)
