"""Reading and writing files: bounded, atomic, with short errors, and without losing any."""

from behavioral.files.access import (
    MAX_TEXT_BYTES,
    STRICT,
    atomic_path,
    load_json,
    open_input,
    read_bytes,
    read_text,
    save_json,
    to_plain,
    validate,
    validate_versioned,
    write_atomic,
)
from behavioral.files.guard import PathLike

__all__ = [
    "MAX_TEXT_BYTES",
    "STRICT",
    "PathLike",
    "atomic_path",
    "load_json",
    "open_input",
    "read_bytes",
    "read_text",
    "save_json",
    "to_plain",
    "validate",
    "validate_versioned",
    "write_atomic",
]
