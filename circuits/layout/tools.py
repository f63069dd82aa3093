"""Finding and running Magic and Netgen. Both exit with 0 whatever happens, so their text counts."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from behavioral.errors import SpikesmithError
from circuits.layout.technology import Technology

_INSTALL_MAGIC = (
    "install it with `micromamba create --prefix ~/magic --channel conda-forge magic` and add "
    "~/magic/bin to PATH"
)
_INSTALL_NETGEN = (
    "install it with `sudo apt-get install netgen-lvs` (the package netgen is a mesher)"
)
_LINES_SHOWN = 5


class LayoutToolError(SpikesmithError):
    """Magic, Netgen or the PDK is missing, or a tool did not finish."""


class Tools(NamedTuple):
    magic: str
    netgen: str
    technology_file: Path


def find_tools(technology: Technology) -> Tools:
    """An error names everything that is missing, each with its install command."""
    # `make layout-tools` puts Magic beside this Python.
    magic = shutil.which("magic", path=Path(sys.executable).parent) or shutil.which("magic")
    netgen, root = _find_netgen(), os.environ.get("PDK_ROOT")
    file = (Path(root or "").expanduser() / technology.magic.technology).resolve()
    missing = []
    if not root or not file.is_file():
        cause = f"{file} does not exist" if root else "PDK_ROOT is not set"
        missing.append(f"The PDK is missing ({cause}): {technology.magic.install}.")
    if magic is None:
        missing.append(f"Magic is not on PATH: {_INSTALL_MAGIC}.")
    if netgen is None:
        missing.append(f"Netgen is not on PATH: {_INSTALL_NETGEN}.")
    if magic is None or netgen is None or missing:
        raise LayoutToolError(
            "\n".join(["checking a layout needs Magic, Netgen and the PDK.", *missing])
        )
    _check_version(magic, file)
    return Tools(magic, netgen, file)


def _find_netgen() -> str | None:
    """Built from source it is called netgen, and so is a mesher."""
    found = filter(None, map(shutil.which, ("netgen-lvs", "netgen")))
    return next((path for path in found if b"netgen.tcl" in Path(path).read_bytes()), None)


def _check_version(magic: str, file: Path) -> None:
    needed = re.search(r"requires magic-([\d.]+)", file.read_text(errors="replace"))
    found = re.search(r"\d+\.\d+\.\d+", _output([magic, "--version"], file.parent))
    if needed and found:
        have, need = ([*map(int, text.split("."))] for text in (found[0], needed[1]))
        if have < need:
            raise LayoutToolError(
                f"the PDK needs Magic {needed[1]} or later, but {magic} is {found[0]}: "
                f"{_INSTALL_MAGIC}"
            )


def run_magic(tools: Tools, script: str, folder: Path) -> str:
    (folder / "magic.tcl").write_text(f'{script}\nputs "finished"\nquit -noprompt\n')
    # Under a plain name, since Magic's launcher passes its arguments through a shell.
    shutil.copyfile(tools.technology_file, folder / "process.tech")
    options = "-dnull", "-noconsole", "-norcfile", "-T", "process.tech", "magic.tcl"
    return _finished("Magic", _output([tools.magic, *options], folder))


def run_netgen(tools: Tools, script: str, folder: Path) -> str:
    (folder / "netgen_script.tcl").write_text(f'{script}\nputs "finished"\n')
    command = [tools.netgen, "-batch", "source", "netgen_script.tcl"]
    return _finished("Netgen", _output(command, folder))


def _output(command: Sequence[str], folder: Path) -> str:
    try:
        return subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ).stdout
    except OSError as error:
        raise LayoutToolError(f"{command[0]} cannot be run: {error.strerror}") from error


def _finished(tool: str, output: str) -> str:
    if "finished" not in (lines := output.splitlines()):
        raise LayoutToolError("\n".join([f"{tool} stopped early:", *lines[-_LINES_SHOWN:]]))
    return output
