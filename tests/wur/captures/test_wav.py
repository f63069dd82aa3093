import struct

import numpy as np
import pytest
from scipy.io import wavfile

from behavioral.errors import InputError
from wur.captures import open_capture

IQ = np.random.default_rng(0).integers(-100, 100, (700, 2))


def shape_of(capture, first=0):
    """The samples without their scale and offset, which the encoder ignores."""
    values = np.concatenate([values for _, values in capture.read(first)]).astype(float)
    return (values - values.mean()) / values.std()


def expected(first=0):
    return pytest.approx(((IQ[first:] - IQ[first:].mean()) / IQ[first:].std()).ravel(), abs=1e-5)


@pytest.mark.parametrize(
    "samples",
    [(IQ + 128).astype("u1"), IQ.astype("i2"), (IQ << 20).astype("i4"), (IQ / 7).astype("f4")],
    ids=lambda samples: str(samples.dtype),
)
def test_every_sample_type_of_the_recorders(tmp_path, samples):
    wavfile.write(path := tmp_path / "baseband_433920000Hz_12-00-00.WAV", 2_400_000, samples)
    capture = open_capture(path)
    assert (capture.sample_rate, capture.rate_source) == (2.4e6, "the WAV header")
    assert shape_of(capture) == expected()
    assert shape_of(capture, 300) == expected(300)
    assert open_capture(path, 1e6).sample_rate == 1e6


def with_chunks(riff_size=None, data_size=None, after=b""):
    """As SDR# and SDRangel write it: an `auxi` chunk comes before the samples."""
    data = IQ.astype("<i2").tobytes()
    body = b"WAVEfmt " + struct.pack("<IHHIIHH", 16, 1, 2, 250_000, 1_000_000, 4, 16)
    body += b"auxi" + struct.pack("<I", 164) + bytes(164)
    body += b"data" + struct.pack("<I", len(data) if data_size is None else data_size)
    body += data + after
    return b"RIFF" + struct.pack("<I", len(body) if riff_size is None else riff_size) + body


@pytest.mark.parametrize(
    "content",
    [with_chunks(), with_chunks(after=b"LIST\4\0\0\0INFO"), with_chunks(10**6, 10**6)],
    ids=["auxi", "a chunk after the samples", "cut short"],
)
def test_other_chunks_are_not_samples(tmp_path, content):
    (tmp_path / "x.wav").write_bytes(content)
    assert shape_of(open_capture(tmp_path / "x.wav")) == expected()


def test_a_recording_that_was_never_closed_is_named(tmp_path):
    (tmp_path / "x.wav").write_bytes(with_chunks(0, 0))
    with pytest.raises(InputError, match="not stopped properly"):
        open_capture(tmp_path / "x.wav")


def test_audio_is_refused(tmp_path):
    wavfile.write(tmp_path / "x.wav", 48_000, IQ[:, 0].astype("i2"))
    with pytest.raises(InputError, match="1 channel, but IQ needs two"):
        open_capture(tmp_path / "x.wav")
