"""Models, networks, stimuli and batches: what is refused, and what survives a file."""

import json
import math
import os
import pickle
from dataclasses import replace

import pytest

from behavioral.batch import Batch
from behavioral.cells.models import CELL_MODELS
from behavioral.errors import InputError, ModelError, NetworkError
from behavioral.files import atomic_path, load_json, write_atomic
from behavioral.model import Model
from behavioral.model.papers import LIF
from behavioral.network import Axon, Network, Node, Wire
from behavioral.recording import Recording
from behavioral.stimulus import Current, Noise, Stimulus

NETWORK = Network(
    [Node("a", model="lif", values={"c_m": 1e-12}), Node("b", "timer"), Node("c", "gate")],
    [Axon("in", "a", "syn", 0.5, 1e-3), Axon("a", "b", "start")],
    [Wire("b", "c", "allow")],
    outputs=["c"],
    metadata={"note": ["kept", 1]},
)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"threshold": "v > 0"}, "threshold: '0' is in 1 where volt is needed"),
        ({"threshold": "v/volt"}, "must be a condition"),
        ({"reset": "v = v_low"}, "reset: 'v_low' is not declared"),
        ({"reset": "c_m = 1*pF"}, "not a state variable"),
        ({"refractory": "t_ref*v/volt"}, "'v' is not allowed here"),
        ({"latency": "v*second/volt"}, "'v' is not allowed here"),
        ({"defaults": {"tau": 1.0}}, "'tau' is not a .constant. parameter"),
        ({"advance": {}}, "next_crossing needs"),
        ({"equations": LIF.equations + "dx/dt = x : 1"}, "'x' is not given"),
        ({"equations": LIF.equations + "x = y : 1\ny = x : 1"}, "circular"),
        ({"equations": LIF.equations + "v : volt"}, "declared twice"),
        ({"equations": LIF.equations + "ms : 1"}, "reserved"),
        ({"equations": LIF.equations + "x : mV"}, "must be 1 or made of"),
        ({"equations": LIF.equations + "x = exp(v) : 1"}, "'v' is in volt where 1"),
    ],
)
def test_a_faulty_model_names_its_fault(change, cause):
    with pytest.raises(ModelError, match=f"model 'lif'.*{cause}"):
        replace(LIF, **change)


def test_brian2_agrees_with_our_dimensions():
    from behavioral.brian2_engine import text
    from behavioral.brian2_engine.library import brian2, numpy_target

    for model in (LIF, CELL_MODELS["neuron"]):
        with numpy_target():
            group = brian2.NeuronGroup(1, model.equations.replace("(unless refractory)", ""))
            group._network = "unused"
            group.equations.check_units(group, text.NAMESPACE)
        assert set(group.equations.names) == set(model.declarations)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"inputs": ["in", "A"]}, "used twice"),
        ({"inputs": ["in", "x y"]}, "must be a letter"),
        ({"outputs": ["z"]}, "output 'z' is not a node"),
        ({"axons": [Axon("z", "a", "syn")]}, "neither a node nor an input"),
        ({"axons": [Axon("in", "a", "gate")]}, "ports of model 'lif' are: syn"),
        ({"axons": [Axon("in", "a", "syn", synapse="lif")]}, "no threshold"),
        ({"wires": [Wire("a", "a", "mem")]}, "no output of 'lif'"),
        ({"dt": 0.0}, "dt must be above 0"),
        ({"models": {"lif": replace(LIF, defaults={})}}, "needs a value for charge"),
        ({"models": {"lif": Model("bare", "x : 1")}}, "no parameter c_m"),
    ],
)
def test_a_faulty_network_names_its_fault(change, cause):
    with pytest.raises(NetworkError, match=cause):
        replace(NETWORK, **change)


def test_a_network_survives_a_file_and_a_worker(tmp_path):
    NETWORK.save(tmp_path / "n.json")
    copies = {NETWORK, Network.load(tmp_path / "n.json"), pickle.loads(pickle.dumps(NETWORK))}
    assert len(copies) == 1
    with pytest.raises(TypeError, match="frozen"):
        NETWORK.nodes[0].values["c_m"] = 0.0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 3}, "this release reads 2"),
        ({"format_version": None}, "not a network"),
        ({"nodes": [{"name": "a", "cel": "timer"}]}, "nodes.0.cel: unknown field"),
        ({"nodes": [{"name": "a", "cell": "timer", "values": {"c": "1pF"}}]}, "values.c.*'1pF'"),
        ({"dt": math.nan}, "dt.*finite"),
    ],
)
def test_a_faulty_file_is_named_with_its_field(tmp_path, change, cause):
    (tmp_path / "n.json").write_text(json.dumps(NETWORK.to_dict() | change))
    with pytest.raises(InputError, match=f"n.json: .*{cause}"):
        Network.load(tmp_path / "n.json")


def test_a_file_is_written_whole_or_not_at_all(tmp_path):
    path = tmp_path / "kept.json"
    path.write_bytes(b"\xef\xbb\xbf[1,\r\n2]")
    with pytest.raises(KeyboardInterrupt), atomic_path(path) as scratch:
        scratch.write_text("[")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert load_json(path, list[int]) == [1, 2]
    with pytest.raises(InputError, match="larger than"):
        load_json(path, list[int], max_bytes=4)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Stimulus({"in": [1, math.nan]}), "finite seconds"),
        (lambda: Stimulus({"in": [-1]}), "none below 0"),
        (lambda: Current("a", [2, 1], [0, 0]), "must increase"),
        (lambda: Stimulus(noise=[Noise("a", 1.0)]).check(NETWORK), "needs an interval"),
        (lambda: Noise("a", 1.0, "pink"), "kind"),
        (lambda: Batch(weights={0: [1, 2]}, noise_seeds=[1]), "one length"),
        (lambda: Batch(delays={0: [-1]}), "at least 0"),
        (lambda: Batch(weights={5: [1]}).check(NETWORK), "axon 5"),
        (lambda: Batch(values={"a.tau": [1]}).check(NETWORK), "no parameter tau"),
    ],
)
def test_a_faulty_stimulus_or_batch_names_its_fault(build, cause):
    with pytest.raises(InputError, match=cause):
        build()


def test_a_recording_plots_a_raster_and_each_trace():
    recording = Recording(1.0, {"a": [0.5], "b": []}, times=[0, 1], traces={"a.v": [0, 2]})
    raster, trace = recording.plot().axes
    assert [label.get_text() for label in raster.get_yticklabels()] == ["a", "b"]
    assert list(trace.lines[0].get_ydata()) == [0, 2]


def test_writing_keeps_a_link_and_a_pipe(tmp_path):
    link, pipe = tmp_path / "latest.csv", tmp_path / "pipe"
    link.symlink_to("run.csv")
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        for path in (link, pipe):
            write_atomic(path, "text")
        assert reader.read() == (tmp_path / "run.csv").read_text() == "text"
    assert link.is_symlink() and pipe.is_fifo()
