"""Receiver: a network of cells, with the encoder that feeds it and the packet it listens for."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np

from behavioral.errors import InputError
from behavioral.files import PathLike, to_plain, validate
from behavioral.front_end import FrontEnd
from behavioral.network import Network
from behavioral.stimulus import Floats, Stimulus
from wur.encoder import Encoder

_KEY = "receiver"
_VERSION = 1


@dataclass(frozen=True)
class Description:
    """What a receiver's file holds beside its network."""

    __pydantic_config__: ClassVar = {"extra": "forbid", "allow_inf_nan": False}

    kind: Literal["chain", "taps"]
    """A chain passes its stages in turn; taps vote."""
    encoder: Encoder
    pulses: tuple[tuple[float, float], ...]
    """Start and end of each pulse of the packet, from 0."""
    stages: tuple[tuple[str, float], ...]
    """For each stage, the node whose spike marks it, and how long that spike counts."""
    settle: float
    """The longest time from the last input spike to a wake."""
    address: int | None = None
    frame_times: tuple[tuple[float, float], ...] = ()
    """Where a learned frame was found in its recording."""
    format_version: int = _VERSION

    def __post_init__(self) -> None:
        if self.format_version != _VERSION:
            raise InputError(f"format_version is {self.format_version}; this release reads 1")
        if not (self.pulses and self.stages and 0 < self.settle <= 10):
            raise InputError("a receiver needs pulses, stages, and a settle time of at most 10 s")


@dataclass(frozen=True)
class Receiver:
    """Its network is an ordinary one, which runs on any engine and exports to a deck."""

    network: Network
    description: Description

    @classmethod
    def assemble(cls, network: Network, description: Description) -> "Receiver":
        """Put the description in the network's metadata, so that one file holds both."""
        metadata = {**network.metadata, _KEY: to_plain(description)}
        return cls(replace(network, metadata=metadata), description)

    @classmethod
    def from_network(cls, network: Network, source: str = "the network") -> "Receiver":
        """The receiver that a network's metadata describes."""
        if _KEY not in network.metadata:
            raise InputError(
                f"{source}: not a receiver, as it has no encoder settings; "
                "make one with `wur design` or `wur learn`"
            )
        description = validate(network.metadata[_KEY], Description, f"{source}: metadata.{_KEY}")
        missing = [name for name in description.encoder.inputs if name not in network.inputs]
        missing += [
            name
            for name, _ in description.stages
            if name not in network.node_index and name not in description.encoder.inputs
        ]
        if missing:
            raise InputError(f"{source}: the receiver lacks its input or node {missing[0]!r:.60}")
        FrontEnd.of(network, source)
        return cls(network, description)

    @classmethod
    def load(cls, path: PathLike) -> "Receiver":
        """Read a file written by `save`."""
        return cls.from_network(Network.load(path), str(path))

    def save(self, path: PathLike) -> None:
        """Write a network file that carries the description."""
        self.network.save(path)

    @property
    def encoder(self) -> Encoder:
        return self.description.encoder

    @property
    def front_end(self) -> FrontEnd | None:
        """The circuit from the antenna to the network's inputs, if it has one."""
        return FrontEnd.of(self.network)

    @property
    def shortest(self) -> float:
        """The shortest pulse or gap of its packet."""
        return float(np.diff(self.pulses.ravel()).min())

    @property
    def pulses(self) -> Floats:
        """Rows of start and end: the packet that wakes it."""
        return np.array(self.description.pulses)

    @property
    def frame_times(self) -> Floats:
        """Rows of start and end: where the learned frame was found."""
        return np.array(self.description.frame_times).reshape(-1, 2)

    @property
    def duration(self) -> float:
        """From the start of a packet until its wake is certain to have come."""
        return self.description.pulses[-1][1] + self.description.settle

    def stimulus(self, start: float = 0.0, pulses: Floats | None = None) -> Stimulus:
        """The spikes of a clean packet, its own by default, that begins at `start`."""
        edges = start + (self.pulses if pulses is None else np.asarray(pulses))
        spikes = {"rise": edges[:, 0], "fall": edges[:, 1], "strong": edges[:, 0]}
        return Stimulus({name: spikes[name] for name in self.encoder.inputs})
