from pathlib import Path

import numpy as np
import pytest

from behavioral.slif.claims import check_claims
from behavioral.slif.on_cells import cell_curve
from behavioral.slif.pairs import simulate_pairs
from behavioral.slif.paper import MILLISECOND, REFERENCE, parameter_maps
from spikesmith.engines import make_engine


@pytest.fixture(scope="module")
def sweep():
    return simulate_pairs(make_engine("numba"), MILLISECOND, np.linspace(0.2e-3, 12e-3, 60))


def test_the_model_text_gives_the_exact_peaks(sweep):
    stiff = simulate_pairs(make_engine("numba"), REFERENCE, [1e-6, 4e-6, 30e-6])
    assert max(sweep.peak_error, stiff.peak_error) < 1e-7


def test_the_lif_peak_decays_exponentially(sweep):
    jump = MILLISECOND.selectivity().single_peak - MILLISECOND.v_rest
    decay = np.exp(-sweep.ists * MILLISECOND.g_l / MILLISECOND.c_m)
    assert sweep.lif.max(axis=1) - MILLISECOND.v_rest == pytest.approx(jump * (1 + decay), rel=1e-3)


def test_the_manual_lists_the_measured_claims(sweep):
    page = (Path(__file__).parents[3] / "docs" / "slif.md").read_text(encoding="utf-8")
    for claim in check_claims(sweep, parameter_maps()):
        assert f"| {' | '.join(claim)} |" in page


@pytest.mark.ngspice
def test_on_transistors_only_a_saturating_synapse_gives_a_lower_edge():
    ists = [0.1e-3, 0.5e-3, 1e-3, 2e-3]
    curve = cell_curve(make_engine("ngspice"), 1e-3, ists)
    assert curve.saturating.argmax() == 2
    assert curve.saturating[2] > 1.5 * curve.saturating[0]
    assert (np.diff(curve.control) < 0).all()
