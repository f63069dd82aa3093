"""CSV tables, read as people and spreadsheets save them."""

import csv
import io
import itertools
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from behavioral.errors import InputError
from behavioral.files import PathLike, read_text

_MAX_LINES_ABOVE_HEADER = 100
_NUMBER = re.compile(r"[-+]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?")
# A spreadsheet's #N/A or #DIV/0! is a lost value, not a comment.
_COMMENT = re.compile(r"#(?![A-ZÀ-Ý/0_¡¿]+[!?]?$)")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")


@dataclass(frozen=True)
class Table:
    """Cells by column. Column names are in lower case, with `_` for spaces and punctuation."""

    path: Path
    columns: dict[str, list[str]]
    line_numbers: list[int]

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.path}, line {self.line_numbers[row]}: {cause}")

    def numbers(self, name: str) -> list[float]:
        """Column `name` as finite numbers. A decimal comma is read when it can be nothing else."""
        cells = self.columns[name]
        with_comma = [row for row, cell in enumerate(cells) if "," in cell]
        if with_comma and (
            any("." in cell for cell in cells)
            or all(_MAYBE_THOUSANDS.fullmatch(cells[row]) for row in with_comma)
        ):
            cell = cells[with_comma[0]]
            raise self.error(
                with_comma[0],
                f"the comma in {name} {cell[:40]!r} is ambiguous: use a decimal point only",
            )
        values = [
            float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else math.nan for cell in cells
        ]
        for row, value in enumerate(values):
            if not math.isfinite(value):
                raise self.error(row, f"{name} must be a number, but is {cells[row][:40]!r}")
        return values


def read_table(path: PathLike, key_column: str, expected: str | None = None) -> Table:
    """The table whose header has a column matching the pattern `key_column`.

    Lines above the header, empty rows and `#` comments are passed over. `expected` describes
    the header in the error when there is none. An empty file gives a table with no columns.
    """
    path = Path(path)
    text = read_text(path)
    if not text.strip():
        return Table(path, {}, [])
    lines = io.StringIO(text, newline=None)
    top = list(itertools.islice(lines, _MAX_LINES_ABOVE_HEADER))
    try:
        # Spaces separate only as a last resort, because a title may mention the column.
        for separators in (",;\t|", " "):
            for number, line in enumerate(top, 1):
                if header := _parse_header(line, key_column, separators):
                    return _read_rows(path, itertools.chain(top[number:], lines), number, *header)
    except csv.Error as error:
        raise InputError(f"{path}: not a CSV table ({error})") from None
    raise InputError(f"{path}: no header row with {expected or f'a {key_column} column'}")


def _parse_header(line: str, key_column: str, separators: str) -> tuple[list[str], str] | None:
    for separator in separators:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        names = [re.sub(r"[\s()\[\]#-]+", "_", cell.lower()).strip("_") for cell in cells]
        if any(re.fullmatch(key_column, name) for name in names):
            # With one column there is no separator, and a comma in a row is part of its value.
            return names, separator if len(names) > 1 else ";"
    return None


def _read_rows(
    path: Path, lines: Iterable[str], header_line: int, names: list[str], separator: str
) -> Table:
    table = Table(path, {name: [] for name in names if name}, [])
    if len(table.columns) < sum(map(bool, names)):
        twice = next(name for name in names if name and names.count(name) > 1)
        raise InputError(f"{path}, line {header_line}: two columns are named {twice}")
    kept = [(index, table.columns[name]) for index, name in enumerate(names) if name]
    width = len(names)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        if not "".join(cells).strip(",") or _COMMENT.match(cells[0]):
            continue
        table.line_numbers.append(header_line + reader.line_num)
        if any(cells[width:]):
            raise table.error(-1, f"{len(cells)} values, but the header names {width} columns")
        cells += [""] * (width - len(cells))
        for index, column in kept:
            column.append(cells[index])
    return table
