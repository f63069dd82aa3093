"""A digest of a cell's files, by which a calibration or a cache notices that they changed."""

import hashlib
import os
import re
from collections import defaultdict
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from behavioral.cells.cell import Cell
from behavioral.cells.process import Process, default_process
from behavioral.files import read_text

_INCLUDE = re.compile(r"""\.(?:include|inc|lib)\s+(?:"([^"]+)"|'([^']+)'|(\S+))""", re.IGNORECASE)
_DEFINITION = re.compile(
    r"\.subckt (\w+) .*? \.ends|\.model (\w+)[^ ]*(?: (?!\.[a-z])[^ ]+)*", re.IGNORECASE
)
_WORD = re.compile(r"\w+")


def netlist_hash(cell: Cell, process: Process | None = None) -> str:
    """A digest of the cell's circuit and device models. Comments and spacing do not count.

    Files named through ``$VARIABLE`` or ``~`` have a second digest after a ``+``, because the
    machine that opens a calibration may not have them.
    """
    process = process or default_process()
    own, seen = [*_files(cell), process.bias_cell.netlist], set[Path]()
    digests = _digests(own, seen)
    texts = [_read(path).text for path in sorted(seen)]
    units = _units_digest(tuple(map(_read, _included(process.library))), tuple(texts))
    digests[0] = hashlib.sha256(digests[0].encode() + units).hexdigest()[:16]
    return "+".join(digests)


def earlier_hash(cell: Cell, shipped_digests: bytes) -> str:
    """The digest that calibration formats 1 and 2 stored, which began with the shipped files'."""
    return "+".join(_digests(_files(cell), set(), shipped_digests))


def same_netlists(one: str, other: str) -> bool:
    """Whether two digests agree on all the files that both could read."""
    return all(a == b for a, b in zip(one.split("+"), other.split("+"), strict=False))


class _File(NamedTuple):
    digest: bytes
    text: str
    includes: tuple[Path, ...]
    variable: tuple[str, ...]
    """The includes whose names must be expanded."""

    def elsewhere(self, folder: Path) -> list[Path]:
        expanded = (os.path.expandvars(os.path.expanduser(name)) for name in self.variable)  # noqa: PTH111
        return [path.resolve() for name in expanded if (path := folder / name).is_file()]


def _files(cell: Cell) -> list[Path]:
    return [cell.netlist, *([cell.library] if cell.library else [])]


def _digests(pending: list[Path], seen: set[Path], start: bytes = b"") -> list[str]:
    digest = hashlib.sha256(start)
    elsewhere: list[Path] = []
    while pending:
        if (path := pending.pop()) not in seen:
            seen.add(path)
            file = _read(path)
            digest.update(file.digest)
            pending += filter(os.path.isfile, file.includes)
            elsewhere += file.elsewhere(path.parent)
    return [digest.hexdigest()[:16], *(_digests(elsewhere, seen) if elsewhere else ())]


def _included(library: Path) -> list[Path]:
    files = [library]
    for path in files:
        file = _read(path)
        named = dict.fromkeys(
            [*filter(os.path.isfile, file.includes), *file.elsewhere(path.parent)]
        )
        files += [each for each in named if each not in files]
    return files


@lru_cache(maxsize=256)
def _units_digest(library: tuple[_File, ...], users: tuple[str, ...]) -> bytes:
    """Of a process's library, without the devices that `users` do not reach.

    So a process can gain a unit device, and its calibrations still hold.
    """
    shared, definitions = _definitions(library)
    waiting, used = [*users, shared], dict[str, str]()
    while waiting:
        for name in (definitions.keys() & _WORD.findall(waiting.pop().lower())) - used.keys():
            used[name] = definitions[name]
            waiting.append(used[name])
    return hashlib.sha256(repr((shared, sorted(used.items()))).encode()).digest()


@lru_cache(maxsize=16)
def _definitions(library: tuple[_File, ...]) -> tuple[str, dict[str, str]]:
    """What is outside all subcircuits and models, and the text of those by name."""
    whole, definitions = " ".join(file.text for file in library), defaultdict[str, str](str)
    for match in _DEFINITION.finditer(whole):
        definitions[(match[1] or match[2]).lower()] += match[0].rstrip()
    return " ".join(_DEFINITION.sub("", whole).split()), definitions


def _read(path: Path) -> _File:
    return _read_once(path, path.stat().st_mtime_ns)


@cache
def _read_once(path: Path, _modified: int) -> _File:
    lines = [line for line in read_text(path).splitlines() if not line.lstrip().startswith("*")]
    text = " ".join(" ".join(lines).split())
    names = ["".join(match) for match in _INCLUDE.findall(text)]
    includes = tuple((path.parent / name).resolve() for name in names)
    variable = tuple(name for name in names if "$" in name or name.startswith("~"))
    return _File(hashlib.sha256(text.encode()).digest(), text, includes, variable)
