"""Finding the ngspice shared library."""

import ctypes.util
import os
import sys
from pathlib import Path

from circuits.errors import NgspiceMissingError

PATH_VARIABLE = "NGSPICE_LIBRARY_PATH"

# Debian has only the numbered name unless the -dev package is installed.
_NAMES = ("libngspice.so.0", "libngspice.so", "libngspice.0.dylib", "libngspice.dylib")
_HOMEBREW_PREFIXES = ("/opt/homebrew", "/usr/local", "/home/linuxbrew/.linuxbrew")
_INSTALL = (
    "Install it with `sudo apt install libngspice0` (Debian, Ubuntu), "
    "`sudo dnf install libngspice` (Fedora), `sudo pacman -S ngspice` (Arch), "
    "`brew install libngspice` (macOS) or `conda install -c conda-forge ngspice-lib`, "
    f"or set {PATH_VARIABLE} to the library file."
)


def find_library() -> str:
    """The library to load: the one named in the environment, else conda's, else the system's."""
    if sys.platform == "win32":
        raise NgspiceMissingError("Transistor runs need Linux or macOS. On Windows, use WSL.")
    if chosen := os.environ.get(PATH_VARIABLE):
        if not Path(chosen).is_file():
            raise NgspiceMissingError(f"{PATH_VARIABLE} is {chosen}, not a file. {_INSTALL}")
        return str(Path(chosen).resolve())
    variables = (os.environ.get(name) for name in ("CONDA_PREFIX", "HOMEBREW_PREFIX"))
    for prefix in filter(None, (sys.prefix, sys.base_prefix, *variables, *_HOMEBREW_PREFIXES)):
        for name in _NAMES:
            if (candidate := Path(prefix, "lib", name)).is_file():
                return str(candidate)
    if system := ctypes.util.find_library("ngspice"):
        return system
    raise NgspiceMissingError(f"Transistor runs need the ngspice shared library. {_INSTALL}")
