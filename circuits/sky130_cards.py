"""Regenerate the shipped sky130 cards: ``python -m circuits.sky130_cards WHEEL_OR_FOLDER``."""

import re
import sys
import tempfile
import zipfile
from pathlib import Path

from behavioral.cells.process import Process
from behavioral.errors import InputError
from behavioral.files import write_atomic
from circuits.sky130_mismatch import MODEL_NAMES, SIDE, mismatch_table
from circuits.unit_cards import Pdk, Unit

_FILES = ("units.cir", "high_voltage/input_driver.cir", "../front_end/sky130/units.cir")
_NEEDED = re.compile("/continuous/|subvt_mismatch")


def regenerate(source: Path) -> float:
    """Write the cards and the mismatch; return the cards' largest relative error in current."""
    with tempfile.TemporaryDirectory() as scratch:
        if source.is_file():
            with zipfile.ZipFile(source) as wheel:
                wheel.extractall(scratch, [n for n in wheel.namelist() if _NEEDED.search(n)])
        root = Path(scratch) if source.is_file() else source.resolve()
        library = next(root.glob("**/continuous/sky130.lib.spice"), None)
        if library is None:
            raise InputError(f"{source} holds no continuous/sky130.lib.spice")
        pdk = Pdk(
            lambda corner: f'.lib "{library}" {corner}',
            lambda unit: f"sky130_fd_pr__{unit.device} w={unit.width} l={unit.length}",
            "Flattened from SkyWater sky130 (Copyright SkyWater PDK Authors, Apache-2.0).",
        )
        process, typical = Process.load("sky130"), pdk.netlist("tt")
        folder = process.library.parent
        devices = {n: pdk.mosfet(typical, Unit(n, n, f"{SIDE}", f"{SIDE}")) for n in MODEL_NAMES}
        write_atomic(folder / "mismatch.toml", mismatch_table(root, devices, typical))
        return pdk.write_cards([folder / name for name in _FILES], process.corners)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print(f"The cards' currents are within {regenerate(Path(sys.argv[1])):.2%} of the PDK's.")
