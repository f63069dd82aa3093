"""Every declared closed form, against a tight numerical solution of its own equations."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from behavioral.calibration import default_calibration
from behavioral.cells.models import CELL_MODELS
from behavioral.model.analysis import margin_of
from behavioral.model.expression import evaluate, parse_statements
from behavioral.model.papers import LIF, PAPER_MODELS
from behavioral.model.scales import small_size
from behavioral.xor.models import EXPONENTIAL_LIF, NON_LEAKY, TSODYKS

MODELS = [*PAPER_MODELS.values(), *CELL_MODELS.values(), EXPONENTIAL_LIF, NON_LEAKY, TSODYKS]
RANGES = {
    "ramp": (0.0, 0.1),
    "q": (-2e-15, 8e-14),
    "age": (0.0, 30.0),
    "sense": (0.0, 0.5),
    "mem_tail": (0.0, 1e-14),
    "mem_channel": (1e-15, 5e-15),
    "mem_mirrors": (4e-10, 8e-10),
    "mem_slope": (0.0, 2e-10),
    "i_in": (-1e-12, 3e-12),
    "i_syn": (0.0, 1e-10),
    "mem_source": (0.0, 8e-10),
    "mem_sink": (0.0, 4e-10),
    "mem_charge": (0.0, 1e-15),
    "mem_load": (0.0, 2e-14),
    "offset": (-2e-3, 2e-3),
    "active": (0.0, 0.5),
    "inactive": (0.0, 0.5),
    "use": (0.0, 1.0),
}


def situation(model, random):
    """Parameters as calibrated or as by default, and a random state below the threshold."""
    values = dict(model.defaults)
    if model.name in CELL_MODELS:
        values |= default_calibration().parameters(model.name)
    for name in (*model.states, *model.inputs):
        values[name] = random.uniform(*RANGES.get(name, (0, 0)))
    if "v" in model.states:
        values["v"] = values["v_th"] - random.uniform(1e-4, 5e-3)
    values["high"] = float(random.random() < 0.8)
    values["mem_conductance"] = values.get("mem_sink", 0.0) / 0.03
    for statement in parse_statements(model.on_event):
        values[statement.target] = evaluate(model.expand(statement.value), values)
    return values


def check(model, values, horizon):
    slopes = [model.derivative(name) for name in model.odes]
    margin = margin_of(model.expand(model.threshold or "0 > 1"), model)

    def at(state):
        return values | dict(zip(model.odes, state, strict=True))

    def crossing(time, state):
        return evaluate(margin, at(state))

    crossing.terminal = True
    start = np.array([values[name] for name in model.odes])
    solution = solve_ivp(
        lambda time, state: [evaluate(slope, at(state)) for slope in slopes],
        (0, horizon),
        start,
        "LSODA",
        events=crossing,
        rtol=1e-10,
        atol=1e-12 * abs(start) + 1e-10 * np.array([small_size(model, x) for x in model.odes]),
    )
    for number, name in enumerate(model.odes):
        closed = evaluate(model.expand(model.advance[name]), values | {"elapsed": solution.t})
        assert closed == pytest.approx(solution.y[number], abs=1e-7 * abs(solution.y[number]).max())
    if model.next_crossing:
        predicted = evaluate(model.expand(model.next_crossing), values)
        assert min(predicted, horizon) == pytest.approx(solution.t[-1], rel=1e-6)
    return solution.t[-1] < horizon


@pytest.mark.parametrize("model", [m for m in MODELS if m.advance], ids=lambda model: model.name)
def test_a_closed_form_solves_its_equations(model):
    random = np.random.default_rng(1)
    crossed = {check(model, situation(model, random), 0.05) for _ in range(12)}
    assert not model.next_crossing or True in crossed


@pytest.mark.parametrize("start", [-0.03, 0.1, 0.7, 1.01])
@pytest.mark.parametrize("drive", [0.0, 0.8, 1.0, 1.5])
def test_the_neurons_closed_form_holds_across_its_three_parts(start, drive):
    model = CELL_MODELS["neuron"]
    values = situation(model, np.random.default_rng(2))
    values |= {"q": start * values["q_trip"], "mem_source": drive * values["mem_sink"], "i_in": 0}
    for statement in parse_statements(model.on_event):
        values[statement.target] = evaluate(model.expand(statement.value), values)
    check(model, values, 0.02)


def test_a_wrong_closed_form_would_be_caught():
    values = situation(LIF, np.random.default_rng(1)) | {"i_in": 3e-12}
    for wrong in ({"advance": {"v": "v + slope*elapsed"}}, {"next_crossing": "needed"}):
        with pytest.raises(AssertionError):
            check(replace(LIF, **wrong), values, 0.05)
