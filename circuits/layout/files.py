"""The files of a layout in its folder, and the stamps that tie them to each other."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from behavioral.errors import InputError
from behavioral.files import PathLike, read_bytes, read_text

CIRCUIT, MASKS = "Circuit", "Masks"
"""The netlist is stamped with the circuit's digest, and the extracted one with the GDS file's."""
MAX_BYTES = 1_000_000_000


@dataclass(frozen=True)
class LayoutFiles:
    gds: Path

    def _beside(self, ending: str) -> Path:
        return self.gds.with_name(f"{self.gds.stem}.{ending}")

    @property
    def cell_name(self) -> str:
        """The file's name, as far as GDS and SPICE can hold it."""
        return re.sub(r"[^A-Za-z0-9_.+-]", "_", self.gds.stem)

    @property
    def netlist(self) -> Path:
        return self._beside("spice")

    @property
    def picture(self) -> Path:
        return self._beside("png")

    @property
    def extracted(self) -> Path:
        return self._beside("extracted.spice")

    @property
    def drc_report(self) -> Path:
        return self._beside("drc.txt")

    @property
    def lvs_report(self) -> Path:
        return self._beside("lvs.txt")

    @property
    def masks_digest(self) -> str:
        return hashlib.sha256(read_bytes(self.gds, MAX_BYTES)).hexdigest()[:16]


def layouts_at(path: PathLike) -> list[LayoutFiles]:
    """The layout in this GDS file, or each one in this folder."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist; `spikesmith layout NETWORK --out DIR` draws one")
    found = sorted(path.glob("*.gds")) if path.is_dir() else [path] * (path.suffix == ".gds")
    if not (layouts := [each for each in map(LayoutFiles, found) if each.netlist.is_file()]):
        raise InputError(
            f"{path} holds no layout: that is a NAME.gds beside its NAME.spice, as "
            "`spikesmith layout` writes them"
        )
    return layouts


def stamp(kind: str, digest: str) -> str:
    return f"* {kind} {digest}"


def has_stamp(path: Path, kind: str, digest: str) -> bool:
    return path.is_file() and stamp(kind, digest).lower() in read_text(path, MAX_BYTES).lower()
