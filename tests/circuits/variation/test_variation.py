"""The variation study: its verdicts, its edges, its trim and its command."""

import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from behavioral.calibration import parameter_arrays
from behavioral.cells.cell import NETLISTS, Cell
from behavioral.conditions import Conditions
from behavioral.errors import InputError
from behavioral.executors import InlineExecutor
from behavioral.ist import design_window
from behavioral.network import Axon, Network, Node
from behavioral.numba_engine import NumbaEngine
from behavioral.stimulus import Stimulus
from behavioral.sweep.result import SweepResult
from circuits.fastspice import FastspiceEngine
from circuits.ngspice_engine import NgspiceEngine
from circuits.variation.bench import TransistorBench
from circuits.variation.edges import window_edges
from circuits.variation.measure import measure, settle
from circuits.variation.study import study_variation
from circuits.variation.trials import Job, Trial
from circuits.variation.verdict import judge

WINDOW = (1e-3, 1.7e-3)


@pytest.fixture(scope="module")
def window():
    return design_window(*WINDOW)


@pytest.mark.parametrize(
    ("inputs", "spikes", "expected", "outcome"),
    [
        ([0, 1, 2], [1.1], [1.0], "ok"),
        ([0, 1, 2], [], [1.1], "silent"),
        ([0, 1, 2], [1.1], [1.1, 2.1], "missing spike"),
        ([0, 1, 2], [1.1, 1.2], [1.1], "double spike"),
        ([0, 1, 2], [1.1, 2.1], [1.1], "extra spike"),
        ([0, 1, 2], [2.1], [1.1], "mistimed"),
        ([], [0.5, 1.5], [], "free-running"),
    ],
)
def test_each_failure_has_its_name(inputs, spikes, expected, outcome):
    trial = Trial("t", Stimulus({"in": inputs}), 3.0)
    assert judge(Job((trial,)), trial, np.array(spikes), np.array(expected))[0] == outcome


def test_a_rate_code_may_miss_some_spikes():
    job = Job.like_nominal(Stimulus({"in": [0]}), 11.0, count_tolerance=0.1)
    expected = np.arange(1.0, 11.0)
    outcomes = [judge(job, job.trials[0], expected[:n], expected)[0] for n in (9, 8)]
    assert outcomes == ["ok", "missing spike"]


@pytest.mark.parametrize("guess", [None, np.nan, 0.9, 1.006])
def test_the_search_finds_each_chips_timers_wherever_its_window_lies(window, guess):
    seeds, untrimmed = np.arange(300), Conditions(trim=1)
    timers = parameter_arrays(window, None, untrimmed, mismatch_seeds=seeds)
    truth = np.array([timers["early.duration"], timers["late.duration"]])
    assert ((truth[0] > 1.36e-3) | (truth[1] < 1.34e-3)).any()
    found = np.array(
        window_edges(
            NumbaEngine(conditions=untrimmed), window, WINDOW, seeds, guess and guess * truth
        )
    )
    # With no help from the timers, a window is found only if it is wider than the scan's steps.
    wide = truth[1] / truth[0] > (1.01 if guess is None else 1.31)
    assert found[:, wide] == pytest.approx(truth[:, wide], rel=3e-3)
    assert np.isnan(found[:, truth[1] < truth[0]]).all()


def test_a_chip_costs_few_runs(window):
    class Counting(NumbaEngine):
        runs = 0

        def run_batch(self, network, stimulus, duration, batch, **options):
            self.runs += batch.size
            return super().run_batch(network, stimulus, duration, batch, **options)

    job, engine = Job.of_filter(window), Counting()
    measure(job, engine, window, np.arange(100))
    assert engine.runs < 100 * (len(job.trials) + 5)


def test_the_yield_of_a_narrow_window_is_the_share_of_chips_that_hold_its_centre():
    narrow = design_window(1e-3, 1.1e-3)
    study = study_variation(narrow, engine=NumbaEngine(), corners=(), samples=400)
    timers = parameter_arrays(narrow, None, Conditions(), mismatch_seeds=np.arange(400))
    holding = (timers["early.duration"] < 1.05e-3) & (timers["late.duration"] > 1.05e-3)
    assert 0.4 < holding.mean() < 0.98
    assert study.outcomes("mismatch") == {"ok": holding.sum(), "silent": (~holding).sum()}
    assert study.mismatch_yield.interval[0] < holding.mean() < study.mismatch_yield.interval[1]


def test_many_samples_run_on_equations_and_need_no_ngspice(window, monkeypatch):
    monkeypatch.setenv("NGSPICE_LIBRARY_PATH", "absent.so")
    study = study_variation(window, corners=(), samples=2000)
    assert (study.engine, study.confirmed) == ("numba", None)


def test_a_job_that_a_dead_chip_would_pass_is_refused(window):
    with pytest.raises(InputError, match="dead chip"):
        job = Job.like_nominal(Stimulus({"in": [0]}), 1e-2)
        study_variation(window, job, NumbaEngine(), corners=())
    with pytest.raises(InputError, match="give spikes and a duration"):
        study_variation(replace(window, metadata={}))


@pytest.mark.ngspice
def test_a_mismatch_seed_is_the_same_chip_on_transistors_and_on_equations(window):
    timers = parameter_arrays(window, None, Conditions(), mismatch_seeds=np.arange(50))
    extremes = np.argsort(timers["late.duration"])[[8, -9]]
    spice, model = (
        window_edges(e, window, WINDOW, extremes) for e in (FastspiceEngine(), NumbaEngine())
    )
    assert spice[1][1] / spice[1][0] > 1.08
    assert np.array(model) == pytest.approx(np.array(spice), rel=0.03)


@pytest.mark.ngspice
@pytest.mark.parametrize(
    ("centre", "conditions"),
    [(5e-3, Conditions("sf", 70, 0.99)), (200e-6, Conditions("ss", 0, 0.81))],
)
def test_the_filter_holds_at_far_corners(centre, conditions):
    edges = np.array([1, 1.7]) * centre / 1.35
    network = design_window(*edges)
    job = Job.of_filter(network)
    (row,) = measure(job, NgspiceEngine(conditions=conditions), network)
    assert row["outcome"] == "ok"
    assert [row["low_edge_s"], row["high_edge_s"]] == pytest.approx(edges, rel=0.15)


@pytest.mark.ngspice
def test_a_stuck_axon_is_named_on_a_bench_that_needs_no_files(tmp_path):
    """The pull-up wins against the pull-down only when the supply is high."""
    folder = tmp_path / "cell"
    folder.mkdir()
    (folder / "own.cir").write_text(
        f'.include "{NETLISTS}/cells/parts.cir"\n.subckt own start out vdd\n'
        "r1 vdd sense 1e7\nr2 sense 0 0.5e7\nx1 low sense 0 0 n_logic\n"
        "x2 low start 0 0 n_logic\nr3 vdd low 1e8\nx3 low out vdd driver\n.ends\n"
    )
    ports = {"start": "spike_in", "out": "spike_out", "vdd": "supply"}
    engine = NgspiceEngine(cells=[Cell("own", folder / "own.cir", "buffer", ports)])
    network = Network([Node("n", "own")], [Axon("in", "n", "start")], outputs=["n"])
    job, _ = settle(Job.like_nominal(Stimulus({"in": [1e-5]}), 1e-3), engine, network)
    bench = pickle.loads(pickle.dumps(TransistorBench(job, engine, network, [("ff", "typical")])))
    shutil.rmtree(folder)
    assert bench(corner="ff")["outcome"] == "ok"
    assert bench(corner="ff", supply=1.8)["outcome"] == "stuck high"


@pytest.mark.ngspice
def test_each_corners_code_restores_the_timing_and_the_study_is_cached(tmp_path, monkeypatch):
    network = Network([Node("d", "delay")], [Axon("in", "d", "start")], outputs=["d"])
    job = Job.like_nominal(Stimulus({"in": [0]}), 5e-3, timing_tolerance=0.02)
    options = {"corners": ["tt"], "temperatures": [27], "supplies": [0.9], "samples": 0}
    options |= {"replays": 0, "executor": InlineExecutor(), "cache": tmp_path}
    untrimmed = FastspiceEngine(conditions=Conditions(trim=1))
    assert study_variation(network, job, untrimmed, **options).outcomes("conditions") == {
        "mistimed": 2
    }
    study = study_variation(network, job, **options)
    assert study.outcomes("conditions") == {"ok": 2}
    # Capacitors that are 12% off need a current that is as far off.
    low, high = study.rows("trims")
    assert (low["trim"], high["trim"]) == pytest.approx((0.88, 1.12), abs=0.02)
    assert low["trim_code"] < high["trim_code"]
    monkeypatch.delattr(InlineExecutor, "submit")
    assert study_variation(network, job, **options).rows("trims") == [low, high]


def test_untrimmed_chips_spread_further_and_fail_more(window):
    study = study_variation(window, engine=NumbaEngine(), corners=(), samples=2000)
    timers = parameter_arrays(window, None, Conditions(trim=1), mismatch_seeds=np.arange(2000))
    holding = (timers["early.duration"] < 1.35e-3) & (timers["late.duration"] > 1.35e-3)
    assert study.untrimmed_yield.count == pytest.approx(holding.sum(), abs=2)
    assert study.untrimmed_yield.value < 0.995 < study.mismatch_yield.value


@pytest.mark.ngspice
def test_by_default_fastspice_runs_the_chips_and_ngspice_the_worst(cli, window, tmp_path):
    window.save(tmp_path / "w.json")
    arguments = ["--corner", "tt", "--temperature", "27", "--samples", "8", "--replays", "1"]
    arguments += ["--capacitors", "typical"]
    result = cli("variation", tmp_path / "w.json", *arguments, "--json", "--out", tmp_path).json
    assert result["conditions"]["engine"] == result["mismatch"]["engine"] == "fastspice"
    assert [chip["supply"] for chip in result["conditions"]["chips"]] == [0.81, 0.9, 0.99]
    furthest = max(
        result["conditions"]["chips"],
        key=lambda c: max(abs(c["low_edge_s"] / WINDOW[0] - 1), abs(c["high_edge_s"] / 1.7e-3 - 1)),
    )
    assert result["mismatch"]["conditions"]["supply"] == furthest["supply"] != 0.9
    assert result["untrimmed"]["yield"]["trials"] == 8
    chips = SweepResult.load(tmp_path / "mismatch.nc")
    moved = np.abs([chips["low_edge_s"] / WINDOW[0] - 1, chips["high_edge_s"] / WINDOW[1] - 1])
    worst = np.argmax(moved.max(axis=0) + (chips["outcome"] != "ok"))
    assert len(set(chips["trim_code"])) > 4
    condition, sample = result["replays"]["chips"]
    assert sample["chip"] == f"{condition['chip']}, seed {worst}"
    assert result["replays"]["agree"] is True
    assert "ngspice agrees on all 2" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.ngspice
def test_a_replay_catches_an_engine_that_is_wrong():
    class OtherChips(NumbaEngine):
        def run_batch(self, network, stimulus, duration, batch, **options):
            wrong = replace(batch, mismatch_seeds=batch.mismatch_seeds + 1)
            return super().run_batch(network, stimulus, duration, wrong, **options)

    job = Job.like_nominal(Stimulus({"in": [0]}), 5e-3)
    network = Network([Node("d", "delay")], [Axon("in", "d", "start")], outputs=["d"])
    options = {"corners": (), "samples": 20, "replays": 1, "executor": InlineExecutor()}
    assert study_variation(network, job, OtherChips(), **options).confirmed is False


@pytest.mark.ngspice
def test_a_users_cell_is_studied_on_dask_with_no_calibration(cli):
    distributed = pytest.importorskip("distributed")
    folder = Path(__file__).parents[3] / "examples" / "own_cells"
    arguments = [folder / "dpi_network.json", "--cell", folder / "dpi.toml", "--only", "mismatch"]
    arguments += ["--spikes", folder / "burst.csv", "--duration", "8ms", "--samples", "3"]
    arguments += ["--replays", "0", "--no-cache", "--json"]
    here = cli("variation", *arguments, "--workers", "1").json
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, processes=False, dashboard_address=None
    ) as cluster:
        assert cli("variation", *arguments, "--scheduler", cluster.scheduler_address).json == here
    assert "not simulated" not in here["mismatch"]["outcomes"]


@pytest.mark.ngspice
def test_the_command(cli, window, tmp_path):
    window.save(tmp_path / "w.json")
    (tmp_path / "s.csv").write_text("time_s\n0\n1.3e-3\n")
    arguments = ["variation", tmp_path / "w.json", "--spikes", tmp_path / "s.csv"]
    assert "--spikes needs --duration" in cli(*arguments).err
    arguments += ["--duration", "2ms", "--corner", "ss", "--temperature", "0", "--workers", "1"]
    arguments += ["--supply", "900mV", "--supply", "0.5V", "--engine", "ngspice", "--samples", "2"]
    arguments += ["--capacitors", "typical"]
    result = cli(*arguments, "--json", "--out", tmp_path / "out").json
    assert result["conditions"]["outcomes"] == {"ok": 1, "silent": 1}
    assert result["mismatch"]["yield"]["count"] == 0
    assert result["mismatch"]["conditions"]["supply"] == 0.5
    assert 1.1 < result["trims"]["chips"][0]["trim"] < 1.4
    assert SweepResult.load(tmp_path / "out" / "conditions.nc").axes["supply"] == [0.9, 0.5]
    assert "replays" not in result
    assert "1 ok, 1 silent" in (tmp_path / "out" / "report.html").read_text("utf-8")
