"""Sweeps: labelled results, the cache, failures, interrupts, and Dask."""

import csv
import os
import signal
import socket
import subprocess
import sys
import time
from functools import partial

import numpy as np
import psutil
import pytest
import xarray
from hypothesis import example, given
from hypothesis import strategies as st

from behavioral.errors import InputError
from behavioral.executors import InlineExecutor, open_executor
from behavioral.sweep import sweep
from behavioral.sweep.cache import digest
from behavioral.sweep.result import SweepResult

AXES = {"corner": ["tt", "=µ"], "x": np.arange(3)}


def model(corner, x, scale=2.0):
    if (corner, x) == ("tt", 1):
        raise ValueError("no, not here")
    return {"y": scale * x, "name": corner, "spikes": np.arange(x)}


class Counting(InlineExecutor):
    """Counts its calls, and is interrupted after `limit` of them."""

    def __init__(self, limit=None):
        self.calls, self.limit = 0, limit

    def submit(self, function, /, *args):
        if self.calls == self.limit:
            raise KeyboardInterrupt
        self.calls += 1
        return super().submit(function, *args)


def calls_of(function, axes, cache, **options):
    executor = Counting()
    sweep(function, axes, executor=executor, cache=cache, **options)
    return executor.calls


def test_results_are_labelled_and_a_failure_keeps_the_rest():
    result = sweep(model, AXES, executor=InlineExecutor())
    assert result.failures == [({"corner": "tt", "x": 1}, "ValueError: no, not here")]
    np.testing.assert_equal(result.dataset["y"].sel(corner="tt").values, [0, np.nan, 4])
    np.testing.assert_equal(result["spikes"][1], [[np.nan, np.nan], [0, np.nan], [0, 1]])
    assert [len(panel.lines) for panel in result.plot().axes] == [2]


def test_netcdf_and_csv(tmp_path, data_folder):
    result = sweep(model, AXES, executor=InlineExecutor())
    result.save(tmp_path / "a.nc")
    result.save(tmp_path / "a.csv")
    for path in (tmp_path / "a.nc", data_folder / "formats" / "sweep_v1.nc"):
        xarray.testing.assert_identical(SweepResult.load(path).dataset, result.dataset)
    rows = list(csv.reader((tmp_path / "a.csv").read_text("utf-8").splitlines()))
    assert rows[0] == ["corner", "x", "y", "name", "spikes_0", "spikes_1", "failure"]
    assert rows[2] == ["tt", "1", "", "", "", "", "ValueError: no, not here"]
    assert rows[6] == ["'=µ", "2", "4.0", "'=µ", "0.0", "1.0", ""]
    with pytest.raises(InputError, match="cannot be read as a netCDF"):
        SweepResult.load(tmp_path / "a.csv")


def test_an_interrupted_sweep_resumes_and_retries_only_failures(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        sweep(model, AXES, executor=Counting(limit=4), cache=tmp_path)
    assert calls_of(model, AXES, tmp_path) == 3
    assert calls_of(model, AXES, tmp_path) == 1
    assert calls_of(model, AXES | {"x": [2, 3]}, tmp_path) == 2
    next(tmp_path.glob("*/*.json")).write_text("{cut off")
    assert calls_of(model, AXES | {"x": range(4)}, tmp_path) == 2


def test_the_cache_follows_code_arguments_and_closures(tmp_path):
    def scaled_by(table):
        return lambda x: {"y": table[x]}

    axes, table = {"x": [0]}, np.zeros(5000)
    functions = [
        partial(model, "tt", scale=1),
        partial(model, "tt", scale=3),
        lambda x: {"y": x + 1},
        lambda x: {"y": x + 2},
        scaled_by(table),
        scaled_by(np.where(np.arange(5000) == 2500, 1.0, table)),
    ]
    assert [calls_of(each, axes, tmp_path) for each in functions] == [1] * 6
    assert [calls_of(each, axes, tmp_path) for each in functions] == [0] * 6
    assert [calls_of(each, axes, tmp_path, key="same") for each in functions[:2]] == [1, 0]


def test_the_cache_follows_methods_and_the_middle_of_a_table():
    def source(step):
        namespace = {}
        exec(f"class Job:\n def __call__(self, x): return dict(y=x + {step})", namespace)
        return namespace["Job"]()

    def table(middle):
        return xarray.DataArray(np.where(np.arange(5000) == 2500, middle, 0.0))

    for make in (source, table):
        assert digest(make(1)) == digest(make(1)) != digest(make(2))


@pytest.mark.parametrize(
    ("axes", "cause"),
    [
        ({}, "at least one axis"),
        ({"x": []}, "at least one value"),
        ({"x": [1, 1]}, "none twice"),
        ({"x": [1, "a"]}, "only numbers or only strings"),
        ({"x": range(2000), "y": range(2000)}, "at most 2,000,000"),
    ],
)
def test_bad_axes(axes, cause):
    with pytest.raises(InputError, match=cause):
        sweep(model, axes)


def test_a_point_that_kills_its_worker_fails_alone():
    def fragile(x):
        return {"y": x} if x != 2 else os.kill(os.getpid(), signal.SIGKILL)

    with open_executor(workers=2) as executor:
        result = sweep(fragile, {"x": range(6)}, executor=executor)
    assert result.failures == [({"x": 2}, "its worker process died")]
    np.testing.assert_equal(result["y"], [0, 1, np.nan, 3, 4, 5])


def test_ctrl_c_in_a_plain_script_leaves_no_worker_and_a_usable_cache(tmp_path):
    script = """
import signal, sys, time
from behavioral.executors import open_executor
from behavioral.sweep.cache import digest
from behavioral.sweep import sweep
signal.signal(signal.SIGINT, signal.default_int_handler)
def slow(x):
    time.sleep(float(sys.argv[1]) * (x > 1))
    return {"waited": float(sys.argv[1])}
def report(label, done, total):
    done == 2 and print(flush=True)
with open_executor(workers=int(sys.argv[2])) as executor:
    result = sweep(slow, {"x": range(4)}, executor=executor, cache="cache", progress=report)
print(result["waited"].tolist())
"""
    (tmp_path / "script.py").write_text(script)
    command = [sys.executable, "script.py"]
    options = {"cwd": tmp_path, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, "600", "2"], **options) as caller:
        caller.stdout.readline()
        workers = [p for p in psutil.Process(caller.pid).children() if "popen" in str(p.cmdline())]
        caller.send_signal(signal.SIGINT)
    assert len(workers) == 2
    assert not any(worker.is_running() for worker in workers)
    resumed = subprocess.run([*command, "0", "1"], check=True, **options)
    assert resumed.stdout.strip() == b"[600.0, 600.0, 0.0, 0.0]"


@pytest.mark.ngspice
def test_dask_finishes_a_sweep_of_decks_when_a_worker_is_killed(tmp_path):
    distributed = pytest.importorskip("distributed")

    def divider(ohms):
        from circuits.ngspice import simulate

        time.sleep(0.05)
        volts = simulate(f"divider\nv1 a 0 1\nr1 a b 10\nr2 b 0 {ohms}\n.op")["v(b)"][0]
        return {"volts": volts, "pid": os.getpid()}

    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        local_directory=str(tmp_path / "dask"),
        silence_logs=50,
    )
    with cluster, open_executor(cluster.scheduler_address) as executor:
        victim = psutil.Process(cluster.workers[0].pid)

        def kill_midway(label, done, total):
            if done == 10:
                victim.kill()

        ohms = np.arange(1, 41)
        result = sweep(
            divider, {"ohms": ohms}, executor=executor, cache=tmp_path, progress=kill_midway
        )
        assert not victim.is_running()
    assert result["volts"] == pytest.approx(ohms / (ohms + 10))
    assert os.getpid() not in result["pid"]
    assert len(list(tmp_path.glob("*/*.json"))) == len(ohms)


def test_an_unreachable_scheduler_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("behavioral.executors._CONNECT_TIMEOUT", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(InputError, match=f"cannot reach .* {address}"), open_executor(address):
            pass


NAMES = st.sampled_from(
    ["τ", "x", "x_index", "x_0", "int", "string1", "variable_1", "a/b", " ", ""]
)
AXIS_VALUES = st.one_of(
    st.lists(kind, min_size=1, max_size=3, unique=True)
    for kind in (
        st.integers(-(2**70), 2**70) | st.floats(allow_nan=False),
        st.booleans(),
        st.text("aµτ =", max_size=2),
    )
)


@given(st.lists(NAMES, min_size=4, max_size=4, unique=True), AXIS_VALUES)
@example(["carrier", "τ", "x", "x_0"], [2_400_000_000, 868_000_000])
def test_whatever_a_sweep_holds_is_saved_and_read_back(tmp_path, names, values):
    axis, number, array, text = names
    result = SweepResult.gather(
        {axis: values}, [{number: 1.5, array: [1, 2], text: "µs"}] * len(values)
    )
    result.save(tmp_path / "sweep.nc")
    loaded = SweepResult.load(tmp_path / "sweep.nc")
    assert loaded.axes == {axis: values}
    assert {n: a.tolist() for n, a in loaded.arrays.items()} == {
        n: a.tolist() for n, a in result.arrays.items()
    }
    result.save(tmp_path / "sweep.csv")
    with (tmp_path / "sweep.csv").open(encoding="utf-8") as file:
        assert list(csv.reader(file))[1][1:] == ["1.5", "1.0", "2.0", "µs", ""]


def test_a_cache_that_is_damaged_or_cannot_be_written_costs_only_time(tmp_path, caplog):
    def doubled(cache):
        result = sweep(lambda x: {"y": 2 * x}, {"x": [4]}, executor=InlineExecutor(), cache=cache)
        return result["y"].tolist()

    assert doubled(tmp_path) == [8]
    (stored,) = tmp_path.glob("*/*")
    stored.write_text(stored.read_text().replace(" 8}", " 9}"))
    assert doubled(tmp_path) == [8]
    assert doubled(stored / "below a file") == [8]
