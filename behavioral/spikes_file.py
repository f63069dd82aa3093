"""Spike times in a CSV file: a `time_s` column and, optionally, an `input` column."""

from collections.abc import Mapping, Sequence

import numpy as np

from behavioral.errors import InputError
from behavioral.files import PathLike, write_atomic
from behavioral.stimulus import Floats, Stimulus
from behavioral.table import read_table


def read_spikes(path: PathLike, inputs: Sequence[str] = ("in",)) -> Stimulus:
    """The spikes in a file, for a network with these `inputs`; unnamed ones go to the first."""
    table = read_table(path, "time_s")
    if not table.line_numbers:
        return Stimulus()
    if not inputs:
        raise InputError(f"{path}: holds spikes, but the network has no input")
    times = table.numbers("time_s")
    if times.min() < 0:
        raise table.error(int(times.argmin()), f"time_s must be at least 0, but is {times.min():g}")
    if "input" not in table.columns:
        return Stimulus({inputs[0]: times})
    positions = {name.lower(): position for position, name in enumerate(inputs)}
    if len(inputs) == 1:
        positions[""] = 0
    names = table.columns["input"]
    spelled = {name: positions.get(name.lower(), -1) for name in set(names)}
    targets = np.fromiter(map(spelled.__getitem__, names), int, len(names))
    if targets.min() < 0:
        row = int(targets.argmin())
        raise table.error(
            row, f"the network has no input {names[row]!r:.60}; it has {', '.join(inputs)}"
        )
    return Stimulus({inputs[k]: times[targets == k] for k in sorted(set(spelled.values()))})


def write_spikes(path: PathLike, spikes: Mapping[str, Floats]) -> None:
    """Write trains by name, in time order, so that they can feed inputs of the same names."""
    rows = sorted((time, name) for name, times in spikes.items() for time in times.tolist())
    write_atomic(path, "time_s,input\n" + "".join(f"{time!r},{name}\n" for time, name in rows))
