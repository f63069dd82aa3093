"""Finished points of a sweep, one small file each, on the caller's disk."""

import dataclasses
import hashlib
import json
import pickle
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from behavioral.files import write_atomic
from behavioral.files.cached import optional_write

FORMAT_VERSION = 2


class SweepCache:
    """Points are stored by their own values, so a widened sweep reuses what it shares."""

    def __init__(self, folder: Path, identity: object) -> None:
        self.folder = folder / digest((FORMAT_VERSION, identity))

    def get(self, point: Mapping[str, Any]) -> dict[str, Any] | None:
        try:
            checksum, _, text = self._path(point).read_text(encoding="utf-8").partition("\n")
        except (OSError, ValueError):
            return None
        return json.loads(text) if checksum == digest(text) else None

    def put(self, point: Mapping[str, Any], values: Mapping[str, Any]) -> None:
        text = json.dumps(values)
        with optional_write("the cache"):
            write_atomic(self._path(point), f"{digest(text)}\n{text}")

    def _path(self, point: Mapping[str, Any]) -> Path:
        return self.folder / f"{digest(sorted(point.items()))}.json"


def digest(value: object) -> str:
    """A name for a value, its functions and arrays included."""
    return hashlib.sha256(_describe(value, ()).encode()).hexdigest()[:32]


def _describe(value: Any, within: tuple[int, ...]) -> str:
    """Text that changes when the value does, and is the same in every process."""
    if id(value) in within:
        return "..."
    if isinstance(value, str):
        return repr(value)
    if isinstance(value, np.ndarray) and value.dtype != object:
        return f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
    parts = _parts(value)
    if parts is None:
        text = repr(value)
        # pandas and xarray leave the middle of a table out of its text.
        return hashlib.sha256(pickle.dumps(value)).hexdigest() if "..." in text else text
    texts = [_describe(part, (*within, id(value))) for part in parts]
    ordered = sorted(texts) if isinstance(value, set | frozenset) else texts
    return f"{type(value).__name__}({','.join(ordered)})"


def _parts(value: Any) -> Any:
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, FunctionType):
        closure = [cell.cell_contents for cell in value.__closure__ or ()]
        return value.__code__, value.__defaults__, value.__kwdefaults__, closure, _globals(value)
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names
    if isinstance(value, type):
        members = (member for base in value.__mro__ for member in vars(base).values())
        return repr(value), [each.__code__ for each in members if isinstance(each, FunctionType)]
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, list | tuple | set | frozenset | np.ndarray):
        return value
    if dataclasses.is_dataclass(value):
        return type(value), [getattr(value, field.name) for field in dataclasses.fields(value)]
    if type(value).__repr__ is object.__repr__ and hasattr(value, "__dict__"):
        return type(value), vars(value)
    return None


def _globals(function: FunctionType) -> dict[str, Any]:
    """The data, and the functions of its own module, that a function names."""
    names: set[str] = set()
    pending = [function.__code__]
    while pending:
        code = pending.pop()
        names.update(code.co_names)
        pending += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    found = {name: function.__globals__[name] for name in sorted(names & {*function.__globals__})}
    return {
        name: value
        for name, value in found.items()
        if not isinstance(value, ModuleType)
        and (not isinstance(value, FunctionType) or value.__module__ == function.__module__)
    }
