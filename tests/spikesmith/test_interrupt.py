import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from behavioral.ist import design_window
from spikesmith.cli.interrupts import interruptible


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.ngspice
@pytest.mark.parametrize(
    ("send", "number"),
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)],
    ids=["ctrl-c", "kill"],
)
def test_an_interrupt_leaves_no_worker_and_no_file(tmp_path, send, number):
    design_window(1e-3, 1.7e-3).save(tmp_path / "filter.json")
    (tmp_path / "in.csv").write_text("time_s\n" + "\n".join(str(k * 1.3e-3) for k in range(9999)))
    line = "run filter.json --spikes in.csv --duration 13 --engine ngspice --out out.csv"
    command = psutil.Popen(
        [sys.executable, "-m", "spikesmith", *line.split()],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A test run in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        assert "%" in command.stderr.readline()
        workers = command.children(recursive=True)
        assert workers
        send(command.pid, number)
        error = command.communicate(timeout=60)[1]
    finally:
        if command.poll() is None:
            os.killpg(command.pid, signal.SIGKILL)
    assert command.returncode == 130
    assert "Traceback" not in error
    wait_until(lambda: all(map(is_gone, workers)))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["filter.json", "in.csv"]


def test_an_interrupt_that_python_drops_still_stops_the_command():
    class Finaliser:
        def __del__(self):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), interruptible():
        Finaliser()
        for _ in range(500):
            time.sleep(0.01)
