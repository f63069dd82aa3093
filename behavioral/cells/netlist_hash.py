"""A digest of a cell's files, by which a calibration or a cache notices that they changed."""

import hashlib
import os
import re
from functools import cache
from pathlib import Path

from behavioral.cells.cell import Cell
from behavioral.cells.process import Process, default_process
from behavioral.files import read_text

_INCLUDE = re.compile(r"""\.(?:include|inc|lib)\s+(?:"([^"]+)"|'([^']+)'|(\S+))""", re.IGNORECASE)


def netlist_hash(cell: Cell, process: Process | None = None) -> str:
    """A digest of the cell's circuit and device models. Comments and spacing do not count.

    Files named through ``$VARIABLE`` or ``~`` have a second digest after a ``+``, because the
    machine that opens a calibration may not have them.
    """
    process = process or default_process()
    files = [cell.netlist, *([cell.library] if cell.library else [])]
    files += [process.library, process.bias_cell.netlist]
    digests: list[str] = []
    seen: set[Path] = set()
    while files:
        digest, files = _digest(files, seen)
        digests.append(digest)
    return "+".join(digests)


def same_netlists(one: str, other: str) -> bool:
    """Whether two digests agree on all the files that both could read."""
    return all(a == b for a, b in zip(one.split("+"), other.split("+"), strict=False))


def _digest(pending: list[Path], seen: set[Path]) -> tuple[str, list[Path]]:
    digest = hashlib.sha256()
    elsewhere: list[Path] = []
    while pending:
        path = pending.pop()
        if path not in seen:
            seen.add(path)
            content, includes, variable = _file_digest(path, path.stat().st_mtime_ns)
            digest.update(content)
            pending += filter(os.path.isfile, includes)
            expanded = (os.path.expandvars(os.path.expanduser(name)) for name in variable)  # noqa: PTH111
            elsewhere += filter(os.path.isfile, (path.parent / name for name in expanded))
    return digest.hexdigest()[:16], [path.resolve() for path in elsewhere]


@cache
def _file_digest(path: Path, _modified: int) -> tuple[bytes, list[Path], list[str]]:
    lines = [line for line in read_text(path).splitlines() if not line.lstrip().startswith("*")]
    text = " ".join(" ".join(lines).split())
    names = ["".join(match) for match in _INCLUDE.findall(text)]
    includes = [(path.parent / name).resolve() for name in names]
    variable = [name for name in names if "$" in name or name.startswith("~")]
    return hashlib.sha256(text.encode()).digest(), includes, variable
