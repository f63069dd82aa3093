"""Spike times in a CSV file: a `time_s` column and, for several inputs, an `input` column."""

from collections.abc import Mapping, Sequence

import numpy as np

from behavioral.batch import split_by_node
from behavioral.errors import InputError
from behavioral.files import PathLike, write_atomic
from behavioral.stimulus import Floats, Stimulus
from behavioral.table import read_table

_RECEIVER_INPUT = "rise"
"""A receiver's inputs all describe one signal, and a bare list of times means its pulses."""


def read_spikes(path: PathLike, inputs: Sequence[str] = ("in",)) -> Stimulus:
    """The spikes in a file, for a network with these `inputs`."""
    table = read_table(path, "time_s")
    if not table.line_numbers:
        return Stimulus()
    if not inputs:
        raise InputError(f"{path}: holds spikes, but the network has no input")
    times = table.numbers("time_s")
    if times.min() < 0:
        raise table.error(int(times.argmin()), f"time_s must be at least 0, but is {times.min():g}")
    if "input" not in table.columns:
        pulse_times = inputs[0] == _RECEIVER_INPUT and len(table.columns) == 1
        if len(inputs) > 1 and not pulse_times:
            raise InputError(
                f"{path}: the network has the inputs {', '.join(inputs)}, so a column named "
                f"'input' must say where each spike goes; the file has {', '.join(table.columns)}"
            )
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
    trains = zip(inputs, split_by_node(targets, times, len(inputs)), strict=True)
    return Stimulus({name: train for name, train in trains if len(train)})


def write_spikes(path: PathLike, spikes: Mapping[str, Floats]) -> None:
    """Write trains by name, in time order, so that they can feed inputs of the same names."""
    names = sorted(spikes)
    times = np.concatenate([np.empty(0), *(spikes[name] for name in names)])
    ends = np.array([f",{name}\n" for name in names], object)
    ends, order = ends.repeat([len(spikes[name]) for name in names]), times.argsort(kind="stable")
    rows = map(str.__add__, map(repr, times[order].tolist()), ends[order])
    write_atomic(path, "time_s,input\n" + "".join(rows))
