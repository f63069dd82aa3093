"""Radio recordings, in the formats that SDR tools write.

Each family of formats is one module with a reader, and one line of `_READERS`.
"""

import io
import sys
from collections.abc import Callable
from pathlib import Path
from typing import cast

from behavioral.errors import InputError
from behavioral.files import PathLike
from wur.captures.capture import Capture
from wur.captures.iq import SAMPLE_TYPES, iq_file, iq_stream
from wur.captures.names import format_in_name
from wur.captures.pulse_lists import pulse_capture, pulse_file
from wur.captures.wav import wav_file

__all__ = ["FORMATS", "Capture", "open_capture", "pulse_capture"]

Reader = Callable[[Path, str | None, float | None], Capture]
"""Takes a file, and the format and the sample rate if the user gave them."""


def _sigmf_file(path: Path, file_format: str | None, sample_rate: float | None) -> Capture:
    # Its library takes a tenth of a second to import.
    from wur.captures.sigmf_file import sigmf_file

    return sigmf_file(path, file_format, sample_rate)


_READERS: dict[str, Reader] = {
    **dict.fromkeys(SAMPLE_TYPES, iq_file),
    **dict.fromkeys(("sigmf-meta", "sigmf-data"), _sigmf_file),
    **dict.fromkeys(("sigmf", "sigmf.gz", "sigmf.xz", "sigmf.zip"), _sigmf_file),
    "wav": wav_file,
    "ook": pulse_file,
    "sub": pulse_file,
}
FORMATS = tuple(_READERS)


def open_capture(
    path: PathLike, sample_rate: float | None = None, file_format: str | None = None
) -> Capture:
    """Open a recording, or standard input for ``-``.

    The format follows from the file's ending (a pipe is cu8), and the sample rate from its
    metadata or name. The arguments override both; a rate is never guessed.
    """
    file = Path(path)
    piped = str(path) == "-"
    given = file_format.lower().removeprefix(".") if file_format else None
    kind = given or ("cu8" if piped else format_in_name(file))
    if not piped and not file.exists():
        raise InputError(f"{file}: no such file")
    if kind not in FORMATS:
        raise InputError(
            f"{file}: unknown capture format {kind!r:.20}; name one with --format. "
            f"The formats are {', '.join(FORMATS)}"
        )
    if not piped:
        return _READERS[kind](file, given, sample_rate)
    if kind not in SAMPLE_TYPES or sample_rate is None:
        raise InputError("standard input takes raw IQ samples, and needs --sample-rate")
    stream = cast(io.BufferedIOBase, sys.stdin.buffer)
    return iq_stream(stream, SAMPLE_TYPES[kind], sample_rate, "standard input", given is None)
