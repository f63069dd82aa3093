"""SigMF recordings: a metadata file beside a data file."""

import re
from pathlib import Path
from typing import Any

from behavioral.errors import InputError
from behavioral.files import load_json
from wur.captures.capture import Capture
from wur.captures.iq import iq_file

_DATATYPE = re.compile(r"c(?:([iu])(8)(?:_[lb]e)?|([iu](?=16|32)|f(?=32|64))(\d\d)_([lb])e)")


def sigmf_file(path: Path, sample_rate: float | None) -> Capture:
    """Open a recording by either of its two files. `sample_rate` overrides the metadata's."""
    meta_path, data_path = path.with_suffix(".sigmf-meta"), path.with_suffix(".sigmf-data")
    metadata = load_json(meta_path, dict)
    header = metadata.get("global")
    if not isinstance(header, dict):
        raise InputError(f"{meta_path}: not SigMF metadata: it has no 'global' object")
    if header.get("core:num_channels", 1) != 1:
        raise InputError(f"{meta_path}: core:num_channels must be 1")
    rate = sample_rate or header.get("core:sample_rate")
    if not isinstance(rate, int | float):
        raise InputError(f"{meta_path}: core:sample_rate holds no number; give --sample-rate")
    if isinstance(dataset := header.get("core:dataset"), str):
        data_path = path.parent / Path(dataset).name
    sample_type = _sample_type(header.get("core:datatype"), meta_path)
    return iq_file(data_path, sample_type, rate, _header_bytes(metadata, meta_path))


def _sample_type(datatype: object, path: Path) -> str:
    match = _DATATYPE.fullmatch(str(datatype))
    if not match:
        raise InputError(
            f"{path}: core:datatype is {datatype!r:.30}; "
            "a complex type such as cu8, ci16_le or cf32_le is needed"
        )
    kind, bits = match[1] or match[3], match[2] or match[4]
    return f"{'>' if match[5] == 'b' else '<'}{kind}{int(bits) // 8}"


def _header_bytes(metadata: dict[str, Any], path: Path) -> int:
    segments = metadata.get("captures")
    sizes = [
        segment.get("core:header_bytes", 0)
        for segment in (segments if isinstance(segments, list) else ())
        if isinstance(segment, dict)
    ] or [0]
    if any(sizes[1:]) or not isinstance(sizes[0], int) or not 0 <= sizes[0] < 2**40:
        raise InputError(f"{path}: only the first capture may have core:header_bytes, a count")
    return sizes[0]
