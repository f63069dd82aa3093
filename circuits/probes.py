"""Reading a network's spikes, traces and energy from its circuit's waveforms."""

from typing import NamedTuple

import numpy as np

from behavioral.engine import RunOptions
from behavioral.errors import InputError, RunawayError
from behavioral.recording import Recording
from behavioral.stimulus import Floats
from circuits.circuit import Circuit
from circuits.ngspice import Waveforms

_LEVEL_VARIABLE = "high"


class _Probe(NamedTuple):
    vector: str
    is_level: bool = False
    """Reads 1 while the wire is low, which is while its timer runs."""


class Probes:
    """Knows which vectors a run must save, and turns them into a Recording."""

    def __init__(self, circuit: Circuit, options: RunOptions) -> None:
        self._circuit, self._options = circuit, options
        self.half_supply = circuit.conditions.supply / 2
        # A timer's spike is its expiry, when its level rises again.
        self.spike_vectors = {
            node.name: f"v({net})"
            for node in circuit.network.nodes
            if (
                net := circuit.net_of(node.name, "spike_out")
                or circuit.net_of(node.name, "level_out")
            )
        }
        self._traces = {key: self._probe(key) for key in options.record}
        self._final = {
            f"{node.name}.{variable}": probe
            for node in circuit.network.nodes
            for variable, probe in self._variables(node.name).items()
        }

    @property
    def vectors(self) -> list[str]:
        probes = (*self._traces.values(), *self._final.values())
        return [*self.spike_vectors.values(), *(probe.vector for probe in probes)]

    def spikes(self, waves: Waveforms, name: str) -> Floats:
        """A node's spike times. A cell with neither an axon nor a level shows none."""
        vector = self.spike_vectors.get(name)
        return np.empty(0) if vector is None else waves.crossings(vector, self.half_supply)

    def recording(self, waves: Waveforms, start: float, stop: float) -> Recording:
        """What happened in the waveforms of one stretch."""
        network, options = self._circuit.network, self._options
        spikes = {name: self.spikes(waves, name) for name in network.node_index}
        if sum(map(len, spikes.values())) > options.max_spikes:
            raise RunawayError(
                f"more than max_spikes = {options.max_spikes:,} spikes by {stop:g} s"
            )
        times = options.sample_times(start, stop, network.dt)
        return Recording(
            start=start,
            stop=stop,
            outputs=tuple(network.outputs),
            spikes={name: spikes[name] for name in options.kept(network)},
            counts={name: len(train) for name, train in spikes.items()},
            times=times,
            traces={key: self._read(waves, probe, times) for key, probe in self._traces.items()},
            final={
                key: float(self._read(waves, probe, stop)) for key, probe in self._final.items()
            },
            energy=-self._circuit.conditions.supply * waves.integral("i(vdd)"),
        )

    def _read(self, waves: Waveforms, probe: _Probe, times: Floats | float) -> Floats:
        volts = np.asarray(np.interp(times, waves.time, waves[probe.vector]))
        return (volts < self.half_supply).astype(float) if probe.is_level else volts

    def _variables(self, name: str) -> dict[str, _Probe]:
        """The model variables that the circuit shows, and the voltage of its axon."""
        circuit, cell = self._circuit, self._circuit.cells[name]
        nodes = {**{port: port for port in cell.ports_of("spike_out")}, **cell.probes}
        found = {key: _Probe(f"v({circuit.net(name, node)})") for key, node in nodes.items()}
        if level := circuit.net_of(name, "level_out"):
            found[_LEVEL_VARIABLE] = _Probe(f"v({level})", is_level=True)
        return {key: probe for key, probe in found.items() if probe.vector != "v(0)"}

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
            raise InputError(f"ngspice cannot record {key!r:.80}; node '{name}' has {choices}")
        return _Probe(f"v({self._circuit.net(name, variable)})")
