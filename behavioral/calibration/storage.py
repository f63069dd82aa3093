"""How a calibration file names its process and its netlists, in this format and earlier ones."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from behavioral.cells.cell import NETLISTS, Cell
from behavioral.cells.process import Process, default_process, shipped_process_names
from behavioral.files import (
    PathLike,
    load_json,
    validate,
)

FORMAT_VERSION = 3
_SHIPPED = "shipped:"


def portable(file: Path, calibration_file: Path) -> str:
    if file.is_relative_to(NETLISTS):
        return _SHIPPED + file.relative_to(NETLISTS).as_posix()
    return os.path.relpath(file, calibration_file.resolve().parent)


def is_earlier(data: Mapping[str, Any]) -> bool:
    return data.get("format_version") in range(1, FORMAT_VERSION)


def with_process(path: PathLike) -> dict[str, Any]:
    """A file's data, with its recorded process, and in its conditions the one that runs use."""
    data = load_json(path, dict)
    recorded = data.get("process", default_process().name)
    if is_earlier(data):
        with suppress(KeyError, TypeError):
            data["conditions"]["trim"] = None
            del recorded["bias"]["reference_current"]
    if recorded in shipped_process_names():
        # Release 0.2.0 stored only the name, and its figures for mismatch were too small.
        process = replace(Process.load(recorded), mismatch={})
    else:
        process = validate(recorded, Process, f"{path}: process")
        process = process.with_paths(partial(_locate, Path(path).parent))
    is_shipped = (
        process.library.is_relative_to(NETLISTS) and process.name in shipped_process_names()
    )
    if isinstance(data.get("conditions"), dict):
        data["conditions"]["process"] = Process.load(process.name) if is_shipped else process
    return data | {"process": process}


def _locate(folder: Path, file: Path) -> Path:
    name = str(file)
    is_shipped = name.startswith(_SHIPPED)
    return (NETLISTS / name.removeprefix(_SHIPPED) if is_shipped else folder / file).resolve()


def located(cell: Cell, folder: Path) -> Cell:
    library = cell.library and _locate(folder, cell.library)
    return replace(cell, netlist=_locate(folder, cell.netlist), library=library)
