"""Stimulus noise: every engine draws the same current, however the run is divided."""

import numpy as np
import pytest
from scipy import stats

from behavioral.batch import Batch
from behavioral.engine.drive import Drive
from behavioral.errors import InputError
from behavioral.network import Network, Node
from behavioral.numba_engine import NumbaEngine
from behavioral.stimulus import Current, Noise, Stimulus

MS = 1e-3
NEURONS = Network([Node(name, "neuron") for name in "ab"])


def noisy():
    """Some 20 mV of wander on each membrane, above a steady lift to about 100 mV."""
    every = {"interval": 0.1 * MS, "start": 0.4 * MS}
    return Stimulus(
        currents=[Current.constant(name, 500e-12, stop=0.4 * MS) for name in "ab"],
        noise=[
            Noise(["a", "b"], 5e-9, "ou", theta=3e3, **every),
            Noise(["b", "a"], 50e-12, common=True, **every),
            Noise(["b"], 0.3, "multiplicative", interval=0.15 * MS),
        ],
    )


def lifted(engine, *stimuli):
    """What each membrane gains in the second of two advances."""
    with engine.start(NEURONS, noise_seed=3, record=["a.v", "b.v"]) as run:
        early, late = map(run.advance, (0.75 * MS, 1.5 * MS), stimuli)
    return [late.traces[key][-1] - early.traces[key][-1] for key in late.traces]


def test_a_seed_gives_one_current_on_every_engine_whenever_the_noise_is_given(contestant):
    engine, expected = contestant.build(NEURONS), lifted(NumbaEngine(), noisy(), None)
    assert min(map(abs, [*expected, np.subtract(*expected)])) > 5e-3
    once = lifted(engine, noisy(), None)
    assert once == pytest.approx(expected, rel=0.1, abs=1e-3)
    assert lifted(engine, noisy(), noisy()) == pytest.approx(once, abs=1e-4)
    late = lifted(engine, Stimulus(currents=noisy().currents), Stimulus(noise=noisy().noise))
    assert late == pytest.approx(once, rel=0.1, abs=1e-3)


@pytest.mark.parametrize("dt", [None, 0.1 * MS], ids=["events", "grid"])
@pytest.mark.parametrize("interval", [0.05 * MS, 0.25 * MS])
def test_the_equation_engines_draw_what_the_drive_defines(equation_engine, dt, interval):
    network = Network([Node(name, model="lif") for name in "ab"], dt=dt)
    shared = [Noise(["a", "b"], 1e-11, "ou", theta=900.0, interval=interval)]
    own = Stimulus(noise=[Noise(["b"], 1e-13, interval=interval, rows=[4])])
    batch = Batch(stimuli=[Stimulus(), own], noise_seeds=[8, 2**62], noise_scales=[1.0, 0.5])
    options = {"record": ["b.i_in"], "sample_interval": 0.1 * MS if dt else 0.1013 * MS}
    result = equation_engine.run_batch(network, Stimulus(noise=shared), 2 * MS, batch, **options)
    drive = Drive(batch, None, dt)
    drive.give(Stimulus(noise=shared), 0.0)
    expected = [drive.at(time - 0.49 * (dt or 0))["b"] for time in result.times]
    assert pytest.approx(np.array(expected), rel=1e-9, abs=1e-22) == result.traces["b.i_in"].T


def test_the_drive_follows_the_recurrence_across_stretches():
    drive = Drive(Batch(size=1), 1, None)
    drive.give(Stimulus(noise=[Noise("a", 2.0, "ou", theta=0.25, interval=1.0)]), 0.0)
    ends = [0.0, 7.0, 20_000.0, 50_000.0]
    levels = np.concatenate([drive.stretch(*ends[k : k + 2])["a"][1][:, 0] for k in range(3)])
    assert len(levels) == 50_000
    assert stats.kstest((levels[1:] - 0.75 * levels[:-1]) / 2, "norm").pvalue > 0.001
    with pytest.raises(InputError, match="noise draws at a time"):
        drive.stretch(5e4, 1e9)
