"""Turning a network of cells into a network of equations, for one chip or for a batch."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from behavioral.calibration.file import Calibration, known_calibration, nominal_values
from behavioral.cells.membranes import with_membranes
from behavioral.cells.spike_paths import with_spike_paths
from behavioral.conditions import Conditions
from behavioral.network import Network, Node
from behavioral.stimulus import Floats


def calibration_for(
    network: Network, calibration: Calibration | None, conditions: Conditions
) -> Calibration:
    """The given calibration, or else the shipped or remembered one, checked against the run."""
    calibration = (calibration or known_calibration(conditions)).up_to_date
    calibration.check_covers(network, conditions)
    return calibration


def to_models(
    network: Network,
    calibration: Calibration | None = None,
    conditions: Conditions | None = None,
    mismatch_seed: int | None = None,
) -> Network:
    """The same network with each cell replaced by its model and calibrated parameters."""
    conditions = conditions or (calibration.conditions if calibration else Conditions())
    calibration = calibration_for(network, calibration, conditions)
    factor = float(calibration.current_factor(conditions.trim, mismatch_seed))
    models = dict(network.models)
    nodes = []
    for node in network.nodes:
        if node.cell is None:
            nodes.append(node)
            continue
        entry = calibration.cells[node.cell]
        if mismatch_seed is None:
            knobs = tuple(node.values.items())
            values = nominal_values(calibration, node.cell, knobs, factor, node.name)
        else:
            calibration.check_mismatch(node.cell)
            values = entry.values(node.values, node.name, mismatch_seed, factor)
        models[f"cell_{node.cell}"] = entry.cell.equations
        nodes.append(Node(node.name, model=f"cell_{node.cell}", values=values))
    cells = {n.name: calibration.declarations[n.cell] for n in network.nodes if n.cell}
    return with_spike_paths(network, with_membranes(network, nodes, models, cells), cells)


def parameter_arrays(
    network: Network,
    calibration: Calibration | None,
    conditions: Conditions,
    knobs: Mapping[str, ArrayLike] | None = None,
    mismatch_seeds: ArrayLike | None = None,
) -> dict[str, Floats]:
    """``node.parameter`` across a batch, for all that its ``node.knob`` arrays and seeds vary."""
    calibration = calibration_for(network, calibration, conditions)
    varied: dict[str, dict[str, ArrayLike]] = {}
    for key, array in (knobs or {}).items():
        name, _, knob = key.partition(".")
        varied.setdefault(name, {})[knob] = array
    arrays: dict[str, Floats] = {}
    factor = calibration.current_factor(conditions.trim, mismatch_seeds)
    for node in network.nodes:
        if node.cell and (node.name in varied or mismatch_seeds is not None):
            if mismatch_seeds is not None:
                calibration.check_mismatch(node.cell)
            own = {**node.values, **varied.get(node.name, {})}
            values = calibration.cells[node.cell].values(own, node.name, mismatch_seeds, factor)
            arrays |= {f"{node.name}.{key}": v for key, v in values.items() if np.ndim(v)}
    return arrays
