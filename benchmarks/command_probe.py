"""Run a command a number of times in this process, and report the cost so far after each."""

import contextlib
import io
import json
import resource
import sys
import time


def _spent() -> dict[str, float]:
    import psutil

    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    return {
        "wall": time.time(),
        "cpu": sum(sum(process.cpu_times()[:4]) for process in family),
        "memory": own + sum(process.memory_info().rss for process in family[1:]),
    }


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
