"""The paper's LIF and SLIF equations, fitted to the single-SLIF circuit across its knobs.

Each parameter is a fitted multiple of the scale that the cells' knobs give it.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from behavioral.batch import Batch
from behavioral.calibration import Calibration
from behavioral.network import Network, Node
from behavioral.numba_engine import NumbaEngine
from behavioral.stimulus import Floats
from circuits.calibrate.cases import filter_case
from circuits.calibrate.fitting import fit_batch
from circuits.ngspice_engine import NgspiceEngine

_TRAINING = ((0.3e-3, 1), (2e-3, 2), (10e-3, 3))
"""Window centres and seeds."""
_FACTORS = {"lif": ("g_l", "charge"), "slif": ("g_l", "g_max", "tau_s", "e_s")}
_RANGE = (0.02, 50.0)


def fit_paper_level(calibration: Calibration) -> dict[str, Any]:
    """Per model, the fitted `factors` and those of them that are `at_bounds`."""
    spice = NgspiceEngine(calibration)
    training = []
    for centre, seed in _TRAINING:
        case = filter_case("slif", centre, calibration, seed, length=1)
        training.append(
            (case, spice.run(case.network, case.stimulus, case.quiet_until, record=["out.v"]))
        )

    def fit(model: str) -> dict[str, Any]:
        def residuals(factors: dict[str, Floats]) -> Floats:
            rows = []
            for case, measured in training:
                network = paper_network(case.network, calibration, model, {})
                scales = network.node("out").values
                values = {f"out.{name}": scales[name] * factors[name] for name in factors}
                # These pairs fire no transistor, so the model is fitted with no threshold.
                values["out.v_th"] = np.full(len(factors["g_l"]), 1e3)
                traces = (
                    NumbaEngine(threads=1)
                    .run_batch(
                        network, case.stimulus, case.quiet_until, Batch(values), record=["out.v"]
                    )
                    .traces
                )
                rows.append((traces["out.v"] - measured.traces["out.v"]) / scales["v_th"])
            return np.hstack(rows) / np.sqrt(len(measured.times))

        # The reversal potential is a multiple of the supply, and cannot lie above it.
        bounds = {name: (0.4, 1.0) if name == "e_s" else _RANGE for name in _FACTORS[model]}
        result = fit_batch(residuals, dict.fromkeys(bounds, 0.9), bounds)
        factors = {name: round(value, 5) for name, value in result.values.items()}
        return {"factors": factors, "at_bounds": result.at_bounds}

    return {model: fit(model) for model in _FACTORS}


def paper_network(
    network: Network,
    calibration: Calibration,
    model: str = "slif",
    factors: Mapping[str, float] | None = None,
) -> Network:
    """The network with each neuron, its one synapse and its leak as one "lif" or "slif" node."""
    factors = calibration.paper_level[model]["factors"] if factors is None else factors
    nodes = {node.name: node for node in network.nodes}
    absorbed: dict[str, str] = {}
    for neuron in network.nodes:
        sources = [
            network.node(wire.source) for wire in network.wires if wire.target == neuron.name
        ]
        if sorted(source.cell or "" for source in sources) != ["excitatory", "leak"]:
            continue
        synapse, leak, soma = (
            calibration.parameters(node.cell or "", **node.values)
            for node in (*sorted(sources, key=lambda source: source.cell or ""), neuron)
        )
        scales = {
            "c_m": soma["c_mem"] + synapse["c_load"] + leak["c_load"],
            "g_l": leak["i_syn"] / soma["v_th"],
            "v_rest": 0.0,
            "v_th": soma["v_th"],
        }
        if model == "lif":
            scales["charge"] = (synapse["i_syn"] - leak["i_syn"]) * synapse["duration"]
        else:
            supply = calibration.conditions.supply
            scales |= {
                "g_max": synapse["i_syn"] / supply,
                "tau_s": synapse["duration"],
                "e_s": supply,
            }
        values = {name: scale * factors.get(name, 1.0) for name, scale in scales.items()}
        nodes[neuron.name] = Node(neuron.name, model=model, values=values)
        absorbed |= {source.name: neuron.name for source in sources}
    return replace(
        network,
        nodes=[node for name, node in nodes.items() if name not in absorbed],
        axons=[
            replace(axon, target=absorbed[axon.target], port="syn")
            if axon.target in absorbed
            else axon
            for axon in network.axons
        ],
        wires=[wire for wire in network.wires if wire.source not in absorbed],
    )
