"""The demo: one receiver, from the antenna to a wake, on equations and on transistors."""

import math
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from behavioral.calibration import default_calibration
from behavioral.energy import EnergyBudget, estimate_energy
from behavioral.errors import InputError
from behavioral.executors import LocalExecutor
from behavioral.progress import Progress, no_progress
from behavioral.recording import Recording
from behavioral.slif.on_cells import CellCurve, cell_curve
from behavioral.stimulus import Floats, Stimulus
from circuits.calibrate.agreement import Agreement
from circuits.calibrate.agreement.pairing import usual_tolerance
from circuits.calibrate.held_out import Score, missed_targets, spot_check, summarise
from circuits.ngspice import start_runs
from circuits.ngspice.library import find_library
from spikesmith.engines import EngineName, make_engine
from spikesmith.front_end.receiver import add_front_end, listen
from wur.captures import Capture
from wur.channel import Channel
from wur.detect import detect
from wur.detection import Detection
from wur.learn import learn_receiver
from wur.receiver import Receiver

RIGHT_WORD, WRONG_WORD = "101100", "101110"
CHANNEL = Channel(snr_db=30.0, carrier_offset=3e3, clock_error=0.02, jitter=5e-6)
CARRIER, LEVEL_DBM = 433.92e6, -60.0
_BIT = 1.6e-3
_SAMPLE_RATE = 100e3
_PACKET_PERIOD = 30e-3
_FAVOURITE_IST = 1e-3
_ISTS = _FAVOURITE_IST * np.array([0.1, 0.5, 1, 1.5, 2, 3])
_FRAMES_SHOWN = 4
_PROGRESS_INTERVAL = 0.2
_EQUATIONS: tuple[EngineName, ...] = ("numba", "brian2")
_TRANSISTORS: tuple[EngineName, EngineName] = ("fastspice", "ngspice")


@dataclass(frozen=True)
class Trial:
    """A stretch of a capture, and how often it should wake the receiver."""

    name: str
    start: float
    end: float
    expected: int
    in_ngspice: bool = False
    """Whether ngspice runs it too, which takes it longer than all the rest of the demo."""


@dataclass(frozen=True)
class Outcome:
    """One trial on each engine."""

    trial: Trial
    detections: Mapping[EngineName, Detection]
    model_energy: EnergyBudget
    transistors: Recording
    """The run on fastspice."""

    @property
    def as_expected(self) -> bool:
        return all(len(found.wakes) == self.trial.expected for found in self.detections.values())


@dataclass(frozen=True)
class FromAntenna:
    """The same packets at `LEVEL_DBM`, heard by the receiver with a front end."""

    equations: Detection
    transistors: Detection
    """On fastspice."""

    @property
    def as_expected(self) -> bool:
        """One wake on each, before the wrong packet comes."""
        heard = self.equations, self.transistors
        return all(len(one.wakes) == 1 and one.wakes[0] < 2 * _PACKET_PERIOD for one in heard)


@dataclass(frozen=True)
class Demo:
    story: str
    receiver: Receiver
    scores: list[Score]
    confirmations: dict[str, Agreement]
    """fastspice against ngspice, on whatever both have run."""
    model_curve: CellCurve
    transistor_curve: CellCurve
    wakes: Floats
    """In the whole capture."""
    overview: Detection
    """The trials and what surrounds them, in detail."""
    outcomes: list[Outcome]
    antenna: FromAntenna | None = None

    @property
    def confirmed(self) -> bool:
        """Whether ngspice gives every spike that fastspice does, and no other."""
        return not any(each.differences for each in self.confirmations.values())

    @property
    def as_expected(self) -> bool:
        trials = all(outcome.as_expected for outcome in self.outcomes)
        trials &= self.antenna is None or self.antenna.as_expected
        return trials and self.confirmed and not missed_targets(summarise(self.scores))


def packet_demo(progress: Progress = no_progress) -> Demo:
    """Learn a remote control's word, then send it and a wrong one through a noisy channel."""
    with _warming_up() as curve:
        story, receiver, capture, trials, air = _packets(progress)
        return _run(story, receiver, capture, trials, curve, progress, air)


def _packets(progress: Progress) -> tuple[str, Receiver, Capture, list[Trial], Capture]:
    progress("learning the word", 0, 0)
    starts = _PACKET_PERIOD * np.arange(1, 4)
    right, wrong = word_pulses(RIGHT_WORD), word_pulses(WRONG_WORD)
    lesson = Channel(snr_db=40).receive(right, _SAMPLE_RATE, 4 * _PACKET_PERIOD, starts=starts)
    sent = np.vstack([right + starts[0], wrong + starts[1]])
    capture = CHANNEL.receive(sent, _SAMPLE_RATE, starts[2], seed=1)
    trials = [
        Trial(name, start - _BIT, start + (len(RIGHT_WORD) + 2) * _BIT, expected, bool(expected))
        for name, start, expected in (
            ("right packet", starts[0], 1),
            ("wrong packet", starts[1], 0),
        )
    ]
    story = (
        f"A receiver learns the pulse-width word {RIGHT_WORD}. That word and then {WRONG_WORD} "
        f"reach it through noise (Ep/N0 {CHANNEL.snr_db:g} dB), from a transmitter whose clock is "
        f"{CHANNEL.clock_error:.0%} off."
    )
    receiver = learn_receiver(lesson, trials[0].start, trials[0].end)
    # At an antenna the only noise that counts is the front end's own.
    air = replace(CHANNEL, snr_db=math.inf).receive(sent, _SAMPLE_RATE, starts[2], seed=1)
    return story, receiver, capture, trials, air


def capture_demo(
    capture: Capture,
    start: float | None = None,
    end: float | None = None,
    progress: Progress = no_progress,
) -> Demo:
    """Learn a recording's frame, find it in the whole file, and check the first on transistors."""
    if capture.samples is None:
        raise InputError("the demo reads its capture several times: give a file, not a pipe")
    with _warming_up() as curve:
        receiver = learn_receiver(capture, start, end, progress=progress)
        first, last = receiver.frame_times[0].tolist()
        margin = receiver.encoder.window
        trial = Trial("first frame", max(first - margin, 0.0), last + margin, 1)
        name = Path(capture.name).name
        story = f"A receiver learns a frame of {len(receiver.pulses)} pulses from {name}."
        return _run(story, receiver, capture, [trial], curve, progress)


def word_pulses(word: str) -> Floats:
    """Start and end of a pulse per bit: three quarters of the bit for 1, a quarter for 0."""
    starts = _BIT * np.arange(len(word))
    widths = np.array([0.75 if bit == "1" else 0.25 for bit in word])
    return np.column_stack([starts, starts + _BIT * widths])


@contextmanager
def _warming_up() -> Iterator[Future[CellCurve]]:
    """The IST curve on fastspice, from a second process.

    On a first run that process compiles fastspice and measures its tables, beside all the rest.
    """
    find_library()
    helper = LocalExecutor(1)
    try:
        yield helper.submit(cell_curve, make_engine("fastspice"), _FAVOURITE_IST, _ISTS)
    finally:
        helper.shutdown(cancel_futures=True)


def _run(
    story: str,
    receiver: Receiver,
    capture: Capture,
    trials: list[Trial],
    curve: Future[CellCurve],
    progress: Progress,
    air: Capture | None = None,
) -> Demo:
    def heard(trial: Trial, name: EngineName, shown: Progress = no_progress) -> Detection:
        engine, stretch = make_engine(name), (trial.start, trial.end)
        return detect(receiver, capture, engine, *stretch, details=True, progress=shown)

    def note_share(_label: str, done: float, total: float) -> None:
        share[:] = done, total

    fast, share = make_engine("numba"), [0.0, 0.0]
    slow = [trial for trial in trials if trial.in_ngspice]
    with start_runs(lambda trial: heard(trial, "ngspice", note_share), slow) as running:
        progress("checking the calibration against ngspice", 0, 0)
        scores = spot_check(default_calibration(), fast)
        model_curve = cell_curve(fast, _FAVOURITE_IST, _ISTS)
        wakes = detect(receiver, capture, fast, progress=progress).wakes
        length = trials[0].end - trials[0].start
        shown = max(trials[0].start - length, 0.0), trials[0].start + _FRAMES_SHOWN * length
        overview = detect(receiver, capture, fast, *shown, details=True)
        progress("the receiver on equations", 0, 0)
        found = {trial: {name: heard(trial, name) for name in _EQUATIONS} for trial in trials}
        if air is not None:
            radio = add_front_end(receiver, CARRIER, progress), air
            played = LEVEL_DBM, trials[0].start, trials[-1].end
            modelled = listen(*radio, fast, *played, details=True, progress=progress)
        progress("preparing fastspice", 0, 0)
        transistor_curve = curve.result()
        for trial in trials:
            found[trial]["fastspice"] = heard(trial, "fastspice", progress)
        antenna = None
        if air is not None:
            solved = listen(*radio, make_engine("fastspice"), *played, progress=progress)
            antenna = FromAntenna(modelled, solved)
        confirmations = _filters_on_both(scores)
        while wait(running, _PROGRESS_INTERVAL).not_done:
            progress("the receiver in ngspice", share[0], share[1])
    for trial, run in zip(slow, running, strict=True):
        found[trial]["ngspice"] = run.result()
        ours, theirs = (found[trial][name].recording for name in _TRANSISTORS)
        assert ours is not None and theirs is not None
        tolerance = usual_tolerance(receiver.network, theirs.spikes)
        confirmations[trial.name] = Agreement(ours, theirs, ours.energy, _TRANSISTORS, tolerance)
    outcomes = [_outcome(receiver, trial, detections) for trial, detections in found.items()]
    curves = model_curve, transistor_curve
    return Demo(story, receiver, scores, confirmations, *curves, wakes, overview, outcomes, antenna)


def _filters_on_both(scores: Sequence[Score]) -> dict[str, Agreement]:
    """The calibration's check has run these in ngspice already."""
    engine, agreements = make_engine("fastspice"), {}
    for score in scores:
        case, truth = score.case, score.agreement
        run = engine.run(case.network, case.stimulus, case.duration)
        agreements[f"{case.name} filter"] = Agreement(
            run, truth.transistors, run.energy, _TRANSISTORS, truth.tolerance, truth.unseen
        )
    return agreements


def _outcome(
    receiver: Receiver, trial: Trial, detections: Mapping[EngineName, Detection]
) -> Outcome:
    heard = detections["fastspice"]
    assert heard.recording is not None
    spikes = {name: np.maximum(times - heard.origin, 0) for name, times in heard.spikes.items()}
    budget = estimate_energy(
        make_engine("numba"), receiver.network, Stimulus(spikes), heard.recording.stop
    )
    return Outcome(trial, detections, budget, heard.recording)
