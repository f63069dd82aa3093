"""Evolved: a network and the record of its search. Its file is an ordinary network file."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from behavioral.engine import Engine
from behavioral.errors import InputError
from behavioral.evolve.bits import bit_stimulus, count_spikes, parse_bits
from behavioral.evolve.genome import Genome
from behavioral.evolve.ideal import Ideal, IdealPhysics
from behavioral.evolve.record import EXAMPLE_INTERVALS, Record
from behavioral.evolve.tasks import UNSCORED, Bits, Trial
from behavioral.files import PathLike, to_plain, validate
from behavioral.network import Network
from behavioral.stimulus import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1
_KEY = "evolved"


@dataclass(frozen=True)
class Response:
    """What a network did with some bits."""

    bits: Bits
    counts: NDArray[np.int32]
    """(intervals, outputs)."""
    spikes: dict[str, Floats]
    """Of every neuron, in seconds from the first bit."""
    interval: float

    def plot(self) -> "Figure":
        """A raster."""
        from behavioral.evolve.plots import plot_raster

        return plot_raster(self.spikes, len(self.bits), self.interval)


@dataclass(frozen=True)
class Evolved:
    """The result of `train`."""

    network: Network

    @classmethod
    def of(cls, network: Network, record: Record) -> "Evolved":
        entry = {"format_version": FORMAT_VERSION, **to_plain(record)}
        return cls(replace(network, metadata={**network.metadata, _KEY: entry}))

    @classmethod
    def load(cls, path: PathLike) -> "Evolved":
        evolved = cls(Network.load(path))
        _read_record(evolved.network, str(path))
        return evolved

    def save(self, path: PathLike) -> None:
        self.network.save(path)

    @cached_property
    def record(self) -> Record:
        return _read_record(self.network, "network")

    def run(
        self,
        bits: str | ArrayLike,
        engine: Engine | None = None,
        mismatch_seed: int | None = None,
    ) -> Response:
        """Feed bits in, a row of inputs each interval. By default the fastest engine runs them."""
        record = self.record
        rows = parse_bits(bits, record.genome.layout.inputs)
        # A network that was edited after the search no longer equals its genome.
        if engine is None and Ideal().network(record.genome) == replace(self.network, metadata={}):
            return _run_ideal(record.genome, rows)
        return run_network(
            self.network, record.genome, record.interval, rows, engine, mismatch_seed
        )

    def plot(self) -> "Figure":
        """The learning curves, the network's graph, and a raster on the task's inputs."""
        from behavioral.evolve.plots import plot_evolved

        shape = EXAMPLE_INTERVALS, self.record.genome.layout.inputs
        response = self.run(self.record.example or np.random.default_rng(0).integers(0, 2, shape))
        return plot_evolved(self.record, response.spikes, len(response.bits))


def run_network(
    network: Network,
    genome: Genome,
    interval: float,
    bits: Bits,
    engine: Engine | None = None,
    mismatch_seed: int | None = None,
) -> Response:
    """Run the network that was built from `genome` on an engine, by default the Numba one."""
    if engine is None:
        from behavioral.numba_engine import NumbaEngine

        engine = NumbaEngine()
    stimulus, duration = bit_stimulus(network, bits, interval)
    recording = engine.run(network, stimulus, duration, mismatch_seed=mismatch_seed)
    trains = {**stimulus.spikes, **recording.spikes}
    counts = count_spikes([trains[name] for name in network.outputs], len(bits), interval)
    spikes = {name: trains[name] - interval for name in genome.layout.names if name in trains}
    return Response(bits, counts, spikes, interval)


def _run_ideal(genome: Genome, bits: Bits) -> Response:
    from behavioral.evolve.simulation import simulate

    layout = genome.layout
    trial = Trial(bits, np.full((len(bits), layout.outputs), UNSCORED, np.int8))
    arguments = IdealPhysics(), genome.array, layout.neurons, trial
    fired = simulate(*arguments, cut_off=False).spikes
    outcome = simulate(*arguments, cut_off=False, raster_spikes=fired)
    times, neurons = outcome.raster.T
    spikes = {layout.names[n]: times[neurons == n] * Ideal.interval for n in genome.used_neurons}
    return Response(bits, outcome.counts, spikes, Ideal.interval)


def _read_record(network: Network, source: str) -> Record:
    entry = network.metadata.get(_KEY)
    if not isinstance(entry, dict):
        raise InputError(f"{source}: this network did not come from `evolve train`")
    fields = dict(entry)
    if (version := fields.pop("format_version", None)) != FORMAT_VERSION:
        raise InputError(
            f"{source}: the search record has format_version {version!r:.20}; "
            f"this release reads {FORMAT_VERSION}"
        )
    record = validate(fields, Record, source)
    layout = record.genome.layout
    if (len(network.inputs), len(network.outputs)) != (layout.inputs, layout.outputs):
        raise InputError(f"{source}: the inputs or outputs are not those that were evolved")
    return record
