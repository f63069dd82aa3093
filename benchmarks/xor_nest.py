"""The XOR grid in NEST, for `xor_speed`. It imports nothing of ours, so that any Python runs it.

Reads one JSON object from standard input, and prints one as its last line.
"""

import json
import runpy
import sys
import time
from pathlib import Path

import numpy as np

_REFERENCE = Path(__file__).parent.parent / "tests" / "data" / "nest"


def main() -> None:
    import nest

    job = json.load(sys.stdin)
    reference = runpy.run_path(str(_REFERENCE / "make_reference.py"))
    values = json.loads((_REFERENCE / "params.json").read_text())["defaults"]
    inputs, seconds = np.array(job["inputs"]), []
    for _ in range(job["repeats"]):
        cells = reference["circuits"](values, inputs)
        if job["sigma_pa"]:
            noise = nest.Create("noise_generator", params={"std": job["sigma_pa"], "dt": 0.1})
            nest.Connect(noise, cells[0] + cells[1])
        recorder = reference["record"](cells[4])
        with nest.RunManager():
            before = time.process_time()
            nest.Run(job["duration_ms"])
            seconds.append(time.process_time() - before)
    senders = np.asarray(recorder.events["senders"], int) - cells[4][0].global_id
    counts = np.bincount(senders, minlength=len(inputs)).tolist()
    print(json.dumps({"seconds": min(seconds), "counts": counts}))


if __name__ == "__main__":
    main()
