import json
import re
import select
import subprocess
import sys

import numpy as np
import pytest
from scipy.io import wavfile

from wur.transmitter import transmit


@pytest.fixture
def receiver(cli, tmp_path):
    path = tmp_path / "rx.json"
    return path, cli("wur", "design", "--address=9", "--slot=1ms", "--out", path, "--json").json


@pytest.mark.parametrize("ending", ["cu8", "cs8", "cs16", "cf32", "complex32u"])
def test_design_transmit_detect(cli, receiver, tmp_path, ending):
    path, design = receiver
    air = tmp_path / f"air_16k.{ending}"
    link = ["--path-loss-db", 110, "--carrier-offset=-3kHz", "--repeats", 3]
    sent = cli("wur", "transmit", path, "--out", air, *link, "--json").json
    assert sent["snr_db"] == pytest.approx(24, abs=0.05)
    ends = np.array(sent["starts_s"]) + design["pulses_s"][-1][1]
    assert cli("wur", "detect", path, air, "--json").json["wakes_s"] == pytest.approx(
        ends, abs=3e-3
    )
    crop = ["--start", sent["starts_s"][1], "--end", ends[1]]
    cropped = cli("wur", "detect", path, air, *crop, "--json").json
    assert cropped["wakes_s"] == pytest.approx([ends[1]], abs=3e-3)


def test_learn_detect_plot(cli, receiver, tmp_path):
    air, learned, plot = tmp_path / "air.cu8", tmp_path / "learned.json", tmp_path / "plot.png"
    rate = ["--sample-rate", "50k"]
    cli("wur", "transmit", receiver[0], "--out", air, "--repeats=2", "--snr-db=35", *rate)
    assert "--sample-rate" in cli("wur", "learn", air, "--out", learned).err
    assert not learned.exists()
    pulses = cli("wur", "learn", air, "--out", learned, *rate, "--json").json["pulses_s"]
    assert np.array(pulses) == pytest.approx(np.array(receiver[1]["pulses_s"]), abs=1e-4)
    assert cli("wur", "detect", learned, air, *rate, "--plot", plot).out.endswith("2 wakes\n")
    assert plot.read_bytes().startswith(b"\x89PNG")


@pytest.fixture
def press(tmp_path, keyed):
    """A button's word twice, and then a release word four times."""
    words = ["011010001110"] * 2 + ["011010001111"] * 4
    chips = ("".join("1110" if bit == "1" else "1000" for bit in word) + "1" for word in words)
    transmit(keyed(("0" * 31).join(chips), 320e-6), path := tmp_path / "press_100k.cu8")
    return path


def test_learn_lists_the_words_and_takes_the_first(cli, press, tmp_path):
    out, plot = tmp_path / "rx.json", tmp_path / "plot.png"
    text = cli("wur", "learn", press, "--out", out, "--plot", plot).out
    assert "100 kS/s, from the file's name" in text
    assert "heard 2 times" in text
    assert re.search(r"1 \(learned\) +13 .* 2 +0\.14.*\n2 +13 .* 4 +0\.19", text)
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert cli("wur", "detect", out, press).out.endswith("2 wakes\n")
    second = cli("wur", "learn", press, "--out", out, "--word=2", "--json").json
    assert (second["word"], second["wakes"], second["sample_rate_hz"]) == (2, 4, 1e5)
    assert [word["heard"] for word in second["words"]] == [2, 4]
    assert "no word 3; it holds 2" in cli("wur", "learn", press, "--out", out, "--word=3").err
    assert cli("wur", "detect", out, press).out.endswith("4 wakes\n")


def test_learn_reads_a_pipe(cli, press, tmp_path, monkeypatch):
    with press.open() as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        options = ["--sample-rate=100k", "--out", tmp_path / "rx.json", "--json"]
        assert cli("wur", "learn", "-", *options).json["wakes"] == 2


def test_no_output_replaces_an_input(cli, receiver, press, tmp_path):
    samples = np.fromfile(press, np.uint8)
    wavfile.write(wav := tmp_path / "x.wav", 100_000, samples.reshape(-1, 2))
    samples.tofile(data := tmp_path / "x.sigmf-data")
    header = {"global": {"core:datatype": "cu8", "core:sample_rate": 1e5}}
    (meta := tmp_path / "x.sigmf-meta").write_text(json.dumps(header))
    (link := tmp_path / "link.png").symlink_to(press)
    (disguised := tmp_path / "rx_8k.cu8").hardlink_to(receiver[0])
    before = {path: path.read_bytes() for path in (press, wav, data, meta, receiver[0])}
    for arguments in [
        ("learn", press, "--out", press),
        ("learn", press, "--out", link),
        ("learn", press, "--out", tmp_path / "new.json", "--plot", link),
        ("learn", wav, "--out", wav),
        ("learn", meta, "--out", data),
        ("learn", data, "--out", meta),
        ("detect", receiver[0], press, "--plot", link),
        ("transmit", receiver[0], "--out", disguised),
    ]:
        assert cli("wur", *arguments).status != 0, arguments
    assert {path: path.read_bytes() for path in before} == before


def test_a_pipe_tells_of_a_wake_while_it_is_still_open(cli, receiver, tmp_path):
    air = tmp_path / "air_8k.cu8"
    cli("wur", "transmit", receiver[0], "--out", air)
    command = [sys.executable, "-m", "spikesmith", "wur", "detect", receiver[0], "-"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*command, "--sample-rate=8k"], **pipes) as process:
        process.stdin.write(air.read_bytes())
        process.stdin.flush()
        assert select.select([process.stdout], [], [], 120)[0]
        assert process.stdout.readline().startswith(b"wake at 0.1")
        assert process.communicate()[0] == b"1 wake\n"


def test_evaluate_reports_counts(cli, receiver):
    small = ["--packets=50", "--hours=0.01", "--no-baselines", "--json"]
    figures = cli("wur", "evaluate", receiver[0], *small).json["detectors"]["spiking receiver"]
    assert figures["misses"][0] > 25 > figures["misses"][-1]
    assert figures["sensitivity_db"]["value"] is None


def test_evaluate_beside_a_carrier_says_what_it_saw_and_plots(cli, receiver, tmp_path):
    small = ["--packets=50", "--hours=0.01", "--no-baselines", "--blocker-db=0"]
    result = cli("wur", "evaluate", receiver[0], *small, "--plot", tmp_path / "x.png")
    assert re.search(r"too few packets: 0 of 50 missed at 1\d", result.out)
    assert (result.status, (tmp_path / "x.png").exists()) == (0, True)
    deaf = cli("wur", "evaluate", receiver[0], *small, "--clock-error=0.3").out
    assert "not reached: 50 of 50 missed at 60 dB" in deaf


def test_bad_input_is_named(cli, receiver, tmp_path):
    path, air = receiver[0], tmp_path / "air_8k.cu8"
    cli("wur", "transmit", path, "--out", air)
    plain = tmp_path / "plain.json"
    plain.write_text(json.dumps(json.loads(path.read_text()) | {"metadata": {}}))
    for arguments, cause in [
        (("detect", plain, air), "not a receiver"),
        (("detect", path, air, "--start=5s"), "before start"),
        (("detect", path, air, "--start=0.2", "--end=0.1"), "before end"),
        (("detect", path, "-"), "--sample-rate"),
        (("transmit", path, "--out", air, "--sample-rate=9k"), "its name says"),
        (("transmit", path, "--out", tmp_path / "x_8k.wav"), "must end in"),
    ]:
        result = cli("wur", *arguments)
        assert result.status != 0
        assert cause in result.err
