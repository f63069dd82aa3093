"""Run a command a number of times in this process, and report the cost so far after each."""

import contextlib
import io
import json
import os
import re
import sys
import time
from pathlib import Path

import psutil


def peak_memory(pid: int) -> int:
    """The summed peaks of a process and its workers; off Linux, their present sizes.

    The peak in `getrusage` would start from that of the parent process.
    """
    total = 0
    with contextlib.suppress(psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError):
        for process in _family(pid):
            status = Path(f"/proc/{process.pid}/status")
            found = status.exists() and re.search(r"VmHWM:\s*(\d+) kB", status.read_text())
            total += 1024 * int(found[1]) if found else process.memory_info().rss
    return total


def _family(pid: int) -> list[psutil.Process]:
    return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]


def _spent() -> dict[str, float]:
    cpu = sum(sum(process.cpu_times()[:4]) for process in _family(os.getpid()))
    return {"wall": time.time(), "cpu": cpu, "memory": peak_memory(os.getpid())}


def main() -> None:
    from spikesmith.cli import main as spikesmith

    for _ in range(int(sys.argv[1])):
        with contextlib.redirect_stdout(io.StringIO()):
            status = spikesmith(sys.argv[2:])
        if status:
            sys.exit(status)
        print(json.dumps(_spent()), flush=True)


if __name__ == "__main__":
    main()
