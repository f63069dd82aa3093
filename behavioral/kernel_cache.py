"""Generated kernels, kept on disk so that each is compiled once per machine."""

import atexit
import hashlib
import importlib.util
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from types import ModuleType

from platformdirs import user_cache_path

from behavioral.errors import InputError
from behavioral.files import atomic_path
from behavioral.progress import Progress, no_progress

_LOADING = threading.RLock()
_PROGRESS: ContextVar[Progress] = ContextVar("progress", default=no_progress)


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


def load_kernel(source: str, depends_on: Iterable[Path] = ()) -> ModuleType:
    """Import generated text whose functions use Numba's ``cache=True``.

    Numba does not notice a change in a compiled function that a kernel imports, so list the
    files of such functions in `depends_on`. Give each function one signature: concurrent
    processes then write identical files, each atomically.
    """
    digest = hashlib.sha256((_toolchain() + source).encode())
    for path in depends_on:
        digest.update(_contents(path))
    name = f"spikesmith_kernel_{digest.hexdigest()[:32]}"
    with _LOADING:
        if name not in sys.modules:
            try:
                path = _store(cache_folder() / "kernels" / f"{name}.py", source)
            except (InputError, OSError):
                path = _store(_scratch_folder() / f"{name}.py", source)
            _import(name, path)
        return sys.modules[name]


def _store(path: Path, source: str) -> Path:
    if not path.exists() or path.read_bytes() != source.encode():
        _PROGRESS.get()("compiling, for the first time on this machine", 0, 0)
        with atomic_path(path) as scratch:
            scratch.write_bytes(source.encode())
            # Numba keys its cache on the file's time, which a second writer must not change.
            os.utime(scratch, (1e9, 1e9))
    return path


def _import(name: str, path: Path) -> None:
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise


@cache
def _toolchain() -> str:
    """What else decides the machine code. Hosts that share a home must not share these files."""
    import numba
    from llvmlite import binding

    return f"{numba.__version__} {binding.get_host_cpu_name()}"


@cache
def _contents(path: Path) -> bytes:
    return path.read_bytes()


@cache
def _scratch_folder() -> Path:
    """For a read-only home: kernels are then compiled once per process."""
    folder = tempfile.mkdtemp(prefix="spikesmith-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
