"""A hash of a kernel's text and of every source that it can build in, found without importing."""

import hashlib
import re
import sys
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path

# Parsing the files would add a tenth of a second to every start. A kernel sees only what its
# module imports at the top level, and the project's imports are absolute.
_IMPORT = re.compile(r"^(?:from ([\w.]+) import (\([^)]*\)|.*)|import ([\w.]+))", re.MULTILINE)
_LIBRARIES = {"llvmlite", "numba", "numpy", *sys.stdlib_module_names}


def fingerprint(source: str) -> bytes:
    """Covers Numba's version, and all that the text imports from its packages and from this one."""
    waiting = set(_imports(source))
    packages = {name.partition(".")[0] for name in (*waiting, __name__)} - _LIBRARIES
    texts = {"": source, "numba": _text("numba._version")}
    while waiting:
        name = waiting.pop()
        if name not in texts and name.partition(".")[0] in packages:
            texts[name] = _text(name)
            waiting.update(_imports(texts[name]))
    used = sorted(f"{name}\0{text}" for name, text in texts.items() if text)
    return hashlib.sha256("\0".join(used).encode()).digest()


@cache
def _imports(text: str) -> tuple[str, ...]:
    """The modules that a text imports, among names that may turn out not to be modules."""

    def found() -> Iterator[str]:
        for origin, members, module in _IMPORT.findall(text):
            yield origin or module
            yield from (f"{origin}.{member}" for member in re.findall(r"\b[a-z_]\w*", members))

    return tuple(found())


@cache
def _text(module: str) -> str:
    """A module's source, or nothing if there is no such module."""
    package, *inner = module.split(".")
    if (spec := find_spec(package)) is None:
        return ""
    places = [Path(folder, *inner) for folder in spec.submodule_search_locations or ()]
    paths = [path for at in places for path in (at / "__init__.py", at.with_suffix(".py"))]
    if spec.origin and not inner:
        paths = [Path(spec.origin)]
    return next((path.read_text("utf-8") for path in paths if path.is_file()), "")
