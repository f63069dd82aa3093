"""Made-up devices: a learned receiver wakes on its word at ±8%, and on no word one symbol away."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from behavioral.errors import InputError
from wur.captures import Capture, open_capture, pulse_capture
from wur.channel import Channel
from wur.detect import detect
from wur.learn import learn_receiver

RATE = 100e3
SPACING = 0.11
CLOCKS = (0.92, 1.0, 1.08)
WORDS = ("011010001110010110110001", "100101110001101001001110", "000000000000000000000000")


def on_air(packets, seed=0, snr_db=32):
    pulses = np.vstack([packet + 0.02 + SPACING * slot for slot, packet in enumerate(packets)])
    channel = Channel(snr_db, carrier_offset=11e3, jitter=4e-6)
    return channel.receive(pulses, RATE, SPACING * len(packets) + 0.02, seed)


def woken(receiver, packets, engine):
    wakes = detect(receiver, on_air(packets, seed=1), engine).wakes
    return ((wakes - 0.02) // SPACING).astype(int).tolist()


def flips(word):
    return [word[:i] + "10"[int(word[i])] + word[i + 1 :] for i in range(len(word))]


@pytest.mark.parametrize("word", WORDS)
def test_only_the_learned_word_wakes(device, word, engine):
    receiver = learn_receiver(on_air([device(word)] * 3))
    packets = [device(bits) * clock for bits in (word, *flips(word)) for clock in CLOCKS]
    assert woken(receiver, packets, engine) == [0, 1, 2]


def test_a_frame_heard_once_is_found(device):
    receiver = learn_receiver(on_air([device(WORDS[0])]))
    assert receiver.pulses == pytest.approx(device(WORDS[0]), abs=80e-6)


@pytest.mark.parametrize("word", ["01101001100000001011101101100", "11101001000101100000010011011"])
def test_an_added_or_missing_pulse_is_noticed_anywhere(keyed, word, engine):
    def frame(bits):
        return keyed("".join(bit + "0" for bit in bits), 250e-6)

    receiver = learn_receiver(on_air([frame(word)] * 2))
    packets = [frame(bits) * clock for bits in (word, *flips(word)) for clock in CLOCKS]
    assert woken(receiver, packets, engine) == [0, 1, 2]


def test_a_part_ignores_the_rest_of_the_frame(device, engine):
    word = WORDS[0]
    whole = device(word)
    receiver = learn_receiver(on_air([whole] * 3), 0.02, 0.02 + whole[-5, 1])
    assert len(receiver.pulses) == len(whole) - 4
    packets = [whole, device(flips(word)[-1]), device(flips(word)[8])]
    assert woken(receiver, packets, engine) == [0, 1]


def test_a_part_that_recurs_in_its_frame_wakes_once(keyed, engine):
    frame = keyed("1000" * 14 + "1110" * 3 + "10001110" * 3 + "1", 320e-6)
    receiver = learn_receiver(on_air([frame] * 3), 0.02, 0.02 + frame[7, 1])
    assert woken(receiver, [frame] * 2, engine) == [0, 1]


def test_a_short_word_is_not_mistaken_for_its_repeats(keyed):
    word = keyed("111010001110111010001000", 400e-6)
    capture = Channel(40).receive(word, RATE, 0.08, starts=[0.02, 0.04, 0.06])
    assert learn_receiver(capture).frame_times[:, 0] == pytest.approx([0.02, 0.04, 0.06], abs=1e-4)


@pytest.mark.parametrize(
    "lead", ["111000" * 4, "1" * 24 + "0", "1000000"], ids=["sync pulses", "leader", "sync gap"]
)
@pytest.mark.parametrize("cropped", [False, True])
def test_repeats_with_no_gap_between_them_each_wake_it(keyed, lead, cropped, engine):
    def burst(bits, repeats=4):
        return keyed((lead + "".join("110" if b == "1" else "100" for b in bits)) * repeats, 250e-6)

    word = WORDS[1]
    crop = (0.0199, 0.0201 + burst(word, 1)[-1, 1]) if cropped else ()
    receiver = learn_receiver(on_air([burst(word)]), *crop)
    packets = [burst(word), *(burst(flips(word)[bit]) for bit in (0, 11, 23))]
    assert woken(receiver, packets, engine) == [0] * 4


def test_it_asks_for_no_more_silence_than_the_repeats_have(keyed, engine):
    frame = "".join("000100" if bit == "1" else "100000" for bit in WORDS[0])
    burst = keyed((frame + "0" * 15) * 3, 180e-6)
    assert woken(learn_receiver(on_air([burst])), [burst], engine) == [0] * 3


def test_a_run_that_recurs_inside_a_lone_frame_is_not_taken_for_it(keyed):
    bits = ("0" * 13 + "1") * 2 + "0110100110"
    frame = keyed("".join("10" if bit == "1" else "01" for bit in bits), 300e-6)
    assert len(learn_receiver(on_air([frame])).pulses) == len(frame)


def test_the_stored_frame_is_learned_without_the_noise_before_it(data_folder, engine):
    noisy, alone = (
        open_capture(data_folder / "recordings" / f"{name}.sub")
        for name in ("noise_then_frame", "frame_alone")
    )
    receiver = learn_receiver(noisy)
    assert len(receiver.pulses) == 29
    assert len(detect(receiver, alone, engine).wakes) == 1


@pytest.mark.parametrize("weak_db", [-9, -15])
def test_a_weak_transmitter_hides_no_frame_of_a_strong_one(keyed, weak_db, engine):
    frame = keyed("".join("1110" if bit == "1" else "1000" for bit in WORDS[0]) + "1", 350e-6)
    starts = 0.1 + 0.045 * np.arange(11)
    other = keyed(("110" * 5 + "100" * 4) * 45, 470e-6) + 0.03
    strong, weak = (
        np.concatenate([values for _, values in capture.read(0)]).view(np.complex64)
        for capture in (
            Channel(48, 20e3).receive(frame, RATE, 0.7, starts=starts),
            Channel(carrier_offset=-9e3).receive(other, RATE, 0.7),
        )
    )
    both = Capture.from_samples(strong + 10 ** (weak_db / 20) * weak, RATE)
    for teacher in (both, Capture.from_samples(strong, RATE)):
        wakes = detect(learn_receiver(teacher), both, engine).wakes
        assert wakes - starts == pytest.approx([frame[-1, 1] + 2e-3] * 11, abs=2e-3)


def test_manchester_repeats_that_share_a_pulse_each_wake_it(keyed, engine):
    def burst(bits):
        return keyed("".join("10" if bit == "1" else "01" for bit in bits) * 3, 400e-6)

    word = "1" + WORDS[0] + "0"
    packets = [burst(bits) for bits in (word, flips(word)[0], flips(word)[-1])]
    assert woken(learn_receiver(on_air([burst(word)])), packets, engine) == [0] * 3


def test_a_frame_that_the_recording_cuts_is_not_learned(keyed):
    frame = keyed("".join("1110" if bit == "1" else "1000" for bit in WORDS[0]) + "1", 350e-6)
    twice = Channel(40, 9e3).receive(frame, RATE, 0.09, starts=[0.02, 0.065])
    assert len(learn_receiver(twice).pulses) == 25
    once = Channel(40, 9e3).receive(frame, RATE, 0.045, starts=[0.02])
    with pytest.raises(InputError, match=r"end of the recording cuts it.*--start 0\.0[12]"):
        learn_receiver(once)
    assert len(learn_receiver(once, 0.02, 0.045).pulses) == 18


def test_a_receiver_that_does_not_wake_is_refused(keyed):
    frame = keyed("".join("1110000" if bit == "1" else "1000000" for bit in WORDS[0]), 400e-6)
    click = frame[10, 1] + [0.6e-3, 0.8e-3]
    pulses = np.sort([*frame.ravel(), *click]).reshape(-1, 2)
    with pytest.raises(InputError, match=r"wakes on 0 of the 1 frames.*glitch"):
        learn_receiver(on_air([pulses], snr_db=45))


@pytest.mark.parametrize(("shift", "baud"), [(50e3, 8e3), (5e3, 2e3), (20e3, 20e3)])
@pytest.mark.parametrize("bursts", [1, 12])
def test_fsk_is_refused_as_fsk(shift, baud, bursts):
    random = np.random.default_rng(0)
    bits = np.repeat(random.choice([-1, 1], 120), round(250e3 / baud))
    burst = np.exp(2j * np.pi * np.cumsum(12e3 + shift * bits) / 250e3)
    iq = np.concatenate(
        [np.pad(burst, (9000, 5000 * (k % 3))) for k in range(bursts)] + [[0] * 9000]
    )
    iq += random.normal(0, 0.05, (len(iq), 2)) @ [1, 1j]
    with pytest.raises(InputError, match="this is FSK"):
        learn_receiver(Capture.from_samples(iq, 250e3))


def test_noise_holds_no_frame():
    with pytest.raises(InputError, match="found no frame"):
        learn_receiver(Channel(10).receive([[0, 1e-3]], RATE, 1.0, starts=[]))


@pytest.mark.parametrize("seed", range(4))
def test_noise_that_another_receiver_has_sliced_holds_no_frame(seed):
    durations = 60e-6 + np.random.default_rng(seed).exponential(150e-6, (1000, 2))
    with pytest.raises(InputError, match="found no frame"):
        learn_receiver(pulse_capture((durations * [1, -1]).ravel()))


@given(
    st.lists(st.sampled_from([30, 100, 300, 320, 600, 900, 4000, 11_000, 90_000]), max_size=50),
    st.integers(1, 4),
    st.none() | st.floats(0, 1),
)
def test_any_durations_are_refused_or_wake_their_receiver(engine, durations, repeats, crop):
    signed = np.tile([300, *durations], repeats) * 1e-6
    capture = pulse_capture([-0.01, *(signed * np.resize([1, -1], len(signed))), -0.05])
    try:
        receiver = learn_receiver(capture, crop and crop * capture.duration)
    except InputError as error:
        assert str(error).startswith("pulses")
    else:
        assert len(detect(receiver, capture, engine).wakes) > 0


def test_a_frame_of_the_greatest_length_runs(keyed, engine):
    bits = np.random.default_rng(0).random(220) < 0.5
    frame = keyed("".join("110" if bit else "100" for bit in bits), 160e-6)
    receiver = learn_receiver(on_air([frame]))
    assert (len(receiver.pulses), woken(receiver, [frame], engine)) == (220, [0])


@pytest.mark.parametrize("repeats", [1, 3])
def test_a_frame_keeps_its_bytes_together(keyed, repeats):
    chips = ["".join("110" if bit == "1" else "100" for bit in f"{byte:09b}") for byte in b"radio"]
    assert len(learn_receiver(on_air([keyed("000000".join(chips), 250e-6)] * repeats)).pulses) == 45


def test_timing_beyond_the_timers_is_refused_with_their_range(keyed):
    fast = keyed("10001110" * 8, 20e-6)
    with pytest.raises(InputError, match=r"needs a timer of .* they span .* to "):
        learn_receiver(Channel(40).receive(fast, 2e6, 0.01, starts=[0.002, 0.006]))


def test_an_overlong_frame_asks_for_a_part(keyed):
    frame = keyed("10001110" * 150, 200e-6)
    with pytest.raises(InputError, match=r"300 pulses.*--start and --end"):
        learn_receiver(Channel(40).receive(frame + 0.02, RATE, 0.3))


def test_near_misses_tell_where_a_word_went_wrong(keyed, engine):
    def frame(bits):
        return keyed("".join("100" + "00" * int(bit) for bit in bits) + "1", 500e-6)

    word = WORDS[0]
    receiver = learn_receiver(on_air([frame(word)] * 2))
    packets = [frame(flips(word)[20]), frame(word), frame(flips(word)[12])]
    detection = detect(receiver, on_air(packets), engine, details=True)
    assert len(detection.wakes) == 1
    assert [miss.reached for miss in detection.near_misses()] == [20, 12]
    labels = [text.get_text() for text in detection.plot().axes[2].texts]
    assert labels == ["20/25", "12/25"]
