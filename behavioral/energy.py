"""The energy of any network of cells, from its calibrated models."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Unpack

import numpy as np

from behavioral.calibration import calibration_for, to_models
from behavioral.cells.merging import pulse_starts
from behavioral.cells.models import CUT_SHORT_ENERGY
from behavioral.cells.wiring import uses_shared_bias
from behavioral.engine import Engine, Options, RunOptions
from behavioral.errors import InputError
from behavioral.model import Model
from behavioral.model.expression import names_in
from behavioral.network import Axon, Network, Wire
from behavioral.recording import Recording
from behavioral.stimulus import Stimulus

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_POWER_SAMPLES = 20_000
_MAX_SAMPLES = 4_000_000


@dataclass(frozen=True)
class EnergyBudget:
    """Joules drawn from the supply in one run, by cause."""

    duration: float
    bias: float
    """The reference current and its mirrors."""
    static: float
    """Leakage, and constant drives."""
    receiving: float
    """What arriving spikes set off: input drivers, ports, running timers and synapses."""
    firing: float
    """Axon spikes, with the neurons' crowbar and stimulus currents."""
    input_spikes: int
    output_spikes: int
    """Spikes on every cell's axon, not on the network's outputs alone."""
    by_node: Mapping[str, float]
    recording: Recording

    @property
    def total(self) -> float:
        return self.bias + self.static + self.receiving + self.firing

    @property
    def power(self) -> float:
        """The mean over the run."""
        return self.total / self.duration

    @property
    def per_input_spike(self) -> float | None:
        return self.receiving / self.input_spikes if self.input_spikes else None

    @property
    def per_output_spike(self) -> float | None:
        return self.firing / self.output_spikes if self.output_spikes else None

    def plot(self) -> "Figure":
        """Bars by cause, and for the nodes that draw most."""
        from behavioral.plotting import label_axis, new_figure

        figure, panels = new_figure(1, 2, size=(9, 3.2))
        causes = {name: getattr(self, name) for name in ("bias", "static", "receiving", "firing")}
        nodes = dict(sorted(self.by_node.items(), key=lambda item: -item[1])[:10])
        for axes, bars in zip(panels, (causes, nodes), strict=True):
            axes.barh(list(bars), list(bars.values()))
            axes.invert_yaxis()
            label_axis(axes.xaxis, "Energy", "J")
        return figure


def estimate_energy(
    engine: Engine,
    network: Network,
    stimulus: Stimulus | None,
    duration: float,
    **options: Unpack[Options],
) -> EnergyBudget:
    """Run a network on an engine for equations, and add up what its transistors would draw.

    Neurons' power is averaged over samples, so a `sample_interval` of your own sets its accuracy.
    On ngspice there is nothing to estimate: `Recording.energy` is the supply's integral.
    """
    stimulus = stimulus or Stimulus()
    if models := [node.name for node in network.nodes if node.model]:
        raise InputError(f"node '{models[0]}' is a model, not a cell, so it has no supply")
    calibration = calibration_for(network, engine.calibration, engine.conditions)
    seed = options.pop("mismatch_seed", None)
    plain = to_models(network, calibration, engine.conditions, seed)
    factor = calibration.current_factor(engine.conditions.trim, seed)
    with_meters = replace(plain, models={name: metered(m) for name, m in plain.models.items()})
    sampled = [n.name for n in with_meters.nodes if _power_is_sampled(plain.model_of(n.name))]
    options["record"] = [*RunOptions(**options).record, *(f"{name}.drawn" for name in sampled)]
    if sampled and options.get("sample_interval") is None:
        options["sample_interval"] = duration / min(_POWER_SAMPLES, _MAX_SAMPLES // len(sampled))
    recording = engine.run(with_meters, stimulus, duration, **options)
    if sampled and not len(recording.times):
        raise InputError("sample_interval must be at most the duration: power is sampled")

    entered = {name: int((times < duration).sum()) for name, times in stimulus.spikes.items()}
    # Input spikes that overlap are one pulse.
    driven = {name: int((pulse_starts(t) < duration).sum()) for name, t in stimulus.spikes.items()}
    pulses = {**recording.counts, **driven}
    receiving = dict.fromkeys(network.node_index, 0.0)
    firing = dict(receiving)
    links: list[Axon | Wire] = [*network.axons, *network.wires]
    for link in links:
        each = plain.node(link.target).values.get(f"e_{link.port}", 0.0)
        receiving[link.target] += each * pulses.get(link.source, 0)
    fired = 0
    for node, cell in zip(plain.nodes, network.nodes, strict=True):
        own = node.values.get("e_spike", 0.0) * recording.counts[node.name]
        if node.name in sampled:
            own += float(np.mean(recording.traces[f"{node.name}.drawn"])) * duration
        has_axon = bool(calibration.declarations[cell.cell or ""].ports_of("spike_out"))
        fired += recording.counts[node.name] * has_axon
        (firing if has_axon else receiving)[node.name] += own
        receiving[node.name] += recording.final.get(f"{node.name}.spent", 0.0)

    static = {node.name: node.values.get("p_static", 0.0) * duration for node in plain.nodes}
    # A user's calibration holds the driver and the bias only if its cells need them.
    driver, bias = {"p_static": 0.0, "e_start": 0.0}, 0.0
    if "input_driver" in calibration.cells:
        driver = calibration.parameters("input_driver")
    if uses_shared_bias(network, calibration.declarations):
        bias = calibration.cells["bias"].values({}, trim=factor)["p_static"]
    return EnergyBudget(
        duration=duration,
        bias=float(bias) * duration,
        static=sum(static.values()) + len(network.inputs) * driver["p_static"] * duration,
        receiving=sum(receiving.values()) + driver["e_start"] * sum(driven.values()),
        firing=sum(firing.values()),
        input_spikes=sum(entered.values()),
        output_spikes=fired,
        by_node={name: static[name] + receiving[name] + firing[name] for name in static},
        recording=recording,
    )


@lru_cache(maxsize=256)
def _power_is_sampled(model: Model) -> bool:
    """Power that moves is integrated, but sampled where that would cost a model its closed form."""
    moves = names_in(model.expand(model.power or "0")) & {*model.odes}
    return bool(model.advance and moves)


@lru_cache(maxsize=256)
def metered(model: Model) -> Model:
    """With its power as `drawn`, and unless that is sampled, with its integral as `spent`."""
    if model.power is None:
        return model
    equations = f"{model.equations}\ndrawn = {model.power} : watt"
    if _power_is_sampled(model):
        return replace(model, equations=equations)
    advance = {**model.advance, "spent": "spent + drawn*elapsed"} if model.advance else {}
    rules = model.on_spike
    if {"e_edge", "e_refill"} <= {*model.parameters}:
        rules = {port: f"spent += {CUT_SHORT_ENERGY}; {rule}" for port, rule in rules.items()}
    equations += "\ndspent/dt = drawn : joule"
    return replace(model, equations=equations, advance=advance, on_spike=rules)
