"""The guard that keeps a command's outputs off its inputs, and off each other.

A command claims each output before it starts work, and every reader reports what it opens. That
covers inputs that no option names, such as an included netlist or a SigMF data file. Outside
`guarding`, as in a user's script, nothing is checked.
"""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from behavioral.errors import InputError

PathLike = str | os.PathLike[str]
_Identity = tuple[int, int] | Path
"""Device and inode, which see through links, or the real path of a file that is yet to come."""


@dataclass
class _Ledger:
    inputs: dict[_Identity, str] = field(default_factory=dict)
    outputs: dict[_Identity, Path] = field(default_factory=dict)
    resumed: set[_Identity] = field(default_factory=set)

    def check(self, identity: _Identity) -> None:
        if identity in self.inputs and identity in self.outputs and identity not in self.resumed:
            raise InputError(
                f"writing {self.outputs[identity]} would overwrite the input "
                f"{self.inputs[identity]}: choose another name for the output"
            )


_ledger: _Ledger | None = None


@contextmanager
def guarding() -> Iterator[None]:
    """Guard one command, in all of its threads."""
    global _ledger
    outer, _ledger = _ledger, _Ledger()
    try:
        yield
    finally:
        _ledger = outer


def claim_output(path: PathLike, *, resumed: bool = False) -> None:
    """Say that the command will write `path`. A `resumed` file, a checkpoint, is also read."""
    if _ledger is None or (identity := _identity(path)) is None:
        return
    real = _real(path)
    for known, other in _ledger.outputs.items():
        if known == identity or real in _real(other).parents or _real(other) in real.parents:
            raise InputError(f"the outputs {other} and {path} would overwrite each other")
    _ledger.outputs[identity] = Path(path)
    _ledger.check(identity)
    if resumed:
        _ledger.resumed.add(identity)


def note_input(path: PathLike) -> None:
    """Say that the command reads `path`. `behavioral.files.open_input` does so."""
    if _ledger is not None and isinstance(identity := _identity(path), tuple):
        _ledger.inputs.setdefault(identity, os.fspath(path))
        _ledger.check(identity)


def is_input(path: PathLike) -> bool:
    return _ledger is not None and _identity(path) in _ledger.inputs


def check_write(path: PathLike) -> None:
    """Refuse once more, in case a sweep took the reader's refusal for one failed point."""
    if _ledger is not None and (identity := _identity(path)) is not None:
        _ledger.check(identity)


def _identity(path: PathLike) -> _Identity | None:
    """None for a device or a pipe, which holds nothing to lose."""
    for spelling in (path, _real(path)):  # The second gets past `absent/..`.
        try:
            status = Path(spelling).stat()
        except OSError:
            continue
        return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
    return _real(path)


def _real(path: PathLike) -> Path:
    real = os.path.realpath(path)
    return Path(real.casefold() if sys.platform == "darwin" else real)
