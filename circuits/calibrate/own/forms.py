"""The name of a found model: the first form whose test its equations pass."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from circuits.calibrate.own.writing import Written


class Form(NamedTuple):
    name: str
    fits: Callable[[Written], bool]


def form_of(model: Written) -> str:
    return next(form.name for form in FORMS if form.fits(model))


def _is_neuron(model: Written) -> bool:
    return model.cell.bench.axon is not None and not model.cell.is_timed


def _is_synapse(model: Written) -> bool:
    return model.cell.bench.pin is not None and bool(model.arrivals) and bool(model.cell.slow)


def _adapts(model: Written) -> bool:
    """Each spike adds to a node that steers a current of the membrane."""
    cell = model.cell
    raised = set(model.reset.added if model.reset else ()) - cell.bench.shared
    return any(raised & flow.steering for flow in model.flows if cell.slow[0] in flow[1:3])


def _runs_away(model: Written) -> bool:
    """A current into the membrane grows with its voltage."""
    main = model.cell.slow[0]
    volts = model.cell.volts[0, :, main]
    arriving = sum(
        flow.amps[0] * ((flow.end == main) - (flow.start == main)) for flow in model.flows
    )
    high, low = (
        np.mean((arriving + 0 * volts)[rows]) for rows in np.array_split(volts.argsort(), 10)[:4:-4]
    )
    return bool(high > max(2 * low, 0) and high > 0.1 * np.mean(np.abs(arriving)))


def _has_lower_trip(model: Written) -> bool:
    """The reset stops well above ground."""
    record = model.cell.records[int(model.cell.fires.argmax())]
    volts = record.volts[..., model.cell.slow[0]]
    return bool(np.median(volts[1:, 0][record.ends_in_firing[:-1]]) > 0.1 * volts.max())


FORMS = (
    Form("neuron with a continuous spike", lambda m: m.cell.bench.axon in m.cell.slow),
    Form("adapting neuron", lambda m: _is_neuron(m) and _adapts(m)),
    Form("exponential neuron", lambda m: _is_neuron(m) and _runs_away(m)),
    Form("hysteretic neuron", lambda m: _is_neuron(m) and _has_lower_trip(m)),
    Form("leaky neuron", _is_neuron),
    Form("delay", lambda m: m.cell.bench.axon is not None),
    Form("saturating synapse", lambda m: _is_synapse(m) and m.cell.slow[0] in m.arrivals[0].sets),
    Form("exponential synapse", lambda m: _is_synapse(m) and m.arrivals[0].is_steady),
    Form("DPI synapse", _is_synapse),
    Form("pulse synapse", lambda m: bool(m.arrivals)),
    Form("steady current", lambda m: True),
)
