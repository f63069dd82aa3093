"""Tasks: streams of input bits, and the spike count wanted from each output in each interval."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from behavioral.errors import InputError

Bits = NDArray[np.int8]

UNSCORED = -1
CHANNELS = 3
HELD_OUT_BITS = 30_000
MAX_DELAY = 90
WARM_UP = 32
"""The intervals on which the first targets of an excerpt of a stream may depend."""


class Trial(NamedTuple):
    """One row per interval."""

    inputs: Bits
    targets: Bits
    restarts: tuple[int, ...] = ()
    """The intervals at which the network is put back to rest."""

    @classmethod
    def join(cls, trials: Sequence["Trial"]) -> "Trial":
        """One after another, each from rest."""
        starts = np.cumsum([len(trial.inputs) for trial in trials[:-1]], dtype=int)
        inputs, targets, _ = zip(*trials, strict=True)
        return cls(np.concatenate(inputs), np.concatenate(targets), tuple(starts.tolist()))

    @property
    def slots(self) -> int:
        """How many output slots are scored."""
        return int(np.count_nonzero(self.targets != UNSCORED))

    def correct(self, counts: NDArray[np.integer]) -> int:
        """How many slots `counts` gets right. Intervals past its end are wrong."""
        return int(np.count_nonzero(counts == self.targets[: len(counts)]))


class Task(Protocol):
    """What a search needs of a task. It is hashable, and its `repr` tells it from other tasks."""

    @property
    def name(self) -> str: ...

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of inputs and outputs."""

    def draw(self, rng: np.random.Generator, intervals: int) -> Trial:
        """A trial to learn from, of at most `intervals`."""

    def held_out(self, rng: np.random.Generator) -> Trial:
        """A trial whose scored slots `draw` never gives."""


def _first_output_only(wanted: Bits) -> Bits:
    targets = np.full((len(wanted), CHANNELS), UNSCORED, np.int8)
    targets[:, 0] = wanted
    return targets


def _later(targets: Bits, bits: int, filler: Bits) -> Bits:
    """The flattened stream moved on by `bits`, behind the end of repeats of `filler`."""
    lead = np.tile(filler, bits)[bits * (len(filler) - 1) :]
    return np.concatenate([lead, targets.ravel()])[: targets.size].reshape(targets.shape)


def _pattern(inputs: Bits) -> Bits:
    zero = np.zeros(1, np.int8)
    return _later(inputs, 1, zero) & _later(inputs, 2, zero)


def _memory(inputs: Bits) -> Bits:
    store, erase, ask = inputs.T
    last_write = np.maximum.accumulate(np.where(store | erase, np.arange(len(inputs)), 0))
    return _first_output_only((store > erase)[last_write] & ask)


RULES: dict[str, Callable[[Bits], Bits]] = {
    "identity": lambda inputs: inputs,
    "xor": lambda inputs: _first_output_only(inputs[:, 0] ^ inputs[:, 1]),
    "pattern": _pattern,
    "memory": _memory,
}


@dataclass(frozen=True)
class RuleTask:
    """Fair random bits on three inputs, and a rule whose answer is due `delay` bits later.

    * identity: each output repeats its input.
    * xor: output 0 is input 0 XOR input 1.
    * pattern: marks the bit after each "11" of the flattened stream.
    * memory: input 0 stores a 1, input 1 erases it (and wins), and output 0 reports the stored
      bit whenever input 2 asks.
    """

    rule: str
    delay: int = 0

    def __post_init__(self) -> None:
        if self.rule not in RULES:
            raise InputError(
                f"task must be one of {', '.join(RULES)} or a CSV file, got {self.rule!r:.60}"
            )
        if not 0 <= self.delay <= MAX_DELAY:
            raise InputError(f"delay must be from 0 to {MAX_DELAY} bits, got {self.delay}")

    @property
    def name(self) -> str:
        return f"{self.rule}, delay {self.delay}" if self.delay else self.rule

    @property
    def shape(self) -> tuple[int, int]:
        return CHANNELS, CHANNELS

    def trial(self, inputs: Bits) -> Trial:
        """The given inputs, one row per interval, with their targets."""
        targets = RULES[self.rule](inputs)
        return Trial(inputs, _later(targets, self.delay, np.minimum(targets[0], 0)))

    def draw(self, rng: np.random.Generator, intervals: int) -> Trial:
        return self.trial(rng.integers(0, 2, (intervals, CHANNELS), dtype=np.int8))

    def held_out(self, rng: np.random.Generator) -> Trial:
        return self.draw(rng, HELD_OUT_BITS)

    def curriculum(self) -> list["RuleTask"]:
        """The same rule at the shorter delays that lead up to this one, an interval at a time."""
        delays = range(self.delay % CHANNELS, self.delay, CHANNELS)
        return [replace(self, delay=delay) for delay in delays]
