"""Reading and writing files: bounded, atomic, and with short errors."""

import io
import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from behavioral.errors import InputError
from behavioral.files.guard import PathLike, check_write, note_input

T = TypeVar("T")

MAX_TEXT_BYTES = 64_000_000
STRICT = {"extra": "forbid", "allow_inf_nan": False}
"""The ``__pydantic_config__`` of whatever is read from a file."""
_PROBLEMS_SHOWN = 3


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` only on success.

    A link is followed, and a device or a pipe is written to as it is: renaming would destroy them.
    """
    target = Path(path)
    check_write(target)
    try:
        if target.exists() and not (target.is_file() or target.is_dir()):
            yield target
            return
        real = Path(os.path.realpath(target))
        scratch = real.parent / f".{uuid.uuid4().hex}{target.suffix}"
        real.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(real)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{target}: cannot write: {error.strerror or error}") from error


def write_atomic(path: PathLike, content: str | bytes) -> None:
    """Write the whole file or leave the old one untouched."""
    with atomic_path(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def open_input(path: PathLike) -> io.BufferedReader:
    """Open a file to read. Every reader comes here, so that no command overwrites its input."""
    note_input(path)
    try:
        return Path(path).open("rb")
    except OSError as error:
        raise InputError(f"{path}: cannot read: {error.strerror or error}") from error


def read_bytes(path: PathLike, max_bytes: int = MAX_TEXT_BYTES) -> bytes:
    """Read a file of at most `max_bytes`."""
    with open_input(path) as file:
        content = file.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise InputError(f"{path}: larger than the limit of {max_bytes / 1e6:g} MB")
    return content


def read_text(path: PathLike, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """Read UTF-8 text, with or without a byte-order mark."""
    try:
        return read_bytes(path, max_bytes).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text (byte {error.start}); save it as UTF-8") from None


def load_json(path: PathLike, kind: type[T], max_bytes: int = MAX_TEXT_BYTES) -> T:
    """Read a JSON file into a pydantic model or a dataclass."""
    text = read_text(path, max_bytes)
    if not text.strip():
        raise InputError(f"{path}: the file is empty")
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None
    return validate(data, kind, source=str(path))


def validate(data: object, kind: type[T], source: str) -> T:
    """Turn parsed data into `kind`; an error names the source, the field and the value."""
    from pydantic import ValidationError

    try:
        result: T = _adapter(kind).validate_python(data)  # type: ignore[arg-type]
    except ValidationError as error:
        problems = [_describe(problem) for problem in error.errors()[:_PROBLEMS_SHOWN]]
        if error.error_count() > _PROBLEMS_SHOWN:
            problems.append(f"and {error.error_count() - _PROBLEMS_SHOWN} more")
        raise InputError(f"{source}: {'; '.join(problems)}") from None
    return result


def validate_versioned(
    data: Mapping[str, Any], kind: type[T], source: str, version: int, needs: str
) -> T:
    """`validate`, for a file of our own that has this format version and the field `needs`."""
    fields = dict(data)
    found = fields.pop("format_version", None)
    if found is None or needs not in fields:
        name = kind.__name__.lower()
        raise InputError(f"{source}: not a {name} (it needs format_version and {needs})")
    if found != version:
        quoted = ", without quotes" * isinstance(found, str)
        raise InputError(
            f"{source}: format_version is {found!r:.20}; this release reads {version}{quoted}"
        )
    return validate(fields, kind, source)


def to_plain(value: object, *, exclude_defaults: bool = False) -> Any:
    """A pydantic model or a dataclass as JSON-ready dicts and lists."""
    adapter = _adapter(type(value))  # type: ignore[arg-type]
    return adapter.dump_python(value, mode="json", exclude_defaults=exclude_defaults)


def save_json(path: PathLike, value: object) -> None:
    """Write a pydantic model, a dataclass or plain data, atomically."""
    write_atomic(path, json.dumps(to_plain(value), indent=1) + "\n")


@cache
def _adapter(kind: type) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def _describe(problem: Any) -> str:
    field = ".".join(str(part) for part in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        message = "unknown field"
    elif problem["type"] not in ("missing", "value_error"):
        message += f", got {problem['input']!r:.60}"
    return f"{field}: {message}" if field else str(message)
