"""WAV files with I on the left and Q on the right, as SDR#, SDR++ and SDRangel record them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from behavioral.errors import InputError
from behavioral.files import open_input
from wur.captures.capture import CHUNK_SAMPLES, GIVEN, Capture, Chunk, check_finite
from wur.captures.iq import HEAD_BYTES, check_head

_SHORT_SUBTYPES = ("PCM_U8", "PCM_S8", "PCM_16")


def wav_file(path: Path, _file_format: str | None, sample_rate: float | None) -> Capture:
    """Two channels of integers or floats. `sample_rate` overrides the header's."""
    with open_input(path) as file:
        check_head(file.read(HEAD_BYTES), str(path))
    with _opened(path) as sound:
        channels, samples, rate = sound.channels, sound.frames, sound.samplerate
        sample_type = "int16" if sound.subtype in _SHORT_SUBTYPES else "float32"
    if channels != 2:
        raise InputError(
            f"{path}: has {channels} channel{'s' * (channels != 1)}, but IQ needs two; "
            "record the baseband, not the audio"
        )
    if not samples:
        raise InputError(
            f"{path}: its header counts no samples, as when a recording is not stopped properly"
        )

    def read(first: int) -> Iterator[Chunk]:
        with _opened(path) as sound:
            sound.seek(min(first, samples))
            while len(values := sound.read(CHUNK_SAMPLES, sample_type).ravel()):
                check_finite(values, str(path), first)
                yield first, values
                first += len(values) // 2

    if sample_rate is None:
        return Capture(str(path), float(rate), samples, read, rate_source="the WAV header")
    return Capture(str(path), sample_rate, samples, read, rate_source=GIVEN)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import soundfile

    try:
        with soundfile.SoundFile(path) as sound:
            yield sound
    except soundfile.LibsndfileError as error:
        raise InputError(f"{path}: not a readable WAV file: {error.error_string}") from None
