import itertools
import json

import numpy as np
import pytest

from behavioral.numba_engine import NumbaEngine
from wur.captures import open_capture


@pytest.fixture(scope="session")
def engine():
    return NumbaEngine()


@pytest.fixture(scope="session")
def manifest(captures):
    """What an independent slicer found in each recording, by file name."""
    files = json.loads((captures / "manifest.json").read_text())["files"]
    return {entry["file"]: entry for entry in files}


@pytest.fixture(scope="session")
def recording(captures, manifest):
    """`recording("door_a_1")` gives the capture and its frames as rows of start and end."""

    def find(prefix):
        entry = next(entry for name, entry in manifest.items() if name.startswith(prefix))
        rate = entry["sample_rate"] if "complex" in entry["file"] else None
        frames = [(frame["start_s"], frame["end_s"]) for frame in entry.get("frames", ())]
        return open_capture(captures / entry["file"], rate), np.array(frames)

    return find


def _keyed(chips, chip):
    """The pulses of a string of on (1) and off (0) chips, from the first rise."""
    runs = [(level, len(list(run))) for level, run in itertools.groupby(chips.strip("0"))]
    return (np.cumsum([0, *(length for _, length in runs)]) * chip).reshape(-1, 2)


# The chips of a zero and a one, what comes before and after the bits, and a chip's length.
_CODINGS = {
    "pwm": ("1000", "1110", "", "1", 320e-6),
    "pwm_without_stop": ("100", "110", "", "", 400e-6),
    "pwm_fixed_gap": ("10", "110", "", "", 500e-6),
    "pwm_with_sync": ("1100000", "1111000", "111111000000" * 3, "", 100e-6),
    "ppm": ("100", "10000", "", "1", 490e-6),
    "ppm_with_leader": ("10", "1000", "1" * 16 + "0" * 8, "1", 560e-6),
    "ppm_wide_pulses": ("1110", "11100", "", "111", 300e-6),
    "manchester": ("01", "10", "", "", 490e-6),
    "manchester_with_preamble": ("01", "10", "01" * 8, "", 200e-6),
}


@pytest.fixture(params=_CODINGS)
def device(request):
    """A made-up remote control: turns a string of bits into pulses."""
    zero, one, lead, stop, chip = _CODINGS[request.param]
    return lambda bits: _keyed(lead + "".join(one if b == "1" else zero for b in bits) + stop, chip)


@pytest.fixture(scope="session")
def keyed():
    return _keyed
