"""SigMF recordings of one channel: metadata beside a dataset, or both in an archive.

The sigmf library names the sample type and the dataset. The samples are read here, because the
library joins segments across lost samples, and unpacks a compressed archive into memory.
"""

import io
import json
import lzma
import re
import tarfile
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from sigmf.error import SigMFError
from sigmf.sigmffile import dtype_info, get_dataset_filename_from_metadata

from behavioral.errors import InputError
from behavioral.files import MAX_TEXT_BYTES, load_json, open_input, validate
from wur.captures.capture import GIVEN, MAX_SAMPLE_RATE, Capture, Chunk
from wur.captures.iq import HEAD_BYTES, check_samples, is_wav, read_chunks
from wur.captures.names import format_in_name
from wur.captures.sigmf_metadata import Header, Metadata
from wur.captures.wav import wav_file

_COMPLEX_TYPE = re.compile(r"c(?:[iu]8(?:_[lb]e)?|(?:[iu](?:16|32)|f(?:32|64))_[lb]e)")
_SOURCE = "the SigMF metadata"
_Opener = Callable[[], AbstractContextManager[io.BufferedIOBase]]


def sigmf_file(path: Path, file_format: str | None, sample_rate: float | None) -> Capture:
    """Open a recording by any of its files. `sample_rate` overrides the metadata's."""
    if not (file_format or format_in_name(path)).startswith("sigmf-"):
        return _archive(path, sample_rate)
    meta_path = path.with_suffix(".sigmf-meta")
    metadata = load_json(meta_path, Metadata)
    header = metadata.header
    if header.dataset is None:
        _type_and_rate(header, sample_rate, meta_path)
    data_path = _dataset(meta_path, header.dataset)
    opener = partial(open_input, data_path)
    with opener() as file:
        wav = is_wav(file.read(HEAD_BYTES))
    if wav and (header.channels == 2 or not any(part.header_bytes for part in metadata.captures)):
        capture = wav_file(data_path, None, sample_rate or header.sample_rate)
        if sample_rate is None and header.sample_rate:
            return replace(capture, rate_source=_SOURCE)
        return capture
    return _capture(meta_path, metadata, sample_rate, opener, data_path.stat().st_size)


def _capture(
    path: Path, metadata: Metadata, given_rate: float | None, opener: _Opener, length: int
) -> Capture:
    name = str(path)
    dtype, rate = _type_and_rate(metadata.header, given_rate, path)
    size = 2 * dtype.itemsize
    runs = metadata.runs(length, size, rate, name)
    with opener() as file:
        file.seek(runs[0].byte)
        check_samples(file.read(min(HEAD_BYTES, runs[0].samples * size)), size, name)

    def read(first: int) -> Iterator[Chunk]:
        with opener() as file:
            for byte, index, samples in runs:
                if (skipped := max(0, first - index)) < samples:
                    file.seek(byte + skipped * size)
                    yield from read_chunks(file, dtype, name, index + skipped, samples - skipped)

    source = _SOURCE if given_rate is None else GIVEN
    return Capture(name, rate, runs[-1].first + runs[-1].samples, read, rate_source=source)


def _type_and_rate(header: Header, given_rate: float | None, path: Path) -> tuple[np.dtype, float]:
    datatype, channels = header.datatype, header.channels
    # The library's converter describes a stereo WAV, which holds I and Q, as two real channels.
    if channels == 2 and datatype[:1] == "r" and (header.dataset or "").lower().endswith(".wav"):
        datatype, channels = f"c{datatype[1:]}", 1
    if channels != 1:
        raise InputError(f"{path}: core:num_channels is {channels}, but a receiver has one")
    if not _COMPLEX_TYPE.fullmatch(datatype):
        raise InputError(
            f"{path}: core:datatype is {datatype!r:.30}; "
            "a complex type such as cu8, ci16_le or cf32_le is needed"
        )
    rate = given_rate or header.sample_rate
    if rate is None or not 0 < rate <= MAX_SAMPLE_RATE:
        raise InputError(
            f"{path}: what is its sample rate? core:sample_rate gives none. Give --sample-rate"
        )
    return dtype_info(datatype)["component_dtype"], rate


def _dataset(meta_path: Path, named: str | None) -> Path:
    """The specification keeps a named dataset in the metadata's own folder."""
    header = {"core:dataset": Path(named).name} if named else {}
    try:
        with warnings.catch_warnings(action="ignore"):
            found = get_dataset_filename_from_metadata(meta_path, {"global": header})
    except (SigMFError, OSError):
        found = None
    if found is None:
        missing = header.get("core:dataset", meta_path.with_suffix(".sigmf-data").name)
        raise InputError(f"{meta_path}: its dataset {missing!r:.80} is not beside it")
    return Path(found)


def _archive(path: Path, sample_rate: float | None) -> Capture:
    with _members(path) as (sizes, open_member):
        recordings = [
            name
            for name in map(PurePosixPath, sizes)
            # macOS adds a hidden twin of each file that it packs.
            if name.suffix == ".sigmf-meta" and not name.name.startswith("._")
        ]
        if len(recordings) != 1:
            raise InputError(
                f"{path}: holds {len(recordings)} SigMF recordings; unpack it and name one"
            )
        stored = {PurePosixPath(name): name for name in sizes}
        try:
            plain = json.loads(open_member(stored[recordings[0]]).read(MAX_TEXT_BYTES))
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}: its metadata is not valid JSON: {error}") from None
    metadata = validate(plain, Metadata, str(path))
    named = recordings[0].parent / PurePosixPath(metadata.header.dataset or "").name
    member = stored.get(named) or stored.get(recordings[0].with_suffix(".sigmf-data"))
    if member is None:
        raise InputError(f"{path}: holds metadata, but no dataset")

    @contextmanager
    def opener() -> Iterator[io.BufferedIOBase]:
        with _members(path) as (_, open_member):
            yield open_member(member)

    return _capture(path, metadata, sample_rate, opener, sizes[member])


@contextmanager
def _members(path: Path) -> Iterator[tuple[Mapping[str, int], Callable[[str], Any]]]:
    """The size of each file in an archive, and a function that opens one as a stream."""
    try:
        if path.suffix.lower() == ".zip":
            with open_input(path) as file, zipfile.ZipFile(file) as packed:
                yield {entry.filename: entry.file_size for entry in packed.infolist()}, packed.open
        else:
            with open_input(path) as file, tarfile.open(fileobj=file) as tar:
                yield {entry.name: entry.size for entry in tar if entry.isfile()}, tar.extractfile
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError):
        raise InputError(f"{path}: not a SigMF archive, or a damaged one") from None
