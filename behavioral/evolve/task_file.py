"""A user's own task: a CSV file with one row of input and target bits for each interval."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from behavioral.errors import InputError
from behavioral.evolve.genome import MAX_CHANNELS
from behavioral.evolve.tasks import RULES, UNSCORED, WARM_UP, Bits, RuleTask, Task, Trial
from behavioral.files import PathLike
from behavioral.table import Table, read_table

_INPUT = r"(?:in|input|x)_?([0-9]{0,3})"
_TARGET = r"(?:out|output|target|y)_?([0-9]{0,3})"
_INPUT_CELLS = {"0": 0, "1": 1, "false": 0, "true": 1}
_TARGET_CELLS = {**_INPUT_CELLS, "": UNSCORED, "-": UNSCORED}
_LEAST_ROWS = 40
_HELD_OUT_SHARE = 0.25


@dataclass(frozen=True, eq=False, repr=False)
class StreamTask:
    """One recorded stream. The search sees its first three quarters, and is judged on the rest."""

    name: str
    inputs: Bits
    targets: Bits

    def __post_init__(self) -> None:
        for field, allowed in (("inputs", (0, 1)), ("targets", (UNSCORED, 0, 1))):
            bits = np.asarray(getattr(self, field))
            if bits.ndim != 2 or not 1 <= bits.shape[1] <= MAX_CHANNELS:
                raise InputError(f"{self.name}: {field} need 1 to {MAX_CHANNELS} columns")
            if not np.isin(bits, allowed).all():
                raise InputError(f"{self.name}: {field} may hold only {allowed}")
            object.__setattr__(self, field, np.array(bits, np.int8, order="C"))
        if len(self.inputs) != len(self.targets):
            raise InputError(f"{self.name}: inputs and targets differ in length")
        if len(self.inputs) < _LEAST_ROWS:
            raise InputError(
                f"{self.name}: a task is a stream of at least {_LEAST_ROWS} rows, one for each "
                f"interval, but this has {len(self.inputs)}"
            )
        if any((part == UNSCORED).all() for part in np.split(self.targets, [self._seen])):
            raise InputError(
                f"{self.name}: both the first three quarters of the rows and the last quarter, "
                "which is held out, need targets"
            )

    def __repr__(self) -> str:
        digest = hashlib.sha256(self.inputs.tobytes() + self.targets.tobytes()).hexdigest()
        return f"StreamTask({self.shape}, {digest[:16]})"

    @property
    def shape(self) -> tuple[int, int]:
        return self.inputs.shape[1], self.targets.shape[1]

    @property
    def _seen(self) -> int:
        return round(len(self.inputs) * (1 - _HELD_OUT_SHARE))

    def first_bits(self, intervals: int) -> str:
        return " ".join("".join(map(str, row)) for row in self.inputs[:intervals].tolist())

    def draw(self, rng: np.random.Generator, intervals: int) -> Trial:
        start = int(rng.integers(max(0, self._seen - intervals) + 1))
        window = slice(start, min(start + intervals, self._seen))
        targets = self.targets[window].copy()
        # The first targets of a window may depend on inputs from before it.
        targets[: min(start, WARM_UP)] = UNSCORED
        return Trial(self.inputs[window], targets)

    def held_out(self, rng: np.random.Generator) -> Trial:
        targets = self.targets.copy()
        targets[: self._seen] = UNSCORED
        return Trial(self.inputs, targets)


def read_task(path: PathLike) -> StreamTask:
    """Read columns in0, in1, ... and out0, out1, ...; an empty target or `-` is not scored."""
    table = read_table(Path(path), _INPUT, expected="input columns such as in0")
    if not table.columns:
        raise InputError(f"{path}: the file is empty")
    inputs = _read_columns(table, _INPUT, _INPUT_CELLS, "0 or 1")
    targets = _read_columns(table, _TARGET, _TARGET_CELLS, "0, 1 or empty")
    return StreamTask(Path(path).name, inputs, targets)


def find_task(name: str, delay: int = 0) -> Task:
    """A built-in task by name, or else the task in the file of that name."""
    if name.lower() in RULES or not (Path(name).suffix or Path(name).is_file()):
        return RuleTask(name.lower(), delay)
    if delay:
        raise InputError("delay is for the built-in tasks: a file's targets carry their own")
    return read_task(name)


def _read_columns(table: Table, pattern: str, meanings: dict[str, int], expected: str) -> Bits:
    matches = filter(None, (re.fullmatch(pattern, name) for name in table.columns))
    numbered = sorted((int(match[1] or 0), match[0]) for match in matches)
    if not numbered:
        raise InputError(f"{table.path}: no target column, such as out0")
    if len({number for number, _ in numbered}) < len(numbered):
        names = ", ".join(name for _, name in numbered)
        raise InputError(f"{table.path}: the columns {names} need different numbers")
    columns = []
    for _, name in numbered:
        cells = table.columns[name]
        values = {cell: meanings.get(_plain(cell)) for cell in set(cells)}
        column = [values[cell] for cell in cells]
        if None in values.values():
            row = column.index(None)
            raise table.error(row, f"{name} must be {expected}, but is {cells[row][:40]!r}")
        columns.append(column)
    return np.array(columns, np.int8).T


def _plain(cell: str) -> str:
    """A cell in lower case, with 0 and 1 freed of a decimal point and an exponent."""
    return re.sub(r"(?<=^[01])(?:[.,]0*)?(?:e[-+]?0+)?$", "", cell.lower())
