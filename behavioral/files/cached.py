"""Files that only save time. One that is damaged, or cannot be written, never costs a result."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

from behavioral.errors import InputError

T = TypeVar("T")


def cached(
    path: Path, make: Callable[[], T], load: Callable[[Path], T], save: Callable[[T, Path], None]
) -> T:
    """What is stored at `path`, or else what `make` returns, which is stored if it can be."""
    with suppress(InputError):
        return load(path)
    value = make()
    with optional_write("the cache"):
        save(value, path)
    return value


@contextmanager
def optional_write(what: str) -> Iterator[None]:
    """If the block cannot write its file, say so once and carry on."""
    try:
        yield
    except InputError as error:
        _warn_once(what, getattr(error.__cause__, "strerror", None) or str(error))


@cache
def _warn_once(what: str, cause: str) -> None:
    logging.getLogger("spikesmith").warning("Going on without saving to %s: %s", what, cause)
