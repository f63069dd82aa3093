import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import wavfile
from sigmf import SigMFFile
from sigmf.convert.wav import wav_to_sigmf

from behavioral.errors import InputError
from wur.captures import open_capture
from wur.channel import Channel
from wur.design import design_receiver
from wur.detect import detect

VALUES = np.array([3, 100, 127, 0, 64, 90, 1, 2])


def chunks_of(capture, first=0):
    return [(index, values.tolist()) for index, values in capture.read(first)]


def stored(folder, data, captures=(), dataset="x.sigmf-data", **header):
    def core(fields):
        return {f"core:{key}": value for key, value in fields.items()}

    (folder / dataset).write_bytes(bytes(data))
    header = {"datatype": "cu8", "sample_rate": 1e3, **header}
    header |= {} if dataset == "x.sigmf-data" else {"dataset": dataset}
    metadata = {"global": core(header), "captures": list(map(core, captures))}
    (folder / "x.sigmf-meta").write_text(json.dumps(metadata))
    return open_capture(folder / "x.sigmf-meta")


@pytest.mark.parametrize(
    ("datatype", "dtype"),
    [("cu8", "u1"), ("ci16_le", "<i2"), ("ci16_be", ">i2"), ("cf64_le", "<f8")],
)
def test_as_its_own_library_writes_it(tmp_path, datatype, dtype):
    VALUES.astype(dtype).tofile(tmp_path / "x.sigmf-data")
    header = {"core:datatype": datatype, "core:sample_rate": 48e3}
    recording = SigMFFile(data_file=tmp_path / "x.sigmf-data", global_info=header)
    recording.add_capture(0)
    recording.tofile(tmp_path / "x")
    archives = [f"packed.sigmf{ending}" for ending in ("", ".gz", ".xz", ".zip")]
    for name in archives:
        recording.tofile(tmp_path / name)
    for name in ("x.sigmf-meta", "x.sigmf-data", *archives):
        capture = open_capture(tmp_path / name)
        assert (capture.sample_rate, chunks_of(capture)) == (48e3, [(0, VALUES.tolist())]), name


def test_header_and_trailing_bytes_are_left_out(tmp_path):
    data = [255] * 3 + [1, 2, 3, 4] + [255] * 5 + [5, 6] + [255] * 7
    captures = [{"sample_start": 0, "header_bytes": 3}, {"sample_start": 2, "header_bytes": 5}]
    capture = stored(tmp_path, data, captures, "x.dat", trailing_bytes=7)
    assert chunks_of(capture) == [(0, [1, 2, 3, 4]), (2, [5, 6])]
    assert chunks_of(capture, 1) == [(1, [3, 4]), (2, [5, 6])]


@pytest.mark.parametrize(
    ("first", "second", "index"),
    [
        ({"global_index": 5000}, {"global_index": 6002}, 1002),
        ({}, {"global_index": 1002}, 1002),
        ({"global_index": 5000}, {}, 2),
        ({"datetime": "2024-01-01T00:00:00.000Z"}, {"datetime": "2024-01-01T00:00:01.002Z"}, 1002),
        ({"datetime": "2024-01-01T00:00:00Z"}, {"datetime": "2024-01-01T00:00:01Z"}, 2),
    ],
)
def test_lost_samples_keep_their_time(tmp_path, first, second, index):
    captures = [{"sample_start": 0, **first}, {"sample_start": 2, **second}]
    capture = stored(tmp_path, range(1, 7), captures)
    assert chunks_of(capture) == [(0, [1, 2, 3, 4]), (index, [5, 6])]
    assert capture.samples == index + 1


@pytest.mark.parametrize(("lost", "wakes"), [(0, [0.273, 0.573]), (8000, [1.573])])
def test_a_packet_with_a_second_missing_does_not_wake(tmp_path, engine, lost, wakes):
    receiver = design_receiver(0, 1e-3)
    [(_, values)] = Channel(30).receive(receiver.pulses, 8e3, 0.7, starts=[0.2, 0.5]).read(0)
    captures = [{"sample_start": 0}, {"sample_start": 1900, "global_index": 1900 + lost}]
    capture = stored(tmp_path, values.data, captures, datatype="cf32_le", sample_rate=8e3)
    assert detect(receiver, capture, engine).wakes == pytest.approx(wakes, abs=3e-3)
    assert len(detect(receiver, capture, engine, 0.3, 0.9).wakes) == (0 if lost else 1)


def test_a_wav_dataset(tmp_path):
    wavfile.write(tmp_path / "x.wav", 48_000, VALUES.astype("<i2").reshape(-1, 2))
    wav_to_sigmf(tmp_path / "x.wav", tmp_path / "converted", create_ncd=True)
    data = (tmp_path / "x.wav").read_bytes()
    for capture in (
        open_capture(tmp_path / "converted.sigmf-meta"),
        stored(tmp_path, data, [{"header_bytes": 44}], "x.wav", datatype="ci16_le"),
        stored(tmp_path, data, [], "x.wav", datatype="ci16_le"),
    ):
        assert chunks_of(capture) == [(0, VALUES.tolist())]


@given(
    st.dictionaries(
        st.sampled_from(["datatype", "sample_rate", "num_channels", "trailing_bytes", "offset"]),
        st.sampled_from(["cu8", "cf32", 1, -1, 0, 99, 1e300, None, [], True]),
    ),
    st.lists(
        st.dictionaries(
            st.sampled_from(["sample_start", "global_index", "header_bytes", "datetime"]),
            st.sampled_from([0, 1, 2, 2**62, -1, "2024-01-01T00:00:00Z", "soon", None]),
        ),
        max_size=3,
    ),
)
def test_any_metadata_is_read_or_refused(tmp_path, header, captures):
    try:
        chunks = chunks_of(stored(tmp_path, range(8), captures, **header))
    except InputError as error:
        assert str(tmp_path) in str(error)
    else:
        assert 0 < sum(len(values) for _, values in chunks) <= 8
