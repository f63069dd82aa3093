"""Netlist text as statements: comments dropped, continuations joined, includes followed."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from behavioral.files import read_text
from circuits.errors import NetlistError

MAX_BYTES = 128_000_000
MAX_INCLUDES = 10_000
MAX_INCLUDE_DEPTH = 32

_INLINE_COMMENT = re.compile(r";|(?:^|\s)(?:\$|//)")
_RUNS_COMMANDS = re.compile(r"\.control|\.exec|\*#|\*ng_script|shell\s", re.IGNORECASE)
_FILE_AND_SECTION = re.compile(r"""\S+\s+(?:"([^"]+)"|'([^']+)'|(\S+))(?:\s+(\S+))?""")
_XSCHEM_TOP_LEVEL = re.compile(r"^\*\*(?=\.subckt\s|\.ends\b)", re.IGNORECASE)


class Statement(NamedTuple):
    """One logical line, and the file and line where it starts."""

    text: str
    origin: str

    @property
    def keyword(self) -> str:
        return self.text.split(None, 1)[0].lower()

    def error(self, cause: object) -> NetlistError:
        return NetlistError(f"{self.origin}: {cause}")


def read_statements(
    path: Path, section: str | None = None, renamed: Mapping[str, str] | None = None
) -> list[Statement]:
    """The lower-case statements of a file, or of one of its ``.lib`` sections.

    Where the file itself calls for a section in `renamed`, the other section is read instead.
    """
    return list(_Includes(renamed or {}).read(path, section, ()))


def section_names(path: Path) -> list[str]:
    """The ``.lib`` sections that a file defines."""
    return list(filter(None, map(_section_opened_by, _file_statements(path))))


def parse_statements(text: str, name: str) -> list[Statement]:
    """The lower-case statements of `text`; includes are found from the working folder."""
    return list(_Includes({}).expand(_join_lines(text.split("\n"), name), Path.cwd(), ()))


def _file_statements(path: Path) -> list[Statement]:
    # xschem writes the top-level .subckt and .ends as comments.
    lines = [
        _XSCHEM_TOP_LEVEL.sub("", line.lstrip()) for line in read_text(path, MAX_BYTES).splitlines()
    ]
    return _join_lines(lines, str(path))


def _join_lines(lines: list[str], name: str) -> list[Statement]:
    joined: list[tuple[list[str], str]] = []
    for number, line in enumerate(lines, start=1):
        line = line.strip()
        if _RUNS_COMMANDS.match(line):
            raise NetlistError(
                f"{name}, line {number}: {line.split()[0]!r} would run commands; "
                "remove it, or the .control block around it, and keep only the circuit"
            )
        if line.startswith("*"):
            continue
        line = " ".join(_INLINE_COMMENT.split(line, maxsplit=1)[0].split())
        if line.startswith("+") and joined:
            joined[-1][0].append(line[1:].strip())
        elif line:
            joined.append(([line], f"{name}, line {number}"))
    return [Statement(" ".join(parts), origin) for parts, origin in joined]


def _section_opened_by(statement: Statement) -> str | None:
    if statement.keyword != ".lib":
        return None
    words = statement.text.lower().split()
    return words[1] if len(words) == 2 and not re.search(r"""[./"']""", words[1]) else None


def _select(statements: list[Statement], section: str | None, path: Path) -> list[Statement]:
    """The statements inside `section`, or with None those outside every section."""
    sections: dict[str | None, list[Statement]] = {None: []}
    current = None
    for statement in statements:
        if opened := _section_opened_by(statement):
            current = opened
            sections.setdefault(current, [])
        elif statement.keyword == ".endl":
            current = None
        else:
            sections[current].append(statement)
    wanted = section and section.lower()
    if wanted not in sections:
        known = ", ".join(name for name in sections if name) or "none"
        raise NetlistError(f"{path} has no .lib section {section!r} (it has: {known})")
    return sections[wanted]


_Chain = tuple[tuple[Path, str | None], ...]


class _Includes:
    """Follows includes within one budget, so that files including each other cannot blow up."""

    def __init__(self, renamed: Mapping[str, str]) -> None:
        self._renamed = renamed
        self._files: dict[Path, list[Statement]] = {}
        self._count = 0
        self._bytes = 0

    def read(self, path: Path, section: str | None, chain: _Chain) -> Iterator[Statement]:
        resolved = path.resolve()
        if (resolved, section) in chain:
            raise NetlistError(f"{path} includes itself")
        if resolved not in self._files:
            self._files[resolved] = _file_statements(path)
        statements = _select(self._files[resolved], section, path)
        self._count += 1
        self._bytes += sum(len(statement.text) for statement in statements)
        if self._count > MAX_INCLUDES or self._bytes > MAX_BYTES or len(chain) > MAX_INCLUDE_DEPTH:
            raise NetlistError(
                f"{path}: a netlist may include at most {MAX_INCLUDES} files, "
                f"{MAX_INCLUDE_DEPTH} deep, and {MAX_BYTES // 10**6} MB in all"
            )
        return self.expand(statements, path.parent, (*chain, (resolved, section)))

    def expand(
        self, statements: list[Statement], folder: Path, chain: _Chain
    ) -> Iterator[Statement]:
        for statement in statements:
            keyword = statement.keyword
            if keyword in (".include", ".inc", ".lib"):
                path, section = _included_file(statement, folder)
                if section and len(chain) == 1:
                    section = self._renamed.get(section.lower(), section)
                yield from self.read(path, section, chain)
            elif keyword != ".end":
                yield Statement(statement.text.lower(), statement.origin)


def _included_file(statement: Statement, folder: Path) -> tuple[Path, str | None]:
    match = _FILE_AND_SECTION.fullmatch(statement.text)
    if match is None:
        raise statement.error(
            f"{statement.keyword} needs one file name, in quotes if it has spaces"
        )
    name = match[1] or match[2] or match[3]
    path = folder / os.path.expandvars(os.path.expanduser(name))  # noqa: PTH111
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on over-long names)
        raise statement.error(f"the included file {name} does not exist (looked for {path})")
    return path, match[4] if statement.keyword == ".lib" else None
