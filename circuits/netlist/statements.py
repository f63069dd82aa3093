"""Netlist text as statements: comments dropped, continuations joined, includes followed."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from behavioral.files import read_text
from circuits.errors import NetlistError
from circuits.netlist.corners import CornerChoice

MAX_BYTES = 128_000_000
MAX_INCLUDES = 10_000
MAX_INCLUDE_DEPTH = 32

_INLINE_COMMENT = re.compile(r";|//|(?:^|[\s,])\$")
_INCLUDE = re.compile(
    r"""\.(?:inc\w*|lib)\s+(?:"([^"]+)"|'([^']+)'|([^\s;]+))(?:\s+(\S+))?""", re.IGNORECASE
)
_RUNS_COMMANDS = re.compile(r"\.control|\.exec|\*#|\*ng_script|shell\s", re.IGNORECASE)
_CHANGES_CIRCUIT = re.compile(r"shell\b|alter|source\b|pre_|osdi\b|codemodel\b", re.IGNORECASE)
_XSCHEM_TOP_LEVEL = re.compile(r"^\*\*(?=\.subckt\s|\.ends\b)", re.IGNORECASE)


class Statement(NamedTuple):
    """One logical line, and the file and line where it starts."""

    text: str
    origin: str
    corner: str = ""
    """The process corner that its section or file is named for."""

    @property
    def keyword(self) -> str:
        return self.text.split(None, 1)[0].lower()

    def error(self, cause: object) -> NetlistError:
        return NetlistError(f"{self.origin}: {cause}")


def read_statements(
    path: Path, section: str | None = None, choice: CornerChoice | None = None
) -> list[Statement]:
    """The lower-case statements of a file, or of one of its ``.lib`` sections.

    With a `choice`, sections and files that are named for a corner give way to the chosen one's.
    """
    return list(_Includes().read(path, section, (), choice, ""))


def read_corner(library: Path, choice: CornerChoice) -> list[Statement]:
    """The statements of a library's section for the chosen corner, or all if it has none."""
    sections = _section_names(library)
    if not sections:
        return read_statements(library, None, choice)
    section = choice.own_section(library, sections)
    return list(_Includes().read(library, section, (), None, choice.corner))


def parse_statements(text: str, name: str) -> list[Statement]:
    """The lower-case statements of `text`; includes are found from the working folder."""
    statements = _join_lines(text.split("\n"), name)
    return list(_Includes().expand(statements, Path.cwd(), (), None, ""))


def _section_names(path: Path) -> list[str]:
    return [name for name in _sections(path) if name]


def _sections(path: Path) -> dict[str | None, list[Statement]]:
    """The statements of each ``.lib`` section, and under None those outside every section."""
    return _split_sections(read_text(path, MAX_BYTES), str(path))


# A PDK's files are read again for each cell and each corner.
@lru_cache(maxsize=512)
def _split_sections(text: str, name: str) -> dict[str | None, list[Statement]]:
    # xschem writes the top-level .subckt and .ends as comments.
    lines = [_XSCHEM_TOP_LEVEL.sub("", line.lstrip()) for line in text.splitlines()]
    sections: dict[str | None, list[Statement]] = {None: []}
    current = sections[None]
    for statement in _join_lines(_without_analyses(lines), name):
        if opened := _section_opened_by(statement):
            current = []
            sections.setdefault(opened, current)
        elif statement.keyword == ".endl":
            current = sections[None]
        else:
            current.append(statement)
    return sections


def _without_analyses(lines: list[str]) -> list[str]:
    """Blank each ``.control`` block that only simulates and plots, as a schematic's bench does."""
    start = None
    for number, line in enumerate(lines):
        word = line[:8].lower()
        if word == ".control":
            start = number
        elif start is not None and _CHANGES_CIRCUIT.match(line):
            break
        elif start is not None and word.startswith(".endc"):
            lines[start : number + 1], start = [""] * (number + 1 - start), None
    return lines


def _join_lines(lines: list[str], name: str) -> list[Statement]:
    joined: list[tuple[list[str], str]] = []
    continued = False
    for number, line in enumerate(lines, start=1):
        line = line.strip()
        if _RUNS_COMMANDS.match(line):
            raise NetlistError(
                f"{name}, line {number}: {line.split()[0]!r} would run commands; "
                "remove it, or the .control block around it, and keep only the circuit"
            )
        if line.startswith("*"):
            continue
        line = _without_comment(line)
        if joined and (continued or line.startswith("+")):
            joined[-1][0].append(line.removeprefix("+").removesuffix("\\\\").strip())
        elif text := line.removesuffix("\\\\").strip():
            joined.append(([text], f"{name}, line {number}"))
        continued = line.endswith("\\\\")
    return [Statement(" ".join(parts).strip(), origin) for parts, origin in joined]


def _without_comment(line: str) -> str:
    # A file's name may start with $VARIABLE, and hold // or runs of spaces.
    include = _INCLUDE.match(line)
    start = 0 if include is None else max(include.end(1) + 1, include.end(2) + 1, include.end(3))
    rest = _INLINE_COMMENT.split(line[start:], maxsplit=1)[0]
    return " ".join([line[:start], *rest.split()]).strip()


def _section_opened_by(statement: Statement) -> str | None:
    if statement.keyword != ".lib":
        return None
    words = statement.text.lower().split()
    return words[1] if len(words) == 2 and not re.search(r"""[./"']""", words[1]) else None


_Chain = tuple[tuple[Path, str | None], ...]


class _Includes:
    """Follows includes within one budget, so that files including each other cannot blow up."""

    def __init__(self) -> None:
        self._files: dict[Path, dict[str | None, list[Statement]]] = {}
        self._count = 0
        self._bytes = 0

    def read(
        self,
        path: Path,
        section: str | None,
        chain: _Chain,
        choice: CornerChoice | None,
        corner: str,
    ) -> Iterator[Statement]:
        resolved, section = path.resolve(), section and section.lower()
        if (resolved, section) in chain:
            raise NetlistError(f"{path} includes itself")
        if resolved not in self._files:
            self._files[resolved] = _sections(path)
        if (statements := self._files[resolved].get(section)) is None:
            known = ", ".join(_section_names(path)) or "none"
            raise NetlistError(f"{path} has no .lib section {section!r} (it has: {known})")
        self._count += 1
        self._bytes += sum(len(statement.text) for statement in statements)
        if self._count > MAX_INCLUDES or self._bytes > MAX_BYTES or len(chain) > MAX_INCLUDE_DEPTH:
            raise NetlistError(
                f"{path}: a netlist may include at most {MAX_INCLUDES} files, "
                f"{MAX_INCLUDE_DEPTH} deep, and {MAX_BYTES // 10**6} MB in all"
            )
        return self.expand(statements, path.parent, (*chain, (resolved, section)), choice, corner)

    def expand(
        self,
        statements: list[Statement],
        folder: Path,
        chain: _Chain,
        choice: CornerChoice | None,
        corner: str,
    ) -> Iterator[Statement]:
        for statement in statements:
            keyword = statement.keyword
            if keyword == ".lib" or keyword.startswith(".inc"):
                path, section = _included_file(statement, folder)
                if choice is None:
                    yield from self.read(path, section, chain, None, corner)
                    continue
                if section is None:
                    switch = choice.file(path)
                    path = path.with_name(switch.name)
                else:
                    switch = choice.section(path, section.lower(), _section_names(path))
                    section = switch.name
                inner = None if switch.is_final else choice
                yield from self.read(path, section, chain, inner, switch.corner or corner)
            elif keyword != ".end":
                yield Statement(statement.text.lower(), statement.origin, corner)


def _included_file(statement: Statement, folder: Path) -> tuple[Path, str | None]:
    match = _INCLUDE.fullmatch(statement.text)
    if match is None:
        raise statement.error(
            f"{statement.keyword} needs one file name, in quotes if it has spaces"
        )
    name = match[1] or match[2] or match[3]
    expanded = os.path.expandvars(os.path.expanduser(name))  # noqa: PTH111
    path = folder / expanded
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on over-long names)
        if unset := re.search(r"\$\{?(\w+)", expanded):
            raise statement.error(f"{name} needs the environment variable {unset[1]}: set it")
        raise statement.error(f"the included file {name} does not exist (looked for {path})")
    return path, match[4] if statement.keyword == ".lib" else None
