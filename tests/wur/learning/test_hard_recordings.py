"""Real recordings with noise, glitches, several words or FSK, against their manifest's answers."""

import pytest

from behavioral.errors import InputError
from wur.captures import open_capture
from wur.detect import detect
from wur.learn import learn


@pytest.fixture(scope="module")
def hard(captures):
    return lambda prefix: open_capture(next((captures / "hard").glob(f"{prefix}*")))


@pytest.mark.parametrize(
    ("name", "pulses", "wakes"),
    [("fan_a", 33, 3), ("fan_b", 13, 3), ("weather_a", 48, 1), ("button_a", 25, 4)],
)
def test_the_frame_and_only_the_frame(hard, name, pulses, wakes, engine):
    receiver = learn(hard(name)).receiver
    assert len(receiver.pulses) == pulses
    # Noise has run into the first pulse of the fan's first frame, which may or may not count.
    assert wakes <= len(detect(receiver, hard(name), engine).wakes) <= wakes + (name == "fan_b")


@pytest.mark.parametrize("number", [None, 2, 5])
def test_of_five_sensors_it_wakes_on_one(hard, number, engine):
    lesson = learn(hard("weather_b"), word=number)
    assert len(lesson.words) == 5
    wakes = detect(lesson.receiver, lesson.capture, engine).wakes
    # Each sensor sends three repeats with no gap, in its own fifth of the recording.
    assert (wakes // (lesson.capture.duration / 5) + 1).tolist() == [lesson.number] * 3


def test_a_button_is_learned_and_not_the_release_word_that_all_send(hard, engine):
    button, release = (learn(hard("button_a"), word=word).receiver for word in (None, 2))
    assert len(button.pulses) == len(release.pulses) == 25
    assert len(detect(button, hard("button_b"), engine).wakes) == 0
    assert len(detect(release, hard("button_b"), engine).wakes) == 4


@pytest.mark.parametrize("name", ["button_a", "button_b"])
def test_the_buzz_before_a_press_is_no_word(hard, name):
    assert [word.size for word in learn(hard(name)).words] == [25, 25]


def test_the_thermostat_is_refused_as_fsk(hard):
    with pytest.raises(InputError, match="this is FSK"):
        learn(hard("thermostat"))
