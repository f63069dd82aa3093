"""Run every speed study, and end with one list of the ratios that the manual quotes."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from circuits.errors import NgspiceMissingError
from circuits.ngspice.library import find_library
from spikesmith.cli.output import text_table

COMPILER, NGSPICE, RTL_433, NEST = "a C++ compiler", "ngspice", "rtl_433", "NEST"
CAPTURES = "SPIKESMITH_CAPTURES"


class Study(NamedTuple):
    """A command, what it cannot run without, and the columns of its table to quote."""

    line: str
    needs: tuple[str, ...]
    cases: tuple[str, ...] = ()
    ratios: tuple[str, ...] = ()


STUDIES = [
    Study("sparse_receiver --spice-duration 0", (COMPILER,), ("peer",), ("ratio",)),
    Study("sparse_receiver --duration 0", (NGSPICE,), ("peer",), ("ratio",)),
    Study("event_kernel", ()),
    Study("dense_batch", (COMPILER,), ("model",), ("ratio",)),
    Study("xor_speed", (COMPILER,), ("case", "simulator"), ("time/ours",)),
    Study(
        "evolve_speed", (COMPILER,), ("population", "hidden"), ("Brian2 numpy", "cpp_standalone")
    ),
    Study("fastspice", (NGSPICE,), ("job",), ("ratio",)),
    Study("cosim", (NGSPICE,), ("cells in ngspice",), ("speed-up",)),
    Study("capture_speed", (RTL_433, CAPTURES), ("receiver",), ("wall ratio", "CPU ratio")),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these studies")
    parser.add_argument("--nest-python", default=sys.executable, help="a Python that has NEST")
    options = parser.parse_args()
    if unknown := {*options.names} - {study.line.split()[0] for study in STUDIES}:
        parser.error(f"{min(unknown)} is not a speed study")
    missing = _missing_peers(options.nest_python)
    rows, remarks, failed = [], [], False
    for study in STUDIES:
        name, *arguments = study.line.split()
        if options.names and name not in options.names:
            continue
        if absent := [peer for peer in study.needs if peer in missing]:
            remarks.append(f"{study.line} was left out: it needs {' and '.join(absent)}.")
            continue
        if name == "xor_speed" and NEST in missing:
            remarks.append("xor_speed ran without NEST: name a Python with it in --nest-python.")
        elif name == "xor_speed":
            arguments += ["--nest-python", options.nest_python]
        print(f"\n== {study.line} ==", flush=True)
        # A process each, so that no study warms another's caches or stops it.
        command = [sys.executable, "-m", "benchmarks", name, *arguments]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
        print(done.stdout, end="", flush=True)
        found = [(name, *ratio) for ratio in read_ratios(done.stdout, study)]
        rows += found
        if done.returncode or (study.ratios and not found):
            failed = True
            remarks.append(f"{study.line} did not finish.")
    print("\n== Every ratio: the peer's time over ours ==")
    print(text_table(("study", "case", "ratio"), rows), *remarks, sep="\n")
    sys.exit(int(failed))


def read_ratios(printed: str, study: Study) -> Iterator[tuple[str, str]]:
    """Each case and its ratios in a table from `text_table`, apart from the baseline's own 1."""
    columns: dict[str, slice] = {}
    for line in printed.splitlines() if study.ratios else ():
        if not columns:
            starts = {cell[0]: cell.start() for cell in re.finditer(r"\S+( \S+)*", line)}
            if starts.keys() >= {*study.cases, *study.ratios}:
                spans = pairwise([*starts.values(), None])
                columns = {name: slice(*span) for name, span in zip(starts, spans, strict=True)}
        elif not line.strip():
            return
        else:
            cells = {name: line[span].strip() for name, span in columns.items()}
            if [cells[name] for name in study.ratios] not in (["1"], ["1.0x"]):
                yield _joined(cells, study.cases), _joined(cells, study.ratios)


def _joined(cells: dict[str, str], names: tuple[str, ...]) -> str:
    named = len(names) > 1
    return ", ".join(
        f"{name} {cells[name]}" if named and cells[name][:1].isdigit() else cells[name]
        for name in names
    )


def _missing_peers(nest_python: str) -> set[str]:
    compiler = os.environ.get("CXX", "c++").split()[0]
    present = {
        COMPILER: shutil.which(compiler) and shutil.which("make"),
        RTL_433: shutil.which("rtl_433"),
        CAPTURES: os.environ.get(CAPTURES),
        NEST: shutil.which(nest_python) and _imports_nest(nest_python),
        NGSPICE: _has_ngspice(),
    }
    return {peer for peer, found in present.items() if not found}


def _imports_nest(python: str) -> bool:
    return not subprocess.run([python, "-c", "import nest"], capture_output=True).returncode


def _has_ngspice() -> bool:
    try:
        return bool(find_library())
    except NgspiceMissingError:
        return False
