"""Generated kernels, kept on disk as machine code so that each is compiled once per machine."""

import hashlib
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from behavioral.errors import InputError
from behavioral.files import write_atomic
from behavioral.jit.fingerprint import fingerprint
from behavioral.progress import Progress, no_progress

_LOADING = threading.RLock()
_ADDRESSES: dict[str, int] = {}
_PROGRESS: ContextVar[Progress] = ContextVar("progress", default=no_progress)
_CHECKSUM_BYTES = 32


def cache_folder() -> Path:
    """Where Spikesmith keeps what it can recompute: ``SPIKESMITH_CACHE``, or the user's cache."""
    return Path(os.environ.get("SPIKESMITH_CACHE") or user_cache_path("spikesmith"))


@contextmanager
def announcing(progress: Progress) -> Iterator[None]:
    """Report each kernel that is new to this machine, and so takes seconds to load."""
    token = _PROGRESS.set(progress)
    try:
        yield
    finally:
        _PROGRESS.reset(token)


def load_kernel(source: str) -> int:
    """The address of the Numba cfunc that `source` defines under the name ``entry``.

    The text runs only when the kernel is new: when it has changed, or a module that it imports,
    or Numba, llvmlite or the processor.
    """
    from behavioral.jit import machine_code

    def build(name: str) -> bytes:
        _PROGRESS.get()("compiling, for the first time on this machine", 0, 0)
        namespace: dict[str, Any] = {"__name__": name}
        exec(compile(source, name, "exec"), namespace)
        return machine_code.emit(namespace["entry"], name)

    return _load(source, build)


def load_scalar(source: str, helpers: Mapping[str, str]) -> int:
    """The same for a function that `llvm_text` can translate.

    `helpers` has the kernel's source of each other function that it may call.
    """
    from behavioral.jit import machine_code, scalar

    for symbol, helper in helpers.items():
        if f"{symbol}(" in source:
            machine_code.offer(symbol, load_kernel(helper))
    return _load(
        f"import {scalar.__name__}\n{source}",
        lambda name: machine_code.emit_text(scalar.llvm_text(source, name)),
    )


def _load(source: str, build: Callable[[str], bytes]) -> int:
    from behavioral.jit import machine_code

    digest = hashlib.sha256(machine_code.host().encode())
    digest.update(fingerprint(f"import {machine_code.__name__}\n{source}"))
    name = f"kernel_{digest.hexdigest()[:32]}"
    with _LOADING:
        if name not in _ADDRESSES:
            path = cache_folder() / "kernels" / f"{name}.bin"
            if (code := _read(path)) is None:
                code = build(name)
                with suppress(InputError):  # With a read-only home, each process compiles.
                    write_atomic(path, hashlib.sha256(code).digest() + code)
            _ADDRESSES[name] = machine_code.link(code, name)
        return _ADDRESSES[name]


def _read(path: Path) -> bytes | None:
    """The stored code, unless it is missing or damaged."""
    with suppress(OSError):
        stored = path.read_bytes()
        checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if hashlib.sha256(code).digest() == checksum:
            return code
    return None
