"""Design rules, layout against schematic (LVS), and extraction of capacitances."""

import re
import shutil
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from behavioral.files import read_text, write_atomic
from behavioral.progress import Progress
from circuits.layout.files import MASKS, MAX_BYTES, LayoutFiles, stamp
from circuits.layout.gds import FLAT_CELL, flatten_gds
from circuits.layout.technology import Technology
from circuits.layout.tools import LayoutToolError, Tools, run_magic, run_netgen

Places = tuple[tuple[float, ...], ...]
_READ = f"""
drc off
gds read flat.gds
load {FLAT_CELL}
select top cell
"""
_RULES = """
drc style {style}
drc euclidean on
set scale [cif scale out]
puts "style [drc list style]"
foreach {{rule boxes}} [drc listall why] {{
    foreach box $boxes {{ puts "violation $scale $box $rule" }}
}}
"""
_EXTRACT = """
extract no resistance
extract unique
extract all
ext2spice lvs
ext2spice -o devices.spice
ext2spice cthresh 0
ext2spice -o extracted.spice
"""
_SIZE_TOLERANCE = 1e-4
# Netgen says that circuits match uniquely even with wrong sizes or swapped ports.
_LVS_FAULTS = {
    "do not match": "the devices or their connections differ",
    "property errors": "the size of a device differs",
    "**mismatch**": "pins or counts differ",
    "(no matching pin)": "a pin has no partner",
}


@dataclass(frozen=True)
class LayoutCheck:
    """What Magic and Netgen found."""

    violations: Mapping[str, Places]
    """For each broken rule, the left, bottom, right and top of each place in metres."""
    lvs_faults: tuple[str, ...]

    @property
    def drc_violations(self) -> int:
        return sum(map(len, self.violations.values()))

    @property
    def lvs_matches(self) -> bool:
        return not self.lvs_faults

    @property
    def is_clean(self) -> bool:
        return self.lvs_matches and not self.violations

    def as_dict(self) -> dict[str, object]:
        return {
            "drc_violations": self.drc_violations,
            "drc_violations_by_rule": {rule: len(own) for rule, own in self.violations.items()},
            "lvs_matches": self.lvs_matches,
            "lvs_faults": self.lvs_faults,
        }


def check_files(
    files: LayoutFiles, technology: Technology, tools: Tools, progress: Progress
) -> LayoutCheck:
    """Check the masks as they stand in the GDS. Write both reports and the extracted netlist."""
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(1) as background:
        folder, style = Path(scratch), technology.magic.rules
        progress("rules and extraction", 0, 2)
        flatten_gds(files.gds, folder / "flat.gds", technology)
        (apart := folder / "rules").mkdir()
        shutil.copy(folder / "flat.gds", apart)
        rules = background.submit(run_magic, tools, _READ + _RULES.format(style=style), apart)
        run_magic(tools, _READ + _EXTRACT, folder)
        progress("LVS", 1, 2)
        faults, report = _compare(files, technology, tools, folder)
        violations = _violations(rules.result(), style)
        write_atomic(files.extracted, _extracted(files, folder))
    write_atomic(files.drc_report, _drc_report(violations, style))
    write_atomic(files.lvs_report, report)
    progress("LVS", 2, 2)
    return LayoutCheck(violations, faults)


def extract(files: LayoutFiles, technology: Technology, tools: Tools) -> str:
    """The extracted netlist alone."""
    with tempfile.TemporaryDirectory() as scratch:
        flatten_gds(files.gds, Path(scratch) / "flat.gds", technology)
        run_magic(tools, _READ + _EXTRACT, Path(scratch))
        return _extracted(files, Path(scratch))


def _extracted(files: LayoutFiles, folder: Path) -> str:
    _, _, body = (folder / "extracted.spice").read_text().partition(f".subckt {FLAT_CELL}")
    title = f"* {files.cell_name}, extracted by Magic with every capacitance"
    return f"{title}\n{stamp(MASKS, files.masks_digest)}\n\n.subckt {files.cell_name}{body}"


def _violations(output: str, style: str) -> dict[str, Places]:
    if f"style {style}" not in output.splitlines():
        raise LayoutToolError(f"the PDK's technology file has no rules of the style {style}")
    found: dict[str, list[tuple[float, ...]]] = {}
    for scale, box, rule in re.findall(r"^violation (\S+) ((?:\S+ ){4})(.*)", output, re.MULTILINE):
        metres = float(scale) * 1e-6
        found.setdefault(rule, []).append(tuple(int(side) * metres for side in box.split()))
    return {rule: tuple(sorted(places)) for rule, places in sorted(found.items())}


def _drc_report(violations: Mapping[str, Places], style: str) -> str:
    count = sum(map(len, violations.values()))
    lines = [f"{count} violations of Magic's {style}. Places are left, bottom, right, top in µm."]
    for rule, places in violations.items():
        lines += ["", rule, *(" ".join(f"{side * 1e6:9.3f}" for side in box) for box in places)]
    return "\n".join([*lines, ""])


def _compare(
    files: LayoutFiles, technology: Technology, tools: Tools, folder: Path
) -> tuple[tuple[str, ...], str]:
    (folder / "drawn.spice").write_text(read_text(files.netlist, MAX_BYTES))
    (folder / "setup.tcl").write_text(_setup(technology))
    script = (
        f"lvs {{devices.spice {FLAT_CELL}}} {{drawn.spice {files.cell_name}}} setup.tcl lvs.txt"
    )
    log = run_netgen(tools, script, folder)
    report = (folder / "lvs.txt").read_text() if (folder / "lvs.txt").exists() else log
    text = (log + report).lower()
    faults = tuple(fault for sign, fault in _LVS_FAULTS.items() if sign in text)
    if not faults and "circuits match uniquely" not in log.lower():
        faults = ("Netgen found no match",)
    return faults, report


def _setup(technology: Technology) -> str:
    """Netgen's rules. Parallel units are counted, and their sizes are not added.

    Left apart, each would be a symmetry that costs Netgen a pass over the whole chip.
    """
    mosfets = " ".join(kind.subckt for kind in technology.mosfets.values())
    return f"""
property parallel none
foreach circuit {{-circuit1 -circuit2}} {{
    foreach device {{{mosfets} {technology.capacitor.subckt}}} {{
        if {{[lsearch [cells list -all $circuit] $device] < 0}} continue
        property "$circuit $device" tolerance {{w {_SIZE_TOLERANCE}}} {{l {_SIZE_TOLERANCE}}}
        if {{$device == "{technology.capacitor.subckt}"}} continue
        permute "$circuit $device" 1 3
        property "$circuit $device" parallel enable
        property "$circuit $device" delete ad as pd ps
    }}
}}
"""
