"""Real recordings, against the frames that an independent slicer found in them."""

import numpy as np
import pytest

from behavioral.brian2_engine import Brian2Engine
from behavioral.stimulus import Stimulus
from circuits.fastspice import FastspiceEngine
from wur.addresses import GAPS
from wur.design import design_receiver
from wur.detect import detect
from wur.learn import learn_receiver

LATEST_WAKE = 6e-3


def frames_woken(wakes, frames):
    """The frame that each wake ends, or -1."""
    late = wakes[:, None] - frames[:, 1]
    hits = (late > -2e-3) & (late < LATEST_WAKE)
    return np.where(hits.any(axis=1), hits.argmax(axis=1), -1).tolist()


@pytest.fixture(scope="module")
def door(recording):
    capture, frames = recording("door_a_1")
    return learn_receiver(capture, *frames[0])


@pytest.mark.parametrize(("name", "expected"), [("door_a_2", [0, 1]), ("door_b", [])])
def test_the_door_contact_on_brian2(door, recording, name, expected):
    capture, frames = recording(name)
    assert frames_woken(detect(door, capture, Brian2Engine()).wakes, frames) == expected


@pytest.mark.ngspice
@pytest.mark.parametrize(
    ("name", "frame", "count"), [("door_a_2", 0, 1), ("door_a_2", 1, 1), ("door_b", 0, 0)]
)
def test_transistors_decide_each_door_frame_as_brian2_does(door, recording, name, frame, count):
    capture, frames = recording(name)
    model, transistors = (
        detect(door, capture, engine, *frames[frame]).wakes
        for engine in (Brian2Engine(), FastspiceEngine())
    )
    assert len(model) == count
    assert transistors == pytest.approx(model, abs=1e-4)


# The frames that carry the learned word. The others carry another, or are damaged.
MATCHING = {
    "socket_a_1": {"socket_a_1": range(4), "socket_a_2": range(6)},
    "socket_b": {"socket_b": range(5)},
    "doorbell": {"doorbell": range(27)},
    "rubicson_1": {"rubicson_1": range(12)},
    "rubicson_2": {"rubicson_2": range(12)},
    "nexus": {"nexus": [*range(5), *range(6, 12)]},
    "oregon": {"oregon": range(2)},
    "door_a_1": {"door_a_1": [0], "door_a_2": [0, 1]},
    "door_b": {"door_b": [0]},
    "x10_b1_on_310M": {"x10_b1_on_310M": range(6)},
    "x10_b1_on.sub": {"x10_b1_on.sub": range(18)},
    "x10_b1_off": {"x10_b1_off": [0, 1, *range(3, 21)]},
    "overshoot": {"overshoot": range(4)},
}


@pytest.mark.parametrize("cropped", [False, True])
@pytest.mark.parametrize("teacher", MATCHING)
def test_a_learned_frame_wakes_once_wherever_it_is_and_nowhere_else(
    teacher, cropped, recording, engine
):
    capture, frames = recording(teacher)
    receiver = learn_receiver(capture, *(frames[0] if cropped else ()))
    for name in (*MATCHING, "socket_a_2", "door_a_2", "enocean"):
        capture, frames = recording(name)
        woken = frames_woken(detect(receiver, capture, engine).wakes, frames)
        assert woken == list(MATCHING[teacher].get(name, ())), name


@pytest.mark.parametrize(
    ("original", "copy"),
    [
        ("door_b_433.92M_250k.cu8", "door_b_433.92M_250k.cs16"),
        ("door_b_433.92M_250k.cu8", "door_b.sigmf-meta"),
        ("rubicson_1_433.92M_250k.cu8", "rubicson_1_433.92M_250k.ook"),
    ],
)
def test_copies_in_other_formats_wake_alike(original, copy, recording, engine):
    receiver = learn_receiver(recording(original)[0])
    first, second = (detect(receiver, recording(n)[0], engine).wakes for n in (original, copy))
    assert len(first) > 0
    assert second - second[0] == pytest.approx(first - first[0], abs=1e-4)


@pytest.mark.parametrize("slot", [100e-6, 250e-6, 1e-3, 10e-3])
def test_no_recording_wakes_an_address(slot, manifest, recording, engine):
    encoder = design_receiver(0, slot).encoder
    air, time = Stimulus(), 0.0
    for name in manifest:
        capture = recording(name)[0]
        air += Stimulus({n: time + times for n, times in encoder.encode(capture).spikes.items()})
        time += capture.duration + 150 * slot
    for address in range(len(GAPS)):
        receiver = design_receiver(address, slot)
        ending = air + receiver.stimulus(time)
        run = engine.run(receiver.network, ending, time + receiver.duration, keep="outputs")
        assert (run.output_spikes > time).tolist() == [True], address
