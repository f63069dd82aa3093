"""Set-up on the systems that CI does not run, against stand-ins for their tools."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

MAKEFILE = Path(__file__).parents[2] / "Makefile"
needs_make = pytest.mark.skipif(
    not (shutil.which("make") and MAKEFILE.exists()), reason="needs make and the checkout"
)


def make(folder, target, tools):
    """Run a target where only these shell scripts exist, and return what they were asked."""
    for name, script in tools.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
    for name in ("tail", "grep", "touch", "id"):
        (folder / name).symlink_to(shutil.which(name))
    (folder / "pyproject.toml").touch()
    command = [shutil.which("make"), "-f", MAKEFILE, "SUDO=", "PYTHON=none", target]
    subprocess.run(command, cwd=folder, env={"PATH": str(folder)}, check=True, capture_output=True)
    return (folder / "asked").read_text()


@needs_make
@pytest.mark.parametrize("manager", ["apt-get", "dnf", "pacman", "brew"])
def test_make_installs_ngspice_with_the_systems_package_manager(tmp_path, manager):
    tools = {".venv/bin/python": "test -e asked", ".venv/bin/pip": "", manager: 'echo "$@" >asked'}
    assert "ngspice" in make(tmp_path, "install", tools)


@needs_make
def test_make_never_builds_numba_from_source(tmp_path):
    asked = make(tmp_path, ".venv/.installed", {".venv/bin/pip": 'echo "$@" >asked'})
    assert "--only-binary numba,llvmlite" in asked


def test_on_windows_the_transistor_engine_imports_and_names_the_way_out():
    code = (
        "import os, sys, random, logging, concurrent.futures.thread; del os.register_at_fork\n"
        "from circuits.ngspice.worker import Worker\n"
        "sys.platform = 'win32'; Worker()"
    )
    assert (
        "use WSL"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )
