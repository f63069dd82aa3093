"""The cases on which a calibration is scored."""

from dataclasses import replace

import numpy as np

from behavioral.calibration import default_calibration
from circuits.calibrate.calibrate import shipped_cases


def test_the_fastest_filters_stay_within_the_reach_of_slow_timers():
    """A supply of 1.8 V about doubles every time."""
    base = default_calibration()
    timer = base.cells["timer"]
    doubled = {**timer.parameters, "duration": np.multiply(timer.parameters["duration"], 2)}
    slow = replace(base, cells={**base.cells, "timer": replace(timer, parameters=doubled)})
    assert shipped_cases(base)[0].centre == 0.19e-3
    assert min(case.centre for case in shipped_cases(slow)) > 0.3e-3
