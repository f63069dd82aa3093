"""Run a command a number of times in this process, and report the cost so far after each."""

import contextlib
import io
import json
import re
import sys
import time
from pathlib import Path


def _spent() -> dict[str, float]:
    import psutil

    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return {
        "wall": time.time(),
        "cpu": sum(sum(process.cpu_times()[:4]) for process in family),
        "memory": sum(_peak_memory(one.pid) or one.memory_info().rss for one in family),
    }


def _peak_memory(pid: int) -> int | None:
    """Linux only. The peak in `getrusage` would start from that of the parent process."""
    status = Path(f"/proc/{pid}/status")
    found = status.exists() and re.search(r"VmHWM:\s*(\d+) kB", status.read_text())
    return 1024 * int(found[1]) if found else None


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
