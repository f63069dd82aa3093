"""A network's Brian2 objects in a user's own script."""

import subprocess
import sys

import numpy as np
import pytest

from behavioral.brian2_engine import Brian2Engine
from behavioral.brian2_engine.library import brian2, numpy_target
from behavioral.errors import InputError
from behavioral.ist import design_window
from behavioral.network import Network, Node
from behavioral.stimulus import Noise, Stimulus


def test_a_script_can_monitor_and_run_a_filter_of_cells():
    stimulus = Stimulus({"in": [20e-6, 120e-6, 420e-6]})
    objects = Brian2Engine().objects(design_window(200e-6, 400e-6), stimulus, dt=2e-6)
    with numpy_target():
        spikes = brian2.SpikeMonitor(objects["out"])
        level = brian2.StateMonitor(objects["early"], "high", record=True, clock=objects.clock)
        objects.network.add(spikes, level)
        objects.network.run(0.5 * brian2.ms, namespace={})
        assert spikes.t_[:] + 2e-6 == pytest.approx([420e-6])
        assert level.high[0][[5, 100, 190]].tolist() == [0, 1, 0]


def test_the_objects_need_a_step():
    with pytest.raises(InputError, match="dt"):
        Brian2Engine().objects(Network([Node("a", model="lif")]))


def test_a_run_leaves_the_process_as_it_was():
    np.random.seed(1)
    expected, target = np.random.random(), brian2.prefs.codegen.target
    np.random.seed(1)
    stimulus = Stimulus(noise=[Noise(["a"], 1e-12, interval=1e-3)])
    Brian2Engine().run(Network([Node("a", model="lif")]), stimulus, 3e-3)
    assert np.random.random() == expected
    assert brian2.prefs.codegen.target == target
    assert "brian" not in sys.excepthook.__name__


IN_THREADS = """
from concurrent.futures import ThreadPoolExecutor

def spikes(gap):
    from behavioral.brian2_engine import Brian2Engine
    from behavioral.ist import design_window
    from behavioral.stimulus import Stimulus

    run = Brian2Engine().run(design_window(1e-3, 1.7e-3), Stimulus({"in": [0, gap]}), 3e-3)
    return len(run.output_spikes)

with ThreadPoolExecutor(2) as threads:
    print(*threads.map(spikes, [1.3e-3, 0.5e-3, 1.5e-3]))
"""


def test_the_first_use_may_be_in_threads():
    done = subprocess.run([sys.executable, "-c", IN_THREADS], capture_output=True, text=True)
    assert done.stdout.split() == ["1", "0", "1"], done.stderr
