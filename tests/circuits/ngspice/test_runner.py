"""Each way in which ngspice or PySpice misleads, crashes or hangs, and that the next run works."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from circuits.errors import NetlistError, NgspiceMissingError, SpiceError
from circuits.ngspice import Transient, library, map_runs, ngspice_version, simulate, simulate_many
from circuits.ngspice.messages import Advance, Simulate
from circuits.ngspice.worker import Worker

pytestmark = pytest.mark.ngspice

ENDLESS = "endless\nv1 a 0 sin(0 1 1e6)\nr1 a b 1e3\nc1 b 0 1e-9\n.save v(b)\n.tran 1 1e3 0 1e-8\n"
EXTERNAL = "driven\nvin a 0 external\nr1 a b 1e3\nc1 b 0 1e-6\n.tran 1e-3 1e-2 0 1e-3\n"


def rc_deck(farads=1e-9, extra=""):
    return f"rc\nv1 a 0 pwl(0 0 1e-9 1)\nr1 a b 1e3\nc1 b 0 {farads}\n{extra}\n.tran 1e-8 5e-6\n"


def assert_next_run_works():
    waves = simulate(rc_deck())
    assert waves["v(b)"] == pytest.approx(1 - np.exp(-waves.time / 1e-6), abs=1e-3)


def test_results_are_plain_arrays_that_pickle():
    waves = pickle.loads(pickle.dumps(simulate(rc_deck())))
    assert {type(values) for values in waves.values()} == {np.ndarray}
    assert waves.crossings("V(b)", 0.5) == pytest.approx([1e-6 * np.log(2)], rel=2e-3)
    assert -waves.integral("i(v1)") == pytest.approx(1e-9 * (1 - np.exp(-5)), rel=2e-3)
    assert ngspice_version() >= 39


def test_operating_point_and_sweep():
    divider = "divider\nv1 1 0 3\nr1 1 b 2k\nr2 b 0 1k\n"
    assert simulate(divider + ".op")["v(b)"] == pytest.approx([1])
    swept = simulate(divider + ".dc v1 0 3 1.5")
    assert swept["v-sweep"] == pytest.approx([0, 1.5, 3]) == swept["v(1)"]


def test_picoampere_tolerances_are_the_default():
    ramp = (
        "ramp\n.model d d is=1e-20\ni1 0 a pwl(0 0 1e-9 1e-12)\nc1 a 0 1e-13\nd1 0 a d\n"
        "{}\n.tran 1e-4 0.1\n"
    )
    assert simulate(ramp.format(""))["v(a)"][-1] == pytest.approx(1, rel=1e-3)
    assert simulate(ramp.format(".options gmin=1e-12"))["v(a)"][-1] < 0.7


def test_notes_on_standard_error_are_not_failures():
    # ngspice writes to standard error about a missing DC value, and about odd model parameters.
    odd = ".model n nmos level=54 eta0=-1e-9 a2=1.1\nm1 0 b 0 0 n w=1e-6 l=1e-6"
    assert simulate(rc_deck(extra=odd))["v(b)"][-1] > 0.99


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ("r2 b 0 {undefined}", "undefined"),
        ("m1 a b 0 0 absent w=1e-6 l=1e-6", "absent|modelname"),
        ("x1 a b absent", "absent"),
        ("v2 a 0 2", "singular|too small"),
        ("i2 0 f 1e-9\nc2 f 0 1e-12", "no operating point"),
        ("b1 c 0 v=sqrt(2e-6-time)\nr3 c 0 1", "too small|out of range"),
        ("v3 e 0 external\nr3 e 0 1", "nothing drives the external source v3"),
    ],
)
def test_a_failed_run_names_its_cause(extra, cause):
    with pytest.raises(SpiceError, match=f"(?i){cause}"):
        simulate(rc_deck(extra=extra))
    assert_next_run_works()


def test_a_run_short_of_its_stop_time_is_an_error():
    with pytest.raises(SpiceError, match="stopped early, at 5e-06 s of 1e-05 s"):
        Worker.acquire().request(Simulate(rc_deck() + ".end", 1e-5), 60)


def test_time_limit():
    with pytest.raises(SpiceError, match=r"time limit of 0\.2 s"):
        simulate(ENDLESS, time_limit=0.2)
    assert_next_run_works()


def test_a_crash_is_an_error_and_not_a_hang():
    worker = Worker.acquire()
    worker.release()
    threading.Timer(0.2, worker.process.send_signal, [signal.SIGSEGV]).start()
    with pytest.raises(SpiceError, match=r"crashed \(Segmentation"):
        simulate(ENDLESS)
    assert not Path(worker.folder).exists()
    assert_next_run_works()


def test_memory_is_flat_and_one_thread_runs():
    worker = Worker.acquire()
    worker.release()
    process = psutil.Process(worker.process.pid)
    deck = rc_deck(extra=".model n nmos level=54\nm1 a b 0 0 n w=1e-6 l=1e-6")
    sizes = []
    for _ in range(2):
        for _ in range(60):
            simulate(deck)
        sizes.append(process.memory_info().rss)
    assert sizes[1] - sizes[0] < 60 * 15_000
    assert process.num_threads() == 2  # ngspice, and the one that waits for the caller's end


def test_a_worker_runs_no_spiceinit_and_leaves_no_files(tmp_path, monkeypatch):
    (tmp_path / ".spiceinit").write_text(f"shell touch {tmp_path / 'ran'}\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SPICE_USERINIT_DIR", str(tmp_path))
    worker = Worker()
    assert worker.request(Simulate(rc_deck() + ".end", 5e-6), 60).ended
    scratch = Path(psutil.Process(worker.process.pid).cwd())
    worker.stop()
    assert not (tmp_path / "ran").exists()
    assert not scratch.exists()


def test_a_missing_or_broken_library_does_not_spoil_later_runs(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv(library.PATH_VARIABLE, str(tmp_path / "libngspice.so"))
        with pytest.raises(NgspiceMissingError, match="apt install libngspice0"):
            simulate(rc_deck())
        (tmp_path / "libngspice.so").write_text("not a library")
        with pytest.raises(SpiceError, match="cannot load"):
            simulate(rc_deck())
    assert_next_run_works()


@pytest.mark.parametrize(
    ("variable", "name"),
    [("CONDA_PREFIX", "libngspice.so.0"), ("HOMEBREW_PREFIX", "libngspice.dylib")],
)
def test_library_search(tmp_path, monkeypatch, variable, name):
    for other in (library.PATH_VARIABLE, "CONDA_PREFIX", "HOMEBREW_PREFIX"):
        monkeypatch.delenv(other, raising=False)
    for prefix in ("prefix", "base_prefix"):
        monkeypatch.setattr(sys, prefix, "/nonexistent")
    monkeypatch.setattr(library, "_HOMEBREW_PREFIXES", ())
    monkeypatch.setattr("ctypes.util.find_library", lambda name: None)
    with pytest.raises(NgspiceMissingError, match="brew install libngspice"):
        library.find_library()
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / name).touch()
    monkeypatch.setenv(variable, str(tmp_path))
    assert library.find_library() == str(tmp_path / "lib" / name)


def test_many_decks_keep_their_order_and_report_progress():
    farads, seen = [1e-9, 2e-9, 3e-9, 4e-9], []
    runs = simulate_many([rc_deck(c) for c in farads], progress=lambda *a: seen.append(a[1:]))
    halfway = [run.crossings("v(b)", 0.5)[0] for run in runs]
    assert halfway == pytest.approx(1e3 * np.log(2) * np.array(farads), rel=2e-3)
    assert seen[-1] == (4, 4)


def test_one_failure_stops_the_other_runs():
    with pytest.raises(SpiceError, match="absent"):
        map_runs(simulate, [ENDLESS, rc_deck(extra="x1 a b absent")], workers=2)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_script_without_a_main_guard_runs_and_leaves_no_worker(tmp_path, ending):
    script = tmp_path / "script.py"
    script.write_text(
        "import signal\nfrom circuits.ngspice import simulate, simulate_many\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"print(round(simulate({rc_deck()!r})['v(b)'][-1], 2), flush=True)\n"
        f"simulate_many([{ENDLESS!r}] * 3, workers=1)\n"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(
        [sys.executable, script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment
    ) as caller:
        assert caller.stdout.readline() == b"0.99\n"
        workers = psutil.Process(caller.pid).children()
        time.sleep(0.3)
        caller.send_signal(ending)
    assert workers
    deadline = time.monotonic() + 30
    while any(map(_is_alive, workers)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def _is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_short_external_pulse_is_not_stepped_over():
    pulse = ([5e-3, 5.001e-3, 5.010e-3, 5.011e-3], [0.0, 1.0, 1.0, 0.0])
    waves = Transient(EXTERNAL).advance(1e-2, {"vin": pulse})
    assert waves.integral("v(a)") == pytest.approx(1e-5, rel=1e-6)
    assert waves["v(b)"].max() == pytest.approx(0.01, rel=0.01)


def test_a_transient_pauses_on_time_or_on_a_crossing_and_takes_new_corners():
    transient = Transient(EXTERNAL)
    first = transient.advance(1e-3, {"vin": ([9e-3, 9.1e-3], [0.0, 5.0])})
    second = transient.advance(1e-2, {"vin": ([2e-3, 2.000001e-3], [0, 1])}, watch={"v(b)": 0.5})
    third = transient.advance(1e-2)
    assert first.time[-1] == pytest.approx(1e-3) == second.time[0]
    assert second["v(b)"][-2] < 0.5 <= second["v(b)"][-1]
    assert third["v(b)"][-1] == pytest.approx(1 - np.exp(-8), abs=2e-3)
    with pytest.raises(SpiceError, match="has ended"):
        transient.advance(2e-2)


def test_an_exception_in_a_callback_reaches_the_caller():
    broken = Advance(1e-2, {"vin": ([0.0, 1.0], [0.0])}, {}, last=True)
    with pytest.raises(SpiceError, match="IndexError"):
        Worker.acquire().request(Simulate(EXTERNAL + ".end", 1e-2, broken), 60)


def test_a_long_external_waveform_costs_only_its_length():
    times = np.linspace(0, 1e-2, 5001)
    waves = Transient(EXTERNAL).advance(1e-2, {"vin": (times.tolist(), (times * 100).tolist())})
    assert waves["v(a)"] == pytest.approx(waves.time * 100, abs=1e-9)
    assert len(times) <= len(waves.time) < 6 * len(times)


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ("i1 0 b 1e-09A", "attoamperes"),
        (".options reltoll=1e-4", "line 5: unknown option 'reltoll'"),
        ("v2 c 0 pwl(0 0 2u 1 1u 0)", "PWL times must increase"),
        ("v2 c 0 dc 0 external", "bare 'external'"),
        (".CONTROL\nshell true\n.endc", "would run commands"),
        ("*# shell true", "would run commands"),
        ("a1 b c model", "not supported"),
        (".op", "exactly one"),
    ],
)
def test_decks_that_ngspice_would_misread_are_refused(extra, cause):
    with pytest.raises(NetlistError, match=cause):
        simulate(rc_deck(extra=extra))


@pytest.mark.parametrize(
    ("text", "cause"),
    [(".include part.cir", "includes itself"), ("*# shell true", "would run commands")],
)
def test_included_files_are_checked_too(tmp_path, text, cause):
    (tmp_path / "part.cir").write_text(text)
    with pytest.raises(NetlistError, match=cause):
        simulate(rc_deck(extra=f'.include "{tmp_path / "part.cir"}"'))


def test_an_rc_filter_has_its_pole_and_its_thermal_noise():
    circuit = "rc\nv1 a 0 0 ac 1\nr1 a b 1meg\nc1 b 0 1n\n"
    for _ in range(2):
        response = simulate(circuit + ".ac dec 3 1 1e5")
        gain = 1 / (1 + 2j * np.pi * response["frequency"] * 1e-3)
        assert response["v(b)"] == pytest.approx(gain, rel=1e-6)
        noise = simulate(circuit + ".noise v(b) v1 dec 3 1 1e5")
        thermal = (4 * 1.380649e-23 * 300.15 * 1e6) ** 0.5
        assert noise["onoise_spectrum"] == pytest.approx(thermal * abs(gain), rel=1e-3, abs=0)
        assert noise["inoise_spectrum"] == pytest.approx(thermal, rel=1e-3, abs=0)
