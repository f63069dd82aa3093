from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from behavioral.batch import Batch
from behavioral.numba_engine import NumbaEngine
from behavioral.recording import Recording
from behavioral.stimulus import Current, Noise, Stimulus
from behavioral.xor.circuit import Circuit

NETWORK = Circuit().network()
INPUTS = "n1", "n2"
RECORD = "n1.i_in", "n2.i_in"


def currents(stimulus, steps=2000, batch=None, threads=1):
    """The input currents as (target, member, step)."""
    result = NumbaEngine(threads=threads).run_batch(
        NETWORK, stimulus, steps * NETWORK.dt, batch or Batch(size=100), record=RECORD
    )
    return np.array([result.traces[key] for key in RECORD])


def test_draws_are_normal_and_independent():
    draws = currents(Stimulus(noise=[Noise(INPUTS, 1e-12)]), steps=5000) / 1e-12
    assert stats.kstest(draws.ravel(), "norm").pvalue > 0.001
    assert (
        stats.poisson.interval(0.999, draws.size * 2 * stats.norm.sf(4))[0] < (abs(draws) > 4).sum()
    )
    for axis in range(3):
        for power in (1, 2):
            values = np.moveaxis(draws, axis, 0) ** power
            correlation = np.corrcoef(values[1:].ravel(), values[:-1].ravel())[0, 1]
            assert abs(correlation) < 4 / np.sqrt(values[1:].size)


def test_coloured_noise_has_its_variance_and_memory():
    draws = currents(Stimulus(noise=[Noise(INPUTS, 1e-10, "ou", theta=1e3)]))[..., 100:]
    assert draws.var() == pytest.approx(1e-20 * 1e-4 / (1 - 0.9**2), rel=0.03, abs=0)
    assert (draws[..., 1:] * draws[..., :-1]).mean() / draws.var() == pytest.approx(0.9, abs=0.005)


def test_common_multiplicative_noise_scales_each_current_and_is_held():
    noise = Noise(INPUTS, 0.5, "multiplicative", common=True, interval=4e-4, start=1e-3)
    steady = [Current.constant("n1", 1e-12), Current.constant("n2", 3e-12)]
    first, second = currents(Stimulus(currents=steady, noise=[noise]), steps=410)
    np.testing.assert_allclose(second, 3 * first, rtol=1e-9)
    assert (first[:, :10] == 1e-12).all()
    held = first[:, 10:].reshape(100, -1, 4)
    assert (held == held[..., :1]).all()
    assert held.std() / 1e-12 == pytest.approx(0.5, rel=0.03)


def test_a_seed_gives_the_same_draws_at_any_place_and_thread_count():
    stimulus = Stimulus(noise=[Noise(INPUTS, 1e-12), Noise("n1", 1e-10, "ou", theta=500)])
    seeds = np.arange(200)
    one = currents(stimulus, 50, Batch(noise_seeds=seeds))
    many = currents(stimulus, 50, Batch(noise_seeds=seeds[::-1]), threads=3)
    np.testing.assert_array_equal(one, many[:, ::-1])
    alone = NumbaEngine().run(NETWORK, stimulus, 50 * NETWORK.dt, record=RECORD, noise_seed=77)
    np.testing.assert_array_equal(alone.traces["n1.i_in"], one[0, 77])


def test_members_have_their_own_noise_and_scales():
    noisy = Stimulus(noise=[Noise("n1", 1e-12)])
    batch = Batch(
        stimuli=[Stimulus(), noisy],
        stimulus_index=[0, 1, 1],
        noise_scales=[1, 1, 2],
        noise_seeds=[5] * 3,
    )
    silent, plain, doubled = currents(None, 50, batch)[0]
    assert not silent.any() and plain.all()
    np.testing.assert_array_equal(doubled, 2 * plain)


@pytest.mark.parametrize("kind", ["additive", "ou"])
def test_pausing_or_giving_the_noise_again_changes_nothing(kind):
    noise = Noise(INPUTS, 1e-12, kind, theta=2e3)
    whole = NumbaEngine().run(NETWORK, Stimulus(noise=[noise]), 0.1, record=RECORD)
    run = NumbaEngine().start(NETWORK, record=RECORD)
    parts = [run.advance(0.0301, Stimulus(noise=[noise])), run.advance(0.0607)]
    parts.append(run.advance(0.1, Stimulus(noise=[replace(noise)])))
    joined = Recording.join(parts).traces["n2.i_in"]
    np.testing.assert_allclose(joined, whole.traces["n2.i_in"], rtol=1e-12)
