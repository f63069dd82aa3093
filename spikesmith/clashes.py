"""Telling users when a module of theirs hides one of our packages, whose names are common words."""

import importlib
import sys
import warnings
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

_ROOT = Path(__file__).resolve().parents[1]


def announce() -> None:
    """Nothing works without `behavioral`, but a script may never need the other two."""
    _refuse("behavioral")
    for message in filter(None, map(clash, ("circuits", "wur"))):
        warnings.warn(message, stacklevel=3)


def import_ours(module: str) -> ModuleType:
    """Import one of our modules, and never run a user's file in its place."""
    _refuse(module.partition(".")[0])
    return importlib.import_module(module)


def clash(package: str) -> str | None:
    """A message, if importing `package` would give something other than ours."""
    if package in sys.modules:
        found = getattr(sys.modules[package], "__file__", None)
    else:
        found = getattr(find_spec(package), "origin", None)
    if found is None or Path(found).resolve().parent == _ROOT / package:
        return None
    theirs = Path(found).parent if Path(found).stem == "__init__" else found
    return (
        f"{theirs} hides Spikesmith's package '{package}', because their names clash: "
        f"rename yours, for example to my_{Path(theirs).name}"
    )


def _refuse(package: str) -> None:
    if message := clash(package):
        raise ImportError(message, name=package)
