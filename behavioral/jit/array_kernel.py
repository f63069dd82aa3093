"""ArrayKernel: a Numba function of arrays and numbers, called through the kernel cache."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from behavioral.jit.cache import load_kernel

_ENTRY = """
from numpy import dtype

from behavioral.jit.native import array_at, entry_point

{definitions}

@entry_point("void({types})", allocates={allocates})
def entry({names}):
    function({arguments})
"""
_C_TYPES = {"voidptr": ctypes.c_void_p, "int64": ctypes.c_int64, "float64": ctypes.c_double}


class ArrayKernel:
    """Calls the jitted ``function`` that `source` defines, with the GIL released.

    Its arguments are C-contiguous arrays, numbers, and tuples of those, named or not. It must not
    raise, and it answers by writing into arrays. Each set of types is compiled once. A kernel that
    `allocates` arrays needs Numba's run-time library, which takes half a second to load.
    """

    def __init__(self, source: str, *, allocates: bool = False) -> None:
        self._source, self._allocates = source, allocates
        self._entries: dict[Any, Callable[..., None]] = {}

    def __call__(self, *arguments: Any) -> None:
        words: list[Any] = []
        kinds = _flatten(arguments, words)
        if kinds not in self._entries:
            self._entries[kinds] = self._load(kinds)
        self._entries[kinds](*words)

    def _load(self, kinds: tuple[Any, ...]) -> Callable[..., None]:
        types: list[str] = []
        definitions: list[str] = []

        def word(kind: str) -> str:
            types.append(kind)
            return f"word_{len(types) - 1}"

        def rebuilt(kind: Any) -> str:
            match kind:
                case "bool":
                    return f"{word('int64')} != 0"
                case str():
                    return word(kind)
                case (np.dtype() as element, int(dimensions)):
                    definitions.append(f"dtype_{len(definitions)} = {element!r}")
                    address = word("voidptr")
                    shape = "".join(f"{word('int64')}, " for _ in range(dimensions))
                    return f"array_at({address}, ({shape}), dtype_{len(definitions) - 1})"
            container, *parts = kind
            name = "" if container is tuple else container.__name__
            if name:
                definitions.append(f"from {container.__module__} import {name}")
            return f"{name}({''.join(f'{rebuilt(part)}, ' for part in parts)})"

        arguments = ", ".join(map(rebuilt, kinds[1:]))
        entry = _ENTRY.format(
            definitions="\n".join(definitions),
            allocates=self._allocates,
            types=", ".join(types),
            names=", ".join(f"word_{number}" for number in range(len(types))),
            arguments=arguments,
        )
        prototype = ctypes.CFUNCTYPE(None, *(_C_TYPES[kind] for kind in types))
        return prototype(load_kernel(self._source + entry))


def _flatten(value: Any, words: list[Any]) -> Any:
    """Append the value's C arguments to `words`, and return a key for its type."""
    if isinstance(value, tuple):
        return type(value), *[_flatten(part, words) for part in value]
    if isinstance(value, np.ndarray):
        if not value.flags.c_contiguous:
            raise ValueError("a kernel's arrays must be C-contiguous")
        words += value.ctypes.data, *value.shape
        return value.dtype, value.ndim
    if isinstance(value, float | np.floating):
        words.append(float(value))
        return "float64"
    words.append(int(value))
    return "bool" if isinstance(value, bool | np.bool_) else "int64"
