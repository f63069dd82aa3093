from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from behavioral.model.expression import evaluate
from behavioral.xor.circuit import Circuit
from behavioral.xor.classifier import Classifier
from behavioral.xor.maps import OutputMap
from behavioral.xor.models import EXPONENTIAL_LIF, NON_LEAKY, TSODYKS
from behavioral.xor.noise import InputNoise
from behavioral.xor.paper import NoiseSweep
from behavioral.xor.relu import relu_map
from behavioral.xor.search import search_circuit
from behavioral.xor.task import accuracy, grid_inputs, wanted


@pytest.mark.parametrize("model", [EXPONENTIAL_LIF, NON_LEAKY, TSODYKS], ids=lambda m: m.name)
@pytest.mark.parametrize("tau", [1e-3, 10e-3, 30e-3], ids=["faster", "equal", "slower"])
def test_closed_forms_solve_the_equations(model, tau):
    start = {"v": 5e-3, "i_syn": 40e-12, "active": 0.3, "inactive": 0.2, "use": 0.6}
    known = {**model.defaults, "tau_syn": tau, "tau_psc": tau, "i_in": 3e-12, "wait": 0.0}

    def slopes(_, state):
        now = known | dict(zip(model.odes, state, strict=True))
        return [evaluate(model.derivative(name), now) for name in model.odes]

    first = [start[name] for name in model.odes]
    solved = solve_ivp(slopes, (0, 4e-3), first, "DOP853", rtol=1e-11, atol=1e-26).y[:, -1]
    closed = [evaluate(model.advance[x], known | start | {"elapsed": 4e-3}) for x in model.odes]
    np.testing.assert_allclose(closed, solved, rtol=1e-8)
    assert all(
        np.isfinite(evaluate(form, known | start | {"elapsed": 100.0}))
        for form in model.advance.values()
    )


def test_a_non_leaky_neuron_fires_at_its_current_over_its_charge():
    circuit = Circuit(leaky=False, synapse="static", base_current=0.0, v_start=16e-3, t_ref=0.0)
    rate = replace(circuit, duration=1.0).trial().run([(0.3, 0.0)]).count("n1")[0]
    assert rate == int(0.3 * 5e-12 / (10e-12 * 4e-3))


def test_accuracy_by_hand():
    inputs = np.array([[0.1, 0.1], [0.1, 0.9], [0.9, 0.1], [0.9, 0.9]])
    counts = np.array([0, 10, 4, 3])
    np.testing.assert_array_equal(accuracy(counts, inputs, 0.5, [0.2, 0.35, 0.5]), [0.75, 1, 0.75])
    assert accuracy(0 * counts, inputs, 0.5, 0.5) == 0.5


def test_the_boundary_search_finds_a_planted_boundary():
    planted = OutputMap(wanted(grid_inputs(51), 0.42).reshape(51, 51) * 7)
    assert planted.best_boundary()[0] == 0.42
    assert planted.accuracies().max() == 1


def test_the_run_that_chooses_a_boundary_is_not_scored():
    perfect = OutputMap(wanted(grid_inputs(11), 0.4).reshape(11, 11) * 1)
    silent = OutputMap(0 * perfect.values)
    mean, _ = NoiseSweep({1.0: [perfect, silent, silent]}).curve((0.4, 0.5))
    assert mean == pytest.approx(61 / 121)


def test_the_relu_network_computes_a_distance():
    circuit, axis = Circuit(biases=(0,) * 5), np.linspace(0, 1, 5)
    distance = 5 * 110**2 * np.abs(axis[:, None] - axis)
    np.testing.assert_allclose(relu_map(circuit, 5).values, distance, atol=1e-6)
    # At x = (0, 0) it averages |relu(a) - relu(b)| of two normals, which is D/sqrt(pi).
    noisy = relu_map(circuit, 5, InputNoise("additive"), 2.0, samples=20_000)
    assert noisy.values[0, 0] == pytest.approx(110**2 * 2 / np.sqrt(np.pi), rel=0.03)
    assert relu_map(circuit, 5, InputNoise("additive", common=True), 2.0).values[0, 0] == 0


def test_the_search_passes_99_percent_on_unseen_inputs(tmp_path):
    search_circuit(b=0.4, seed=3, generations=30, duration=0.3).save(tmp_path / "found.json")
    assert Classifier.load(tmp_path / "found.json").score(10_000).interval[0] > 0.99


def test_a_classifier_keeps_its_normalisation():
    classifier = Classifier(Circuit().trial(), b=0.4, h=0.5, full_scale=100)
    assert classifier.decide(np.array([0, 10, 50])).tolist() == [False] * 3
    assert classifier.decide(np.array([51, 1000])).all()


@pytest.mark.parametrize("synapse", ["tsodyks", "static"])
def test_half_of_a_quiet_map_gives_all_of_it(synapse):
    trial = Circuit(synapse=synapse, duration=0.3).trial()
    whole = OutputMap.of(trial, 15).values
    assert whole.any()
    assert (OutputMap.mirrored(trial, 15).values == whole).all()
