"""Radio recordings, in the formats that SDR tools write."""

import io
import sys
from pathlib import Path
from typing import cast

from behavioral.errors import InputError
from behavioral.files import PathLike, read_text
from wur.captures.capture import Capture
from wur.captures.iq import SAMPLE_TYPES, check_head, iq_file, iq_stream, rate_in_name
from wur.captures.pulse_lists import parse_ook, parse_sub, pulse_capture
from wur.captures.sigmf_file import sigmf_file

__all__ = ["FORMATS", "Capture", "open_capture", "pulse_capture"]

_PULSE_PARSERS = {"ook": parse_ook, "sub": parse_sub}
FORMATS = (*SAMPLE_TYPES, "sigmf-meta", "sigmf-data", *_PULSE_PARSERS)


def open_capture(
    path: PathLike, sample_rate: float | None = None, file_format: str | None = None
) -> Capture:
    """Open a recording, or standard input for ``-``.

    The format follows from the file's ending (a pipe is cu8), and the sample rate from its
    metadata or name. The arguments override both; a rate is never guessed.
    """
    file = Path(path)
    piped = str(path) == "-"
    kind = (file_format or ("cu8" if piped else file.suffix)).lower().removeprefix(".")
    if not piped and not file.exists():
        raise InputError(f"{file}: no such file")
    if kind not in FORMATS:
        advice = "unpack it with tar" if kind == "sigmf" else "name one with --format"
        raise InputError(
            f"{file}: unknown capture format {kind!r:.20}; {advice}. "
            f"The formats are {', '.join(FORMATS)}"
        )
    if piped:
        if kind not in SAMPLE_TYPES or sample_rate is None:
            raise InputError("standard input takes raw IQ samples, and needs --sample-rate")
        stream = cast(io.BufferedIOBase, sys.stdin.buffer)
        return iq_stream(stream, SAMPLE_TYPES[kind], sample_rate, "standard input")
    if kind in _PULSE_PARSERS:
        text = read_text(file)
        check_head(text.strip()[:100].encode(), str(file))
        return pulse_capture(_PULSE_PARSERS[kind](text, str(file)), str(file))
    if kind not in SAMPLE_TYPES:
        return sigmf_file(file, sample_rate)
    rate = rate_in_name(file.stem) if sample_rate is None else sample_rate
    # Opening comes first, because an empty file is the more useful thing to hear of.
    capture = iq_file(file, SAMPLE_TYPES[kind], 1.0 if rate is None else rate)
    if rate is None:
        raise InputError(
            f"{file}: the sample rate is unknown; give --sample-rate, "
            f"or put it in the name as in {file.stem}_250k{file.suffix}"
        )
    return capture
