import io
from contextlib import nullcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from behavioral.errors import InputError
from wur.captures import open_capture, pulse_capture
from wur.captures.iq import iq_stream
from wur.captures.names import rate_in_name
from wur.captures.pulse_lists import parse_ook, parse_sub
from wur.channel import Channel
from wur.encoder import Encoder
from wur.transmitter import transmit

VALUES = np.array([3, 100, 127, 0, 64, 90, 1, 2])


def values_of(capture):
    return np.concatenate([values for _, values in capture.read(0)]).tolist()


@pytest.mark.parametrize(
    ("ending", "dtype"),
    [
        ("cu8", "u1"),
        ("CU8", "u1"),
        ("cs8", "i1"),
        ("cs16", "<i2"),
        ("cf32", "<f4"),
        ("complex", "<f4"),
        ("complex16s", "i1"),
        ("complex16u", "u1"),
        ("complex32s", "<i2"),
        ("complex32u", "<u2"),
    ],
)
def test_raw_formats_with_a_cut_last_sample(tmp_path, ending, dtype):
    values = (VALUES if "u" in dtype else -VALUES).astype(dtype)
    path = tmp_path / f"g001_433.92M_250k.{ending}"
    path.write_bytes(values.tobytes() + b"\x01")
    capture = open_capture(path)
    assert (capture.sample_rate, capture.samples) == (250e3, 4)
    assert values_of(capture) == values.tolist()


@pytest.mark.parametrize(
    ("name", "rate"),
    [
        ("g001_433.92M_250k", 250e3),
        ("g001_868M_1024k", 1024e3),
        ("door_1_250k", 250e3),
        ("rec_433920k_250k", 250e3),
        ("HackRF-20200101-433_92MHz-2MSps-2MHz", 2e6),
        ("RTL-SDR-20240101_120000-433_92MHz-2_4MSps-2MHz", 2.4e6),
        ("RTL-SDR-20240101_120000-433_920MHz-2_400MSps-2_400MHz", 2.4e6),
        ("RTL-SDR-20240101_120000-315MHz-250KSps", 250e3),
        ("2_048MSps", 2.048e6),
        ("gqrx_20240101_120000_433920000_250000_fc", 250e3),
        ("door_2.4Msps", 2.4e6),
        ("rec_433920000_2Msps", 2e6),
        ("g001_433.92_2Msps", 2e6),
        ("door_1_2Msps", None),
        ("door_2,4Msps", None),
        ("door_2_400_000sps", None),
        ("door_1_024k", None),
        ("rec_433920k", None),
        ("remote_433.92M", None),
        ("remote_433920kHz", None),
        ("a_250k_1000k", None),
        ("desk4k", None),
    ],
)
def test_the_rate_in_a_name(name, rate):
    assert rate_in_name(name) == rate


@pytest.mark.parametrize(
    ("name", "dtype", "rate"),
    [
        ("gqrx_20240101_120000_433920000_250000_fc.raw", "<f4", 250e3),
        ("g001_433.92M_250k.data", "u1", 250e3),
        ("RTL-SDR-20240101_120000-433_92MHz-2_4MSps-2MHz.complex16s", "i1", 2.4e6),
    ],
)
def test_files_under_the_names_that_their_tools_give(tmp_path, name, dtype, rate):
    VALUES.astype(dtype).tofile(tmp_path / name)
    capture = open_capture(tmp_path / name)
    assert (capture.sample_rate, capture.rate_source) == (rate, "the file's name")
    assert values_of(capture) == VALUES.tolist()


@pytest.mark.parametrize("snr_db", [np.inf, 40, 25])
@pytest.mark.parametrize(("real", "named"), [("cs8", "cu8"), ("cu8", "cs8")])
def test_bytes_of_the_other_sign_are_named(tmp_path, real, named, snr_db):
    right, wrong = tmp_path / f"x_250k.{real}", tmp_path / f"x_250k.{named}"
    transmit([[0, 1e-3], [9e-3, 10e-3]], right, channel=Channel(snr_db, carrier_offset=9e3))
    wrong.write_bytes(right.read_bytes())
    with pytest.raises(InputError, match=f"like {real}.*--format {real}"):
        open_capture(wrong)
    assert values_of(open_capture(wrong, file_format=real)) == values_of(open_capture(right))
    assert open_capture(wrong, file_format=named).samples == open_capture(right).samples


@pytest.mark.parametrize(
    ("preset", "keyed"),
    [
        ("Preset: FuriHalSubGhzPresetOok270Async", True),
        ("Preset: FuriHalSubGhzPresetGFSK9_99KbAsync", False),
        ("Preset: FuriHalSubGhzPresetMSK99_97KbAsync", False),
        ("Preset: FuriHalSubGhzPresetCustom\nCustom_preset_data: 02 0D 12 30 00 00 12 C0", True),
        ("Preset: FuriHalSubGhzPresetCustom\nCustom_preset_data: 02 12 12 04 00 00 C0 00", False),
    ],
)
def test_a_flipper_preset_says_whether_it_is_fsk(preset, keyed):
    with nullcontext() if keyed else pytest.raises(InputError, match="FSK"):
        assert len(parse_sub(f"{preset}\nProtocol: RAW\nRAW_Data: 500 -500", "x")) == 2


def test_the_stored_fsk_recording_is_refused_as_fsk(data_folder):
    with pytest.raises(InputError, match="this is FSK"):
        open_capture(data_folder / "recordings" / "fsk_preset.sub")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("x_250k.cu8", b"", "empty"),
        ("x.cu8", b"", "empty"),
        ("x.sub", b"\n", "empty"),
        ("x_250k.cu8", b"\n<!DOCTYPE html><html>", "web page"),
        ("x.ook", b"<html>", "web page"),
        ("x_250k.cu8", b"404: Not Found", "text"),
        ("x_250k.cs16", b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        ("x_250k.cf32", np.float32([0, 1, 2, np.nan]).tobytes(), "sample 1 is NaN"),
        ("x_250k.cf32", b"\x00\x01", "shorter than one sample"),
        ("x.cu8", bytes(range(120, 140)), "--sample-rate"),
        ("rec_433920k.cu8", bytes(range(120, 140)), "what is its sample rate"),
        ("x_1_2Msps.cu8", bytes(range(120, 140)), "1.2 MS/s or 2 MS/s"),
        ("gfile001.data", bytes(range(120, 140)), "what is its sample rate.*250k"),
        ("x_250k.raw", bytes(range(120, 140)), "unknown capture format"),
        ("x.wav", b"RIFF", "not a readable WAV"),
        ("x_250k.cs16", b"RIFF....WAVEfmt ", "--format wav"),
        ("x.ook", b";pulse data\n;fsk 1 pulses\n50 50\n;end\n", "FSK"),
        ("x.sigmf", b"\x01" * 900, "not a SigMF archive"),
        ("x.sub", b"Filetype: Flipper SubGhz Key File\nProtocol: Princeton\n", "Princeton.*RAW"),
        ("x.sub", b"Protocol: RAW\nRAW_Data: 10 -2x0\n", "line 2"),
        ("x.sub", b"Protocol: RAW\n", "no pulses"),
        ("x.ook", b";pulse data\n500 400 300\n", "line 2"),
        ("x.sigmf-meta", b'{"global": {"core:datatype": "cu8"}}', "--sample-rate"),
        ("x.sigmf-meta", b'{"global": {"core:datatype": "ri8", "core:sample_rate": 1}}', "complex"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        values_of(open_capture(tmp_path / name))


def test_a_pipe_may_cut_samples_anywhere():
    values = np.arange(-500, 500, dtype="<i2")

    class Dribble(io.BytesIO):
        def read1(self, size):
            return super().read1(7)

    assert values_of(iq_stream(Dribble(values.tobytes()), "<i2", 1e3, "pipe")) == values.tolist()


@given(st.lists(st.integers(-(10**6), 10**6), min_size=1), st.sampled_from(["\n", "\r\n"]))
def test_flipper_durations_survive(durations, line_end):
    rows = [" ".join(map(str, durations[i : i + 5])) for i in range(0, len(durations), 5)]
    text = line_end.join(["Protocol: RAW", *(f"RAW_Data: {row}" for row in rows)])
    assert parse_sub(text, "x") * 1e6 == pytest.approx(durations)


@given(st.lists(st.tuples(st.integers(0, 10**6), st.integers(0, 10**6)), min_size=1))
def test_ook_durations_survive(pairs):
    text = ";pulse data\n;timescale 2us\n" + "".join(f"{on} {off}\n" for on, off in pairs) + ";end"
    assert parse_ook(text, "x") * 5e5 == pytest.approx([x for a, b in pairs for x in (a, -b)])


@given(st.sampled_from([parse_ook, parse_sub]), st.text("RAW_Dat: ;-0159\n,.x", max_size=60))
def test_any_text_is_parsed_or_refused(parse, text):
    try:
        assert np.isfinite(parse("RAW_Data: " * (parse is parse_sub) + text, "x")).all()
    except InputError as error:
        assert str(error).startswith("x")


def test_a_day_of_silence_is_skipped_without_losing_time():
    capture = pulse_capture([-0.01, 0.0, 300e-6, 200e-6, -86400, 500e-6, -0.01])
    assert sum(len(values) for _, values in capture.read(0)) < 5e6
    encoder = Encoder(100e-6)
    rises = encoder.encode(capture).spikes["rise"] - encoder.latency
    assert rises == pytest.approx([0.01, 86400.0105], abs=20e-6, rel=0)
