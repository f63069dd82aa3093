"""Kernels on disk: shared, damaged or unwritable, and loaded without Numba."""

import ctypes
import os
import subprocess
import sys

import numpy as np
import pytest

from behavioral.jit import cache as kernel_cache
from behavioral.jit import fingerprint
from behavioral.jit.array_kernel import ArrayKernel

DOUBLE = "import numba\nentry = numba.cfunc('int64(int64)')(lambda x: 2 * x)"
CALL = """
import ctypes, sys
from behavioral.jit.cache import load_kernel
entry = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(load_kernel(sys.argv[1]))
print(entry(21), "numba" in sys.modules)
"""
RUN = """
import sys
from behavioral.network import Axon, Network, Node
from behavioral.numba_engine import NumbaEngine
from behavioral.stimulus import Stimulus
for dt in (None, 1e-4):
    network = Network([Node("a", model="lif")], [Axon("in", "a", "syn", 2.0)], dt=dt)
    assert NumbaEngine().run(network, Stimulus({"in": [1e-3]}), 2e-3).counts == {"a": 1}
"""


def launch(*arguments):
    return subprocess.Popen([sys.executable, "-c", *arguments], stdout=subprocess.PIPE, text=True)


def printed(process):
    return process.communicate()[0].split()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SPIKESMITH_CACHE", str(tmp_path))
    return tmp_path / "kernels"


def test_a_warm_run_does_not_import_numba():
    exec(RUN, {})
    assert printed(launch(RUN + "print('numba' in sys.modules)")) == ["False"]


def test_processes_share_the_cache_and_mend_it(folder):
    racers = [launch(CALL, DOUBLE) for _ in range(2)]
    assert [printed(racer)[0] for racer in racers] == ["42", "42"]
    (path,) = folder.iterdir()
    path.write_bytes(path.read_bytes()[:-100])
    assert printed(launch(CALL, DOUBLE)) == ["42", "True"]
    assert printed(launch(CALL, DOUBLE)) == ["42", "False"]


def test_a_kernel_that_needs_numbas_library_gets_it(folder):
    source = "import numba\nentry = numba.cfunc('int64(int64)')(lambda x: 2 * len([0] * x))"
    kernel_cache.load_kernel(source)
    assert printed(launch(CALL, source)) == ["42", "True"]


def test_a_cache_that_cannot_be_written_is_passed_over(folder):
    folder.write_text("not a folder")
    entry = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(kernel_cache.load_kernel(DOUBLE))
    assert entry(4) == 8


def test_arrays_and_numbers_reach_a_kernel_as_they_are():
    kernel = ArrayKernel(
        "import numba\n@numba.njit\n"
        "def function(cube, settings, out):\n"
        "    records, scale, index, add = settings\n"
        "    out[0] = cube[1, 2, index] * scale + add * records[1].b"
    )
    cube, out = np.arange(24, dtype=np.uint8).reshape(2, 3, 4), np.zeros(1)
    records = np.array([(1, 2.0), (3, 4.0)], [("a", "i8"), ("b", "f8")])
    kernel(cube, (records, 0.5, 1, True), out)
    assert out[0] == 21 * 0.5 + 4.0
    with pytest.raises(ValueError, match="contiguous"):
        kernel(cube[:, :, ::2], (records, 0.5, 1, True), out)


def test_a_change_to_any_file_that_a_kernel_reaches_compiles_it_again(folder, monkeypatch):
    package = folder.parent / "chain"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "outer.py").write_text(
        "from chain import (\n    inner,\n)\ndef scaled(x):\n    return inner.FACTOR * x"
    )
    source = "import numba\nfrom chain.outer import scaled\nentry = numba.cfunc('i8(i8)')(scaled)"
    monkeypatch.setenv("PYTHONPATH", str(folder.parent), prepend=os.pathsep)
    for factor in (2, 30):
        (package / "inner.py").write_text(f"FACTOR = {factor}")
        assert printed(launch(CALL, source))[0] == str(21 * factor)


def test_the_key_covers_numbas_version_and_what_evolution_calls(monkeypatch):
    source = "from behavioral.evolve.climbing import climb"
    original, keys = fingerprint._text, {fingerprint.fingerprint(source)}
    changes = "numba._version", "behavioral.evolve.cell_physics", "behavioral.evolve.mutation"
    for changed in changes:
        assert original(changed)
        monkeypatch.setattr(fingerprint, "_text", lambda n, c=changed: original(n) + "#" * (n == c))
        keys.add(fingerprint.fingerprint(source))
    assert len(keys) == 4


EVOLVE = """
import numpy as np
from behavioral.evolve.ideal import IdealPhysics
from behavioral.evolve.simulation import simulate
from behavioral.evolve.tasks import Trial
bits = np.ones((5, 1), np.int8)
print(simulate(IdealPhysics(), np.array([[0, 1, 1, 0.5]]), 2, Trial(bits, bits)).correct)
"""


def test_evolutions_kernel_lies_in_the_cache_and_outlives_its_damage(folder):
    assert printed(launch(EVOLVE)) == ["5"]
    (path,) = folder.iterdir()
    path.write_bytes(b"damaged")
    assert printed(launch(EVOLVE)) == ["5"]
    assert path.stat().st_size > 1000
