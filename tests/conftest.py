import functools
import json
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("quick")


def pytest_configure(config):
    """One cache folder for the whole run, xdist workers included, and never the user's own."""
    # Each core has a worker, so further BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if "SPIKESMITH_CACHE" not in os.environ:
        folder = os.environ["SPIKESMITH_CACHE"] = tempfile.mkdtemp(prefix="spikesmith-tests-")
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))


def pytest_runtest_setup(item):
    if item.get_closest_marker("ngspice") and not _has_ngspice():
        # CI installs ngspice, so there its absence must not pass as a skip.
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the ngspice library is missing")


@functools.cache
def _has_ngspice():
    from circuits.errors import NgspiceMissingError
    from circuits.ngspice.library import find_library

    try:
        return bool(find_library())
    except NgspiceMissingError:
        return False


@pytest.fixture(scope="session")
def captures():
    """The folder of real radio recordings, which are not part of this repository."""
    folder = os.environ.get("SPIKESMITH_CAPTURES")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set SPIKESMITH_CAPTURES to a folder of radio recordings")
    return Path(folder)


@pytest.fixture(scope="session")
def data_folder():
    return Path(__file__).parent / "data"


@dataclass
class CommandResult:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Run a command in this process: `cli("run", path, "--json").json`."""
    from spikesmith.cli import main

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return CommandResult(status, *capsys.readouterr())

    return run
