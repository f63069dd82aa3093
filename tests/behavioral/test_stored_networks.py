"""Networks that 0.2.0 stored keep their timing on today's cells."""

import json
from pathlib import Path

import numpy as np
import pytest

from behavioral.network import Network
from behavioral.numba_engine import NumbaEngine
from behavioral.stimulus import Stimulus

FORMATS = Path(__file__).parents[1] / "data" / "formats"


def stored(name):
    return [json.loads(line) for line in (FORMATS / name).read_text().splitlines()]


def test_first_spikes_come_when_they_did_in_that_releases_ngspice():
    """Random knobs. The exceptions that the changelog names are small membranes and weights."""
    engine, checked = NumbaEngine(), 0
    for case in stored("timing_v1.jsonl"):
        network, time = Network.from_dict(case["network"]), case["first_spike_s"]
        membrane = min(
            (n.values["capacitance"] for n in network.nodes if n.cell == "neuron"), default=1
        )
        drive = min((n.values["weight"] for n in network.nodes if n.cell == "drive"), default=1)
        if membrane > 120e-15 and drive > 0.3:
            spikes = engine.run(network, Stimulus({"in": [0.0]}), 1.3 * time).output_spikes
            assert spikes[0] == pytest.approx(time, rel=0.03), case
            checked += 1
    assert checked > 40


@pytest.mark.parametrize("data", stored("slif_filters_v1.jsonl"))
def test_a_slif_filter_keeps_its_window(data):
    network, (low, high) = Network.from_dict(data), data["metadata"]["window_s"]
    intervals = np.array([0.97 * low, 1.03 * low, 0.97 * high, 1.03 * high])
    runs = (NumbaEngine().run(network, Stimulus({"in": [0, t]}), 3 * high) for t in intervals)
    assert [len(run.output_spikes) for run in runs] == [0, 1, 1, 0]


def test_a_network_is_resized_once_only():
    for case in stored("timing_v1.jsonl"):
        network = Network.from_dict(case["network"])
        again = network.to_dict()
        assert Network.from_dict(again) == network
        assert again["format_version"] == (1 if again == case["network"] else 2)
