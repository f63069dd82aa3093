"""CSV tables, read as people and spreadsheets save them."""

import contextlib
import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from behavioral.errors import InputError
from behavioral.files import PathLike, read_text

_MAX_LINES_ABOVE_HEADER = 100
_NUMBER = re.compile(r"[-+]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?")
# A spreadsheet's #N/A or #DIV/0! is a lost value, not a comment.
_COMMENT = re.compile(r"#(?![A-ZÀ-Ý/0_¡¿]+[!?]?$)")
_BARE = "[A-Za-z0-9_.+-]++"
_DIGITS = re.compile(r"[0-9eE.+-]*")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")


@dataclass(frozen=True)
class Table:
    """Cells by column. Column names are in lower case, with `_` for spaces and punctuation."""

    path: Path
    columns: dict[str, list[str]]
    line_numbers: Sequence[int]

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.path}, line {self.line_numbers[row]}: {cause}")

    def numbers(self, name: str) -> NDArray[np.float64]:
        """Column `name` as finite numbers. A decimal comma is read when it can be nothing else."""
        cells = self.columns[name]
        with contextlib.suppress(ValueError):
            values = np.fromiter(map(float, cells), float, len(cells))
            if _DIGITS.fullmatch("".join(cells)) and np.isfinite(values).all():
                return values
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
        values = np.array(
            [float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else np.nan for cell in cells]
        )
        for row in np.flatnonzero(~np.isfinite(values)).tolist():
            raise self.error(row, f"{name} must be a number, but is {cells[row][:40]!r}")
        return values


def read_table(path: PathLike, key_column: str, expected: str | None = None) -> Table:
    """The table whose header has a column matching the pattern `key_column`.

    Lines above the header, empty rows and `#` comments are passed over. `expected` describes
    the header in the error when there is none. An empty file gives a table with no columns.
    """
    path = Path(path)
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n").rstrip("\n")
    if not text or text.isspace():
        return Table(path, {}, [])
    top = text.split("\n", _MAX_LINES_ABOVE_HEADER)[:_MAX_LINES_ABOVE_HEADER]
    try:
        # Spaces separate only as a last resort, because a title may mention the column.
        for separators in (",;\t|", " "):
            for number, line in enumerate(top, 1):
                if header := _parse_header(line, key_column, separators):
                    text = text[sum(map(len, top[:number])) + number :]
                    return _read_rows(path, text, number, *header)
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


def _read_rows(path: Path, text: str, header_line: int, names: list[str], separator: str) -> Table:
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"{path}, line {header_line}: two columns are named {twice[0]}")
    width = len(names)
    numbers: Sequence[int]
    if _is_plain(text, separator, width):
        cells = text.replace(separator, "\n").split("\n")
        numbers = range(header_line + 1, header_line + 1 + len(cells) // width)
    else:
        numbers, cells = [], []
        lines = io.StringIO(text + "\n")
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        for row in reader:
            row = [cell.strip() for cell in row]
            if not "".join(row).strip(",") or _COMMENT.match(row[0]):
                continue
            numbers.append(header_line + reader.line_num)
            if any(row[width:]):
                raise InputError(
                    f"{path}, line {numbers[-1]}: {len(row)} values, "
                    f"but the header names {width} columns"
                )
            cells += row[:width] + [""] * (width - len(row))
    return Table(path, {name: cells[at::width] for at, name in enumerate(names) if name}, numbers)


def _is_plain(text: str, separator: str, width: int) -> bool:
    """Whether rows are full and bare, as programs write them: those split five times faster."""
    row = f"{_BARE}(?:{re.escape(separator)}{_BARE}){{{width - 1}}}"
    return bool(re.fullmatch(f"{row}(?:\n{row})*+", text))
