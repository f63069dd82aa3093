"""Calibrations that 0.2.0 stored."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

from behavioral.batch import Batch
from behavioral.calibration import Calibration, default_calibration
from behavioral.errors import CalibrationError
from behavioral.ist import design_window
from behavioral.network import Network, Node
from behavioral.numba_engine import NumbaEngine
from behavioral.spikes_file import read_spikes
from behavioral.stimulus import Current, Stimulus

DATA = Path(__file__).parents[2] / "data"


@pytest.fixture
def old():
    return json.loads(gzip.decompress((DATA / "formats/calibration_v1_whole.json.gz").read_bytes()))


def opened(data, folder):
    (folder / "old.json").write_text(json.dumps(data))
    return Calibration.load(folder / "old.json")


def test_all_that_was_measured_is_kept_and_saved_again(old, tmp_path):
    opened(old, tmp_path).save(tmp_path / "new.json")
    new = Calibration.load(tmp_path / "new.json")
    assert (new.held_out, new.paper_level) == (old["held_out"], old["paper_level"])
    for name, entry in old["cells"].items():
        assert new.cells[name].sensitivities == entry["sensitivities"]
        for parameter in entry["parameters"].keys() - {"i_leak"}:
            assert new.cells[name].parameters[parameter] == entry["parameters"][parameter]


@pytest.mark.parametrize(
    ("name", "duration", "count"),
    [("gate_race", 10e-3, 2), ("idle_inhibitory", 20e-3, 8), ("slow_counter", 8.0, 2)],
)
def test_it_fires_what_the_transistors_fire(old, tmp_path, name, duration, count):
    network = Network.load(DATA / "faults" / f"{name}.json")
    stimulus = read_spikes(DATA / "faults" / f"{name}.csv", network.inputs)
    engine = NumbaEngine(opened(old, tmp_path))
    assert len(engine.run(network, stimulus, duration).output_spikes) == count


def test_its_runs_are_of_todays_cells():
    def times(calibration):
        run = design_window(1e-3, 2e-3, calibration), Stimulus({"in": [0.0]}), 5e-3
        chips = NumbaEngine(calibration).run_batch(*run, Batch(mismatch_seeds=np.arange(50)))
        return chips.spikes_of("late")[1]

    stored = Calibration.load(DATA / "formats" / "calibration_v1.json")
    assert times(stored) == pytest.approx(times(default_calibration()))


def test_other_conditions_open_and_say_how_to_calibrate_again(old, tmp_path):
    old["conditions"]["temperature"] = 61.0
    stored = opened(old, tmp_path)
    assert stored.cells.keys() == old["cells"].keys()
    with pytest.raises(CalibrationError, match=r"earlier release's cells.*--temperature=61"):
        NumbaEngine(stored).run(design_window(1e-3, 2e-3), None, 1e-3)


def test_a_users_cell_runs_as_it_did_and_refuses_its_old_mismatch(old, tmp_path):
    own = old["cells"]["own"] = json.loads(json.dumps(old["cells"]["neuron"]))
    own["cell"] |= {"name": "own", "netlist": "absent.cir"}
    own["parameters"] |= {"i_leak": [200e-12] * 6, "u_leak": [2.0] * 6}
    engine = NumbaEngine(opened(old, tmp_path))
    network = Network([Node("n", "own")], outputs=["n"])
    run = network, Stimulus(currents=[Current.constant("n", 60e-12)]), 3e-3
    assert engine.run(*run).output_spikes == pytest.approx([1.4972e-3], rel=0.005)
    with pytest.raises(CalibrationError, match="an earlier release's figures for mismatch"):
        engine.run(*run, mismatch_seed=1)
