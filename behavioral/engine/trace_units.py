"""The units of recorded traces."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from behavioral.model.dimensions import describe
from behavioral.network import Network

if TYPE_CHECKING:
    from behavioral.calibration import Calibration

_SYMBOLS = {
    "1": "", "volt": "V", "amp": "A", "second": "s", "kelvin": "K", "farad": "F", "siemens": "S",
    "ohm": "Ω", "coulomb": "C", "watt": "W", "joule": "J", "hertz": "Hz",
}  # fmt: skip


def trace_units(
    network: Network, record: Sequence[str], calibration: "Calibration | None"
) -> dict[str, str]:
    """A symbol for each ``node.variable``. What no model declares is a net, and so in volts."""
    units = {}
    for key in record:
        name, _, variable = key.partition(".")
        if (cell := network.node(name).cell) is None:
            dimensions = network.model_of(name).dimensions
        else:
            from behavioral.cells.cell import shipped_cells
            from behavioral.cells.neuron_model import INTEGRATED_NEURON

            declared = (calibration.declarations if calibration else shipped_cells()).get(cell)
            dimensions = declared.equations.dimensions if declared else {}
            if declared and declared.model == "neuron":
                dimensions = {**INTEGRATED_NEURON.dimensions, **dimensions}
        unit = describe(dimensions[variable]) if variable in dimensions else "volt"
        symbol = re.sub("[a-z]+|^1$", lambda word: _SYMBOLS[word[0]], unit)
        units[key] = symbol.replace("**", "^").replace("*", "·")
    return units
