from hypothesis import given
from hypothesis import strategies as st

from behavioral.ist import design_window
from behavioral.network import Axon, Network, Node
from spikesmith.cli.repeats import SEPARATOR, join_repeats

OTHERS = st.sampled_from([["--json"], ["--c-m", "2pF"], ["--ists=1"]])
ISTS = st.sampled_from([["--ist", "1ms"], ["--ist=2 ms"], ["--ist", "-3"]])


@given(st.lists(OTHERS | ISTS))
def test_repeats_become_one_option_with_the_values_in_order(options):
    joined = join_repeats([word for option in options for word in option], "--ist")
    ists = [option for option in options if option[0] in ("--ist", "--ist=2 ms")]
    if ists:
        at = joined.index("--ist")
        assert joined[at + 1].split(SEPARATOR) == [o[-1].removeprefix("--ist=") for o in ists]
        del joined[at : at + 2]
    assert joined == [word for option in options if option not in ists for word in option]


def test_a_folder_that_cannot_be_written_is_refused_before_the_work(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("os.access", lambda path, mode: path != tmp_path)
    result = cli("xor", "search", "--out", tmp_path / "new" / "xor.json")
    assert result.status == 2
    assert f"{tmp_path} is not writable" in result.err


def test_mismatch_alone_does_not_pretend_to_run_at_a_corner(cli, tmp_path):
    design_window(1e-3, 1.7e-3).save(tmp_path / "filter.json")
    study = "variation", tmp_path / "filter.json", "--only", "mismatch", "--corner", "ss"
    assert "calibrate" in cli(*study, "--engine", "numba").err
    assert "runs at one --corner" in cli(*study, "--corner", "ff").err


def test_a_corner_that_no_node_feels_is_pointed_out(cli, tmp_path):
    node = Node("n", model="lif")
    Network([node], [Axon("in", "n", "syn")], outputs=["n"]).save(tmp_path / "lif.json")
    (tmp_path / "in.csv").write_text("time_s\n")
    line = ["run", tmp_path / "lif.json", "--spikes", tmp_path / "in.csv", "--duration", "1ms"]
    assert "no effect" not in cli(*line).err
    assert "no effect" in cli(*line, "--corner", "ss").err
