"""The 0.25 V axon-hillock filter of the examples, on transistors."""

from pathlib import Path

import numpy as np
import pytest

import spikesmith as ss

pytestmark = pytest.mark.ngspice
FOLDER = Path(__file__).parents[2] / "examples" / "soma_filter"


@pytest.mark.parametrize("name", ["fastspice", "ngspice"])
def test_it_fires_only_inside_its_window_and_on_under_10_femtojoules(name):
    cells, conditions = sorted(FOLDER.glob("*.toml")), ss.Conditions(supply=0.25)
    engine = ss.make_engine(name, conditions=conditions, cells=cells)
    with engine.start(ss.Network.load(FOLDER / "filter.json")) as run:
        run.advance(1e-3)
        for intervals, wanted in (
            ([], 0),
            ([150e-6], 0),
            ([300e-6], 1),
            ([450e-6], 1),
            ([700e-6], 0),
        ):
            spikes = run.time + 10e-6 + np.array([0, *intervals])
            found = run.advance(run.time + 2e-3, ss.Stimulus({"in": spikes}))
            assert len(found.output_spikes) == wanted
            assert 2e-15 < found.energy < 10e-15
        flood = ss.Stimulus({"in": run.time + 50e-6 * np.arange(1, 40)})
        assert run.advance(run.time + 2e-3, flood).energy / 2e-3 < 35e-12
