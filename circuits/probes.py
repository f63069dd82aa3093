"""Reading a network's spikes, traces and energy from its circuit's waveforms."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from behavioral.engine import RunOptions
from behavioral.errors import InputError, RunawayError
from behavioral.recording import Recording
from behavioral.stimulus import Floats
from circuits.circuit import Circuit
from circuits.ngspice import Waveforms

_LEVEL_VARIABLE = "high"


class _Probe(NamedTuple):
    net: str
    is_level: bool = False
    """Reads 1 while the wire is low, which is while its timer runs."""


class Probes:
    """Knows which vectors a run must save, and turns them into a Recording."""

    def __init__(self, circuit: Circuit, options: RunOptions) -> None:
        self._circuit, self._options = circuit, options
        self.half_supply = circuit.conditions.supply / 2
        # A timer's spike is its expiry, when its level rises again.
        self.spike_nets = {
            node.name: net
            for node in circuit.network.nodes
            if (
                net := circuit.net_of(node.name, "spike_out")
                or circuit.net_of(node.name, "level_out")
            )
        }
        self.spike_vectors = {name: f"v({net})" for name, net in self.spike_nets.items()}
        self._traces = {key: self._probe(key) for key in options.record}
        self._final = {
            f"{node.name}.{variable}": probe
            for node in circuit.network.nodes
            for variable, probe in self._variables(node.name).items()
        }

    @property
    def vectors(self) -> list[str]:
        probes = (*self._traces.values(), *self._final.values())
        return [*self.spike_vectors.values(), *(f"v({probe.net})" for probe in probes)]

    def spikes(self, waves: Waveforms, name: str) -> Floats:
        """A node's spike times. A cell with neither an axon nor a level shows none."""
        vector = self.spike_vectors.get(name)
        return np.empty(0) if vector is None else waves.crossings(vector, self.half_supply)

    @property
    def traced(self) -> list[str]:
        """The nets that are sampled."""
        return [probe.net for probe in self._traces.values()]

    def recording(self, waves: Waveforms, start: float, stop: float) -> Recording:
        """What happened in ngspice's waveforms of one stretch."""
        times = self._options.sample_times(start, stop, self._circuit.network.dt)
        return self.assemble(
            start,
            stop,
            {net: self.spikes(waves, name) for name, net in self.spike_nets.items()},
            {net: np.interp(times, waves.time, waves[f"v({net})"]) for net in self.traced},
            -self._circuit.conditions.supply * waves.integral("i(vdd)"),
            lambda net: float(np.interp(stop, waves.time, waves[f"v({net})"])),
        )

    def assemble(
        self,
        start: float,
        stop: float,
        rises: Mapping[str, Floats],
        traces: Mapping[str, Floats],
        energy: float,
        final: Callable[[str], float],
    ) -> Recording:
        """A stretch from what its nets did: their rises, their samples and their last voltages."""
        network, options = self._circuit.network, self._options
        spikes = dict.fromkeys(network.node_index, np.empty(0))
        spikes |= {name: rises[net] for name, net in self.spike_nets.items()}
        self.check_count(sum(map(len, spikes.values())), stop)
        return Recording(
            start=start,
            stop=stop,
            outputs=tuple(network.outputs),
            spikes={name: spikes[name] for name in options.kept(network)},
            counts={name: len(train) for name, train in spikes.items()},
            times=options.sample_times(start, stop, network.dt),
            traces={key: self._read(p, traces[p.net]) for key, p in self._traces.items()},
            final={key: self._read(p, final(p.net)) for key, p in self._final.items()},
            energy=energy,
        )

    def check_count(self, spikes: int, time: float) -> None:
        if spikes > (limit := self._options.max_spikes):
            raise RunawayError(f"more than max_spikes = {limit:,} spikes by {time:g} s")

    def _read(self, probe: _Probe, volts: Any) -> Any:
        return 1.0 * (volts < self.half_supply) if probe.is_level else volts

    def _variables(self, name: str) -> dict[str, _Probe]:
        """The model variables that the circuit shows, and the voltage of its axon."""
        circuit, cell = self._circuit, self._circuit.cells[name]
        nodes = {**{port: port for port in cell.ports_of("spike_out")}, **cell.probes}
        found = {key: _Probe(circuit.net(name, node)) for key, node in nodes.items()}
        if level := circuit.net_of(name, "level_out"):
            found[_LEVEL_VARIABLE] = _Probe(level, is_level=True)
        return {key: probe for key, probe in found.items() if probe.net != "0"}

    def _probe(self, key: str) -> _Probe:
        name, _, variable = key.partition(".")
        self._circuit.network.node(name)
        variables = self._variables(name)
        if variable in variables:
            return variables[variable]
        nodes = {node for device in self._circuit.devices[name] for node in device.nodes}
        nodes = {node for node in nodes - {"0"} if self._circuit.net(name, node) != "0"}
        if variable.lower() not in nodes:
            choices = ", ".join(dict.fromkeys([*variables, *sorted(nodes)]))
            raise InputError(f"cannot record {key!r:.80}; node '{name}' has {choices}")
        return _Probe(self._circuit.net(name, variable))
