"""Finding a process corner among a library's sections and files, whatever they are called."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from behavioral.cells.process import TYPICAL
from circuits.errors import NetlistError

_WORDS = {
    TYPICAL: ("tt", "typical", "typ", "nominal", "nom"),
    "ss": ("ss", "slow"),
    "ff": ("ff", "fast"),
    "sf": ("sf", "slowfast"),
    "fs": ("fs", "fastslow"),
}
_LETTERS = {TYPICAL: "t", "ss": "s", "ff": "f"}
"""A letter names a corner only at the end of a section's name, as in ``nmos_3p3_t``."""
_SKEWED = ("sf", "fs")
_CORNER_OF = {word: corner for corner, words in _WORDS.items() for word in words}


class Switch(NamedTuple):
    """What to read in place of a section or a file."""

    name: str
    corner: str = ""
    """The corner that it stands for, if its name says so."""
    is_final: bool = False
    """It is one of a set of corners, so what it includes is the library's own choice."""


@dataclass(frozen=True)
class CornerChoice:
    """The corner of a run, which takes the place of the one that a netlist names."""

    corner: str
    declared: Mapping[str, str] = field(default_factory=dict)
    """The section of each corner, where a library's names are not the usual ones."""

    def own_section(self, library: Path, sections: Collection[str]) -> str:
        """The section of a library that holds the whole corner."""
        names = [self.declared[self.corner]] if self.corner in self.declared else []
        for name in names or _WORDS.get(self.corner, (self.corner,)):
            if name.lower() in sections:
                return name.lower()
        raise self._missing(library, sections)

    def section(self, library: Path, called: str, sections: Collection[str]) -> Switch:
        """What to read where a netlist says ``.lib library called``."""
        if called in map(str.lower, self.declared.values()):
            return Switch(self.own_section(library, sections), self.corner, True)
        if called not in sections:
            return Switch(called)
        family = _family(called, sections, letters=True)
        if not family:
            # A section such as "ll" is typical but for its passives; its slow twin is "ss_ll".
            twin = f"{self.corner}_{called}"
            return Switch(twin, self.corner, True) if twin in sections else Switch(called)
        if self.corner in family:
            return Switch(family[self.corner], self.corner, True)
        if self.corner in self.declared and called in _CORNER_OF:
            return Switch(self.own_section(library, sections), self.corner, True)
        # Only MOSFETs have skewed corners, and each of those is checked when it is used.
        if self.corner in _SKEWED and TYPICAL in family and called not in _CORNER_OF:
            return Switch(family[TYPICAL], TYPICAL, True)
        raise self._missing(library, sections, f" in place of {called!r}")

    def file(self, called: Path) -> Switch:
        """What to read where a netlist includes a file such as ``corners/tt.spice``."""
        if not _CORNER_OF.keys() & _parts(called.name.lower()):
            return Switch(called.name)
        siblings = {path.name.lower(): path.name for path in called.parent.iterdir()}
        family = _family(called.name.lower(), siblings, letters=False)
        own = next(corner for corner, name in family.items() if name == called.name.lower())
        if self.corner in family and len(family) > 1:
            return Switch(siblings[family[self.corner]], self.corner, True)
        return Switch(called.name, own)

    def _missing(self, library: Path, sections: Collection[str], place: str = "") -> NetlistError:
        return NetlistError(
            f"{library} has no .lib section for the corner {self.corner}{place} (it has: "
            f"{', '.join(sections):.300}); name one in the [corners] table of the cell"
        )


def _parts(name: str) -> list[str]:
    """Words, with their separators between them."""
    return re.split(r"([^a-z0-9]+)", name)


def _family(name: str, known: Collection[str], letters: bool) -> dict[str, str]:
    """By corner, the known names that differ from `name` only in the word for their corner."""
    return max(_families(name, known, letters), key=len, default={})


def _families(name: str, known: Collection[str], letters: bool) -> Iterator[dict[str, str]]:
    parts = _parts(name)
    for index, word in enumerate(parts):
        head, tail = "".join(parts[:index]), "".join(parts[index + 1 :])
        corner_of = dict(_CORNER_OF)
        if letters and head and not tail and f"{head}t" in known:
            corner_of |= {letter: corner for corner, letter in _LETTERS.items()}
        if word in corner_of:
            others = {
                corner: head + other + tail
                for other, corner in reversed(corner_of.items())
                if head + other + tail in known
            }
            plain = {TYPICAL: tail[1:]} if letters and not head and tail[1:] in known else {}
            yield plain | others | {corner_of[word]: name}
