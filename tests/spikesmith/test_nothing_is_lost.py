"""No command loses an input, a result or a file of the user's."""

import inspect
import json
import os
import pkgutil
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from behavioral.conditions import Conditions
from behavioral.errors import CalibrationError, InputError
from behavioral.files import load_json, read_text, save_json, write_atomic
from behavioral.files.cached import cached
from behavioral.files.folder import MANIFEST, output_folder
from behavioral.files.guard import claim_output, guarding
from behavioral.ist import design_window
from behavioral.recording import Recording
from spikesmith.cli import options
from spikesmith.cli.commands import COMMANDS

ROOT = Path(__file__).parents[2]
JOB = "net.json --spikes in.csv --duration 4ms"
STUDY = "variation net.json --only mismatch --engine numba --samples 4 --workers 1 --no-cache"


@pytest.fixture
def run(cli, tmp_path, monkeypatch, data_folder):
    """Runs a command line in a folder that holds every kind of input."""
    monkeypatch.chdir(tmp_path)
    design_window(1e-3, 1.7e-3).save("net.json")
    Path("in.csv").write_text("time_s\n0.001\n0.0023\n")
    Path("task.csv").write_text("in0,out0\n" + "0,0\n1,1\n" * 40)
    Path("air_250k.cu8").write_bytes(bytes(range(100, 156)) * 1000)
    Path("air.sigmf-data").write_bytes(bytes(range(100, 156)) * 1000)
    save_json("air.sigmf-meta", {"global": {"core:datatype": "cu8", "core:sample_rate": 250e3}})
    for kind in ("calibration", "receiver", "evolved"):
        shutil.copy(data_folder / "formats" / f"{kind}_v1.json", f"{kind}.json")
    shutil.copytree(ROOT / "examples" / "own_neuron", "own")
    return lambda line: cli(*shlex.split(line))


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("line", "victim"),
    [
        (f"run {JOB} --out {{}}", "net.json"),
        (f"run {JOB} --out {{}}", "in.csv"),
        (f"export {JOB} --out {{}}", "in.csv"),
        (f"export {JOB} --calibration calibration.json --out {{}}", "calibration.json"),
        (f"energy {JOB} --plot {{}}", "net.json"),
        (f"{STUDY} --plot {{}}", "net.json"),
        ("calibrate --calibration calibration.json --out {}", "calibration.json"),
        ("calibrate --cell own/schmitt.toml --out {}", "own/schmitt.toml"),
        ("calibrate --cell own/schmitt.toml --out {}", "own/schmitt.spice"),
        ("calibrate --cell own/schmitt.toml --out {}", "own/devices.inc"),
        ("neuron own/schmitt.toml --plot {}", "own/process.lib"),
        (
            "ist design --low 1ms --high 2ms --calibration calibration.json --out {}",
            "calibration.json",
        ),
        ("evolve train --task task.csv --out {}", "task.csv"),
        ("evolve run evolved.json --bits 1 --plot {}", "evolved.json"),
        ("evolve score evolved.json --task task.csv --plot {}", "task.csv"),
        ("xor grid --config net.json --plot {}", "net.json"),
        ("xor cells --calibration calibration.json --out {}", "calibration.json"),
        ("wur learn air_250k.cu8 --out {}", "air_250k.cu8"),
        ("wur learn air.sigmf-meta --out {}", "air.sigmf-data"),
        ("wur detect receiver.json air_250k.cu8 --plot {}", "air_250k.cu8"),
        ("wur transmit receiver.json --out {}", "receiver.json"),
    ],
)
def test_no_command_overwrites_its_input(run, line, victim):
    Path("soft.png").symlink_to(victim)
    Path("hard.png").hardlink_to(victim)
    Path("here").symlink_to(".")
    before = contents()
    names = ["soft.png", "here/hard.png", "absent/../soft.png"]
    for name in names + [victim] * ("--plot" not in line):
        result = run(line.format(name))
        assert result.status == 1
        assert "would overwrite the input" in result.err
    assert contents() == before


@pytest.mark.parametrize(
    "line",
    [
        f"run {JOB} --out a.png --plot ./a.png",
        f"run {JOB} --out a --plot a/b.png",
        f"{STUDY} --out a.png --plot a.png",
        "evolve train --task xor --out a.json --checkpoint a.json",
        "evolve train --task a.checkpoint --out a",
        "variation net.json --spikes mismatch.csv --duration 4ms --out .",
        "demo --capture report.html --format cu8 --sample-rate 250k --out .",
    ],
)
def test_no_output_overwrites_another_or_an_input_that_no_option_shows(run, line):
    shutil.copy("task.csv", "a.checkpoint")
    shutil.copy("in.csv", "mismatch.csv")
    shutil.copy("air_250k.cu8", "report.html")
    before = contents()
    assert "would overwrite" in run(line).err
    assert contents() == before


def test_a_recording_on_standard_input_is_an_input(run):
    line = "-m spikesmith wur learn - --sample-rate 250k --out air_250k.cu8"
    with Path("air_250k.cu8").open("rb") as air:
        done = subprocess.run([sys.executable, *line.split()], stdin=air, capture_output=True)
    assert b"would overwrite the input" in done.stderr


@pytest.mark.parametrize("target", [target for _, target, _ in COMMANDS])
def test_every_output_option_is_guarded(target):
    command = pkgutil.resolve_name(f"spikesmith.cli.{target}")
    guarded = options.OutputFile, options.OutputFolder, options.PlotFile
    for name, parameter in inspect.signature(command).parameters.items():
        if name in ("out", "plot"):
            assert parameter.annotation in (*guarded, *(kind | None for kind in guarded))


def test_a_refusal_that_was_swallowed_still_stops_the_write(tmp_path):
    (path := tmp_path / "mine").write_text("mine")
    with guarding():
        claim_output(path)
        for access in (read_text, lambda path: write_atomic(path, "")):
            with pytest.raises(InputError, match="overwrite"):
                access(path)
    assert read_text(path) == "mine"


def test_an_earlier_output_or_a_device_may_be_written(run):
    for name in ("out.csv", "out.csv", "/dev/null"):
        assert run(f"run {JOB} --out {name}").status == 0


def test_a_plot_that_fails_loses_no_result(run, monkeypatch):
    monkeypatch.setattr(Recording, "plot", lambda self: 1 / 0)
    result = run(f"run {JOB} --out out.csv --plot run.png --json")
    assert result.status == 1
    assert "run.png was not drawn" in result.err
    assert len(json.loads(result.out)["output_spikes_s"]) == 1
    assert "0.0023" in read_text("out.csv")


def test_a_report_that_fails_loses_no_table(run, monkeypatch):
    assert run(f"{STUDY} --out study").status == 0
    monkeypatch.setattr("circuits.variation.result.Variation.plot", lambda self: 1 / 0)
    result = run(f"{STUDY} --out study --first-seed 70")
    assert "report.html was not drawn" in result.err
    assert "yield" in result.out
    assert "\n70," in read_text("study/mismatch.csv")
    assert not Path("study/report.html").exists()


def test_a_reader_that_closes_the_pipe_loses_no_file(run):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-um", "spikesmith", *STUDY.split(), "--out", "a", "--plot", "a.png"]
    done = subprocess.run(command, stdout=writer, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    os.close(writer)
    assert done.returncode == 141
    assert all(Path(name).exists() for name in ("a.png", "a/report.html", "a/mismatch.nc"))


def test_a_folder_holds_one_run_and_the_users_own_files(run):
    with output_folder("study") as earlier:
        for name in ("conditions.csv", "conditions.nc", "trims.csv", "mismatch.csv", "report.html"):
            (earlier / name).write_text("another network's")
    mine = {"notes.txt": "notes", "trims.csv": "annotated", "mismatch.csv": "annotated too"}
    for name, text in mine.items():
        Path("study", name).write_text(text)
    for _ in range(2):
        assert run(f"{STUDY} --out study").status == 0
        found = {path.name: content for path, content in contents("study").items()}
        assert found.pop("notes.txt") == b"notes"
        assert found.pop("trims.csv") == b"annotated"
        assert found.pop("mismatch.kept-1.csv") == b"annotated too"
        tables = {
            f"{table}.{kind}" for table in ("mismatch", "untrimmed") for kind in ("csv", "nc")
        }
        assert found.keys() == {*tables, "report.html", MANIFEST}


def test_a_run_that_fails_leaves_the_folder_as_it_was(tmp_path):
    with output_folder(tmp_path) as first:
        (first / "a").write_text("first")
    before = contents(tmp_path)
    with pytest.raises(KeyboardInterrupt), output_folder(tmp_path) as second:
        (second / "a").write_text("second")
        raise KeyboardInterrupt
    assert contents(tmp_path) == before


def test_a_damaged_cache_file_is_made_again(tmp_path):
    def fetch(value):
        load, save = lambda p: load_json(p, list), lambda v, p: save_json(p, v)
        return cached(tmp_path / "entry", lambda: value, load, save)

    assert (fetch([1]), fetch([2])) == ([1], [1])
    (tmp_path / "entry").write_text("[1")
    assert (fetch([3]), fetch([4])) == ([3], [3])


def test_a_damaged_remembered_calibration_is_as_good_as_none(tmp_path, monkeypatch):
    from behavioral.calibration import calibration_for, remembered_path

    monkeypatch.setenv("SPIKESMITH_CACHE", str(tmp_path))
    write_atomic(remembered_path(Conditions("ss")), "{")
    with pytest.raises(CalibrationError, match="spikesmith calibrate"):
        calibration_for(design_window(1e-3, 1.7e-3), None, Conditions("ss"))


def test_a_study_survives_a_cache_that_cannot_be_written(run, monkeypatch):
    expected = run(f"{STUDY} --json").json
    monkeypatch.setenv("SPIKESMITH_CACHE", "in.csv/cache")
    assert run(f"{STUDY.removesuffix('--no-cache')} --json").json == expected


def test_a_search_survives_a_checkpoint_that_cannot_be_written(run):
    from behavioral.evolve.training import train

    assert train("identity", trimming=0, checkpoint="in.csv/state").record.held_out.value == 1
