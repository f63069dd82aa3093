"""Both equation engines against the output of NEST 3.10."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from behavioral.network import Network
from behavioral.stimulus import Stimulus
from behavioral.xor.config import GridConfig
from behavioral.xor.noise import InputNoise
from behavioral.xor.task import NEURONS
from spikesmith.engines import make_engine

DATA = Path(__file__).parents[2] / "data"
CASES = {
    name: (DATA / folder / name, spec["defaults"] | own)
    for folder in ("nest", "nest_other")
    for spec in [json.loads((DATA / folder / "params.json").read_text())]
    for name, own in spec["files"].items()
}
DT = 1e-4
NOISE_LATENCY = 11 * DT
both_engines = pytest.mark.parametrize("engine", ["numba", "brian2"])


def named(prefix):
    return [name for name in CASES if name.startswith(prefix)]


def case(name):
    path, values = CASES[name]
    config = GridConfig(**{key: values[key] for key in values.keys() & GridConfig.model_fields})
    table = np.loadtxt(path, delimiter=",", skiprows=0 if name.startswith("grid") else 1)
    return config, values, table


def noise_of(values):
    (noise,) = InputNoise(values["kind"], values["common"]).at(values["D"])
    return replace(noise, start=NOISE_LATENCY)


def test_the_defaults_are_the_references():
    assert GridConfig() == GridConfig(**CASES["grid_tau1.csv"][1])


@pytest.mark.parametrize(
    ("engine", "name"),
    [("numba", name) for name in named("grid")]
    + [("brian2", name) for name in named("grid") if CASES[name][1]["T"] < 1000],
)
def test_grid_counts(engine, name):
    config, _, counts = case(name)
    assert counts.any()
    np.testing.assert_array_equal(config.run(make_engine(engine)).values, counts)


@both_engines
def test_spike_times(engine):
    config, values, table = case("spikes_tau1.csv")
    result = config.circuit().trial().run(values["inputs"], make_engine(engine), keep="all")
    for member, recording in enumerate(result):
        for number, name in enumerate(NEURONS, 1):
            steps = table[(table[:, 0] == member) & (table[:, 1] == number), 2]
            np.testing.assert_allclose(recording.spikes[name], steps * DT, rtol=1e-12)


@both_engines
@pytest.mark.parametrize("name", named("trace"))
def test_traces(engine, name):
    config, values, table = case(name)
    circuit = config.circuit()
    trains = {f"train{k}": train for k, train in enumerate(values["trains"])}
    network = Network(
        [circuit.neuron("n", values["I_e"] * 1e-12)],
        [circuit.axon(source, "n", train["weight"] * 1e-12) for source, train in trains.items()],
        inputs=list(trains),
        dt=DT,
        models=circuit.network().models,
    )
    spikes = {source: np.multiply(train["spike_times"], 1e-3) for source, train in trains.items()}
    run = make_engine(engine).run(network, Stimulus(spikes), 0.2, record=["n.v", "n.i_syn"])
    np.testing.assert_allclose(run.traces["n.v"] * 1e3, table[:, 1], rtol=0, atol=1e-9)
    np.testing.assert_allclose(run.traces["n.i_syn"] * 1e12, table[:, 2], rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("engine", "name"),
    [("numba", name) for name in named("noise")] + [("brian2", "noise_ou_independent.csv")],
)
def test_counts_with_nests_own_draws(engine, name):
    config, values, table = case(name)
    normals = np.random.RandomState(values["seed"]).standard_normal((2, 10_000))
    noise = replace(noise_of(values), normals=normals)
    counts = config.circuit().trial().counts(values["inputs"], make_engine(engine), [noise])
    np.testing.assert_array_equal(counts, table[:, 4])


@pytest.mark.parametrize(
    ("engine", "name", "runs"),
    [("numba", name, 1000) for name in named("noise")]
    + [("brian2", "noise_multiplicative_independent.csv", 40)],
)
def test_noisy_means(engine, name, runs):
    config, values, table = case(name)
    inputs = np.tile(values["inputs"], (runs, 1))
    counts = config.circuit().trial().counts(inputs, make_engine(engine), [noise_of(values)])
    counts = counts.reshape(runs, -1)
    error = np.sqrt(counts.var(axis=0) / runs + table[:, 3] ** 2 / values["runs"])
    assert (np.abs(counts.mean(axis=0) - table[:, 2]) <= 3.5 * error).all()
