import json

import numpy as np
import pytest

from behavioral.evolve.result import Evolved

TRAIN = "evolve", "train", "--workers", 1, "--trimming", 0


@pytest.fixture
def saved_xor(data_folder):
    return data_folder / "formats" / "evolved_v1.json"


def test_train_then_run(cli, tmp_path):
    out, picture = tmp_path / "net.json", tmp_path / "net.png"
    task = "--task", "identity", "--delay", 3, "--hidden", 4, "--seed", 1
    result = cli(*TRAIN, *task, "--out", out, "--plot", picture, "--json").json
    assert result["held_out_accuracy"] == 1
    assert result["held_out"]["trials"] >= 30_000
    assert sorted(tmp_path.iterdir()) == [out, picture]
    counts = cli("evolve", "run", out, "--bits", "011 001 1", "--json").json["counts"]
    assert counts == [0, 0, 0, 0, 1, 1, 0, 0, 1]


def test_a_task_from_a_file(cli, tmp_path):
    a, b = np.random.default_rng(0).integers(0, 2, (2, 2000))
    path, out = tmp_path / "and.csv", tmp_path / "net.json"
    np.savetxt(path, np.c_[a, b, a & b], "%d", ",", header="in0,in1,out0", comments="")
    result = cli(*TRAIN, "--task", path, "--out", out, "--json")
    assert result.json["held_out"]["count"] == result.json["held_out"]["trials"] == 500
    assert "Only 500 bits" in result.err
    assert cli("evolve", "run", out, "--bits", "10 11 01 01 11").out == "0 1 0 0 1\n"
    assert "and.csv" in cli("evolve", "score", out).err
    assert cli("evolve", "score", out, "--task", path, "--json").json["accuracy"]["count"] == 500
    part = cli("evolve", "score", out, "--task", path, "--intervals", 40, "--json").json
    assert part["accuracy"]["count"] == part["accuracy"]["trials"] == 40

    raster = Evolved.load(out).plot().axes[-1]
    for drawn, bits in zip(raster.collections, (a, b), strict=False):
        intervals = [round(segment[0, 0] / 0.1) for segment in drawn.get_segments()]
        assert intervals == np.flatnonzero(bits[:16]).tolist()


def test_a_file_of_format_1_still_runs(cli, saved_xor, tmp_path):
    run = "evolve", "run", saved_xor, "--bits", "110100010000", "--plot", tmp_path / "raster.png"
    assert cli(*run, "--json").json["counts"][::3] == [0, 1, 1, 0]
    assert (tmp_path / "raster.png").stat().st_size


def test_a_checkpoint_of_format_1_still_resumes(cli, data_folder, tmp_path):
    state = tmp_path / "net.json.checkpoint"
    state.write_bytes((data_folder / "formats" / "evolve_checkpoint_v1.json").read_bytes())
    result = cli(*TRAIN, "--task", "xor", "--out", tmp_path / "net.json", "--json")
    assert "Resuming" in result.err
    assert result.json["held_out_accuracy"] >= 0.999
    assert not state.exists()


def test_an_edited_network_runs_as_edited(saved_xor, tmp_path):
    data = json.loads(saved_xor.read_text())
    data["axons"] = [axon for axon in data["axons"] if axon["target"] != "out0"]
    (tmp_path / "cut.json").write_text(json.dumps(data))
    assert not Evolved.load(tmp_path / "cut.json").run("100 010").counts[:, 0].any()


def test_tables_print_the_published_figures(cli):
    row = "--delay", 9, "--hidden", 1, "--repeats", 1, "--generations", 3, "--workers", 1
    assert "(73.9%)" in cli("evolve", "tables", *row).out
    assert cli("evolve", "tables", *row, "--json").json["rows"][0]["ours"]["generations"] is None


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--task", "nand"), "identity, xor"),
        (("--task", "missing.csv"), "missing.csv"),
        (("--task", "xor", "--delay=-3"), "delay must be"),
        (("--task", "xor", "--hidden", 5000), "hidden must be"),
        (("--task", "xor", "--goal", 99), "goal must be"),
        (("--task", "xor", "--curriculum"), "--curriculum needs"),
        (("--task", "xor", "--interval", "1ms"), "--interval needs --cells"),
        (("--task", "xor", "--cells", "--interval", "1s"), "interval must be from"),
        (("--task", "xor", "--cells", "--algorithm", "mean"), "use sparse"),
    ],
)
def test_bad_training_options_leave_no_file(cli, tmp_path, arguments, cause):
    result = cli(*TRAIN, *arguments, "--out", tmp_path / "net.json")
    assert result.status != 0
    assert cause in result.err
    assert not list(tmp_path.iterdir())


def test_bad_runs_name_their_cause(cli, saved_xor, data_folder):
    plain = data_folder / "formats" / "network_v1.json"
    assert "evolve train" in cli("evolve", "run", plain, "--bits", "1").err
    assert "character 3" in cli("evolve", "run", saved_xor, "--bits", "012").err
    assert "no mismatch" in cli("evolve", "score", saved_xor, "--chips", 5).err
