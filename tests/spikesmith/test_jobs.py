"""The jobs that receivers bring to a variation study."""

from dataclasses import replace

import numpy as np
import pytest

import spikesmith as ss
from wur.addresses import address_pulses
from wur.captures import pulse_capture
from wur.rivals import near_words, nearest_address

BITS = np.array([1, 0, 0, 1, 1, 0, 1, 0, 0, 0, 1, 0, 0])


def width_code(bits):
    starts = 1.2e-3 * np.arange(len(bits))
    return np.column_stack([starts, starts + np.where(bits, 0.9e-3, 0.3e-3)])


@pytest.fixture(scope="module")
def learned():
    edges = np.vstack([width_code(BITS) + 0.03 * k for k in range(3)]).ravel()
    return ss.learn_receiver(pulse_capture(np.diff(edges) * (-1) ** np.arange(len(edges) - 1)))


def test_near_words_differ_in_one_bit_each_way():
    heard = [np.diff(word).ravel() > 0.6e-3 for word in near_words(width_code(BITS))]
    assert [np.abs(bits - BITS).sum() for bits in heard] == [1, 1]
    assert sorted(bits.sum() - BITS.sum() for bits in heard) == [-1, 1]


def test_the_nearest_address_is_the_one_that_comes_nearest_to_waking_it():
    receiver, engine = ss.design_receiver(46, 1e-3), ss.make_engine("numba")

    def peak(address):
        packets = [k * address_pulses(address, 1e-3) + 0.3 * n for n, k in enumerate((0.97, 1.03))]
        spikes = ss.Stimulus({"rise": np.vstack(packets)[:, 0]})
        run = engine.run(receiver.network, spikes, 0.5, record=["tally.v"], sample_interval=1e-4)
        return np.sort(run.traces["tally.v"])[-10:].sum()

    others = [address for address in range(64) if address != 46]
    assert nearest_address(receiver) in sorted(others, key=peak)[-2:]


def test_receivers_hold_under_mismatch_once_trimmed(learned):
    for receiver in (ss.design_receiver(5, 1e-3), learned):
        study = ss.study_variation(
            receiver, engine=ss.make_engine("numba"), corners=(), samples=300
        )
        assert study.untrimmed_yield.value < study.mismatch_yield.value
        assert study.mismatch_yield.value >= 0.99
        assert 0 < study.spreads("mismatch")["timers"]["sigma"] < 0.05


def test_a_receiver_that_wakes_on_a_near_word_fails_even_as_the_nominal_chip(learned):
    wires = [wire for wire in learned.network.wires if wire.port != "veto"]
    nodes = [
        replace(node, values={**node.values, "capacitance": 200e-15})
        if "allow" in node.name
        else node
        for node in learned.network.nodes
    ]
    careless = replace(learned.network, nodes=nodes, wires=wires)
    study = ss.study_variation(careless, engine=ss.make_engine("numba"), corners=(), samples=5)
    assert study.outcomes("mismatch") == {"extra spike": 5}


@pytest.mark.ngspice
def test_the_command_finds_an_address_receiver_awake_where_its_timers_are_slowest(cli, tmp_path):
    ss.design_receiver(21, 1e-3).save(tmp_path / "rx.json")
    arguments = ["--corner", "ss", "--temperature", "0", "--supply", "0.81", "--capacitors", "high"]
    arguments += ["--only", "conditions", "--replays", "0", "--workers", "1", "--json"]
    [chip] = cli("variation", tmp_path / "rx.json", *arguments).json["conditions"]["chips"]
    assert chip["outcome"] == "ok"
    assert 0.02 < chip["timer_shift"] < 0.05
