"""docs/models.md prints the equations that run. Run this file to print them afresh."""

from pathlib import Path

from behavioral.cells.models import CELL_MODELS
from behavioral.cells.neuron_model import INTEGRATED_NEURON
from behavioral.evolve.ideal import ideal_model
from behavioral.files import write_atomic
from behavioral.model import Model
from behavioral.model.papers import PAPER_MODELS
from behavioral.xor import models as xor_models

PAGE = Path(__file__).parents[3] / "docs" / "models.md"
MARK = "<!-- The rest is printed by `python tests/behavioral/model/test_manual.py`. -->\n"
SECTIONS = {
    "Models of the SLIF paper": list(PAPER_MODELS.values()),
    "Models of the XOR paper": [m for m in vars(xor_models).values() if isinstance(m, Model)],
    "Model of the evolved networks": [ideal_model()],
    "Models of the cells": [*CELL_MODELS.values(), INTEGRATED_NEURON],
}


def printed():
    lines = []
    for heading, models in SECTIONS.items():
        lines += ["", f"## {heading}"]
        for model in models:
            lines += ["", f"### {model.name}", "", "```text", str(model), "```"]
    return PAGE.read_text().partition(MARK)[0] + MARK + "\n".join(lines) + "\n"


def test_the_manual_prints_todays_equations():
    assert PAGE.read_text() == printed(), "run `python tests/behavioral/model/test_manual.py`"


def test_a_model_prints_its_equations_and_rules():
    text = str(PAPER_MODELS["slif"])
    assert "dg_s/dt = -g_s/tau_s : siemens" in text
    assert "threshold: v >= v_th" in text
    assert "tau_s = 0.001 second" in text


if __name__ == "__main__":
    write_atomic(PAGE, printed())
