"""Knobs snap to what whole units can give."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from behavioral.calibration import default_calibration
from behavioral.cells.cell import shipped_cells
from behavioral.errors import InputError
from circuits.cell_circuit import cell_devices

SYNAPSE = shipped_cells()["excitatory"]
KNOBS = st.fixed_dictionaries(
    {name: st.floats(knob.min, knob.max) for name, knob in SYNAPSE.knobs.items()}
)


@given(KNOBS)
def test_a_snapped_knob_stays_in_range_and_does_not_move_again(knobs):
    built = SYNAPSE.knob_values(knobs)
    assert SYNAPSE.knob_values(built) == built
    for name, knob in SYNAPSE.knobs.items():
        assert knob.min <= built[name] <= knob.max
    assert built["weight"] == pytest.approx(knobs["weight"], rel=0.04)


@given(st.lists(KNOBS, min_size=1, max_size=4))
def test_a_batch_snaps_as_its_members_do(members):
    batch = SYNAPSE.knob_values({name: np.array([m[name] for m in members]) for name in members[0]})
    for name, values in batch.items():
        assert values.tolist() == pytest.approx([SYNAPSE.knob_values(m)[name] for m in members])


@given(st.floats(200e-15, 4e-12))
def test_the_time_makes_no_step_where_the_current_does(capacitance):
    currents = np.geomspace(0.33, 8, 200)
    knobs = {"capacitance": capacitance, "current": currents}
    times = default_calibration().cells["timer"].values(knobs)["duration"]
    assert np.diff(np.log(times * currents)) == pytest.approx(0, abs=0.02)


@given(KNOBS, st.sampled_from(["excitatory", "inhibitory"]))
def test_every_device_is_a_whole_number_of_units(knobs, cell):
    devices = cell_devices(shipped_cells()[cell], knobs)
    assert all(d.parameters["m"] % 1 == 0 for d in devices if d.kind == "m")
    drawn = [d for d in devices if d.kind == "c" and d.path[-1] not in ("cwire", "cplate")]
    assert drawn
    assert all(d.is_drawn_capacitor and d.value > 2.79e-15 for d in drawn)


@pytest.mark.parametrize(
    ("cell", "knobs", "message"),
    [
        ("leak", {"weight": 0.1}, "weight must be at least 0.25 to be built, got 0.1"),
        ("neuron", {"capacitance": 5e-15}, "capacitance must be at least 2e-14"),
        ("timer", {"current": -1.0}, "current must be above 0"),
    ],
)
def test_what_cannot_be_built_is_refused(cell, knobs, message):
    with pytest.raises(InputError, match=f"node 'n': {message}"):
        shipped_cells()[cell].knob_values(knobs, "n")
