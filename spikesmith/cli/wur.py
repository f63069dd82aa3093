"""The wake-up receiver's commands."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from behavioral.errors import InputError
from behavioral.quantities import format_quantity
from spikesmith.cli.engine_options import ConditionOptions, EngineOptions
from spikesmith.cli.options import (
    Count,
    Duration,
    Frequency,
    Instant,
    Json,
    OutputFile,
    PlotFile,
    Seed,
    quantity,
)
from spikesmith.cli.output import emit, note, save_plot, text_table
from spikesmith.cli.progress import show_progress
from spikesmith.engines import make_engine

if TYPE_CHECKING:
    from wur.captures import Capture
    from wur.channel import Channel
    from wur.receiver import Receiver

CaptureFile = Annotated[
    Path,
    Parameter(
        help="A recording: .cu8 .cs8 .cs16 .cf32 .complex* .wav .sigmf* .ook .sub, or - (a pipe).",
        allow_leading_hyphen=True,
    ),
]
ReceiverFile = Annotated[Path, Parameter(help="A file from `wur design` or `wur learn`.")]
CalibrationFile = Annotated[
    Path | None, Parameter(help="Size the cells from this calibration, not the shipped one.")
]
Offset = Annotated[float, quantity("Hz", signed=True)]


@Parameter(name="*", group="Capture options")
@dataclass(frozen=True, kw_only=True)
class CaptureOptions:
    start: Annotated[Instant | None, Parameter(help="From this time in the file.")] = None
    end: Annotated[Instant | None, Parameter(help="Up to this time in the file.")] = None
    sample_rate: Annotated[
        Frequency | None, Parameter(help="Default: from the metadata, or a name like x_250k.cu8.")
    ] = None
    format: Annotated[str | None, Parameter(help="Default: the file's ending; cu8 for a pipe.")] = (
        None
    )

    def open(self, path: Path) -> "Capture":
        from wur.captures import open_capture

        return open_capture(path, self.sample_rate, self.format)


@Parameter(name="*", group="Channel options")
@dataclass(frozen=True, kw_only=True)
class ChannelOptions:
    carrier_offset: Annotated[Offset, Parameter(help="From the band's centre.")] = 0.0
    clock_error: Annotated[float, Parameter(help="0.02 stretches the packet by 2%.")] = 0.0
    jitter: Annotated[Instant, Parameter(help="RMS error of each pulse's position.")] = 0.0
    rice_factor: Annotated[float, Parameter(help="Fading: 0 is Rayleigh, inf none.")] = math.inf
    doppler: Annotated[Frequency, Parameter(help="How fast the fading changes.")] = 1.0
    blocker_db: Annotated[float, Parameter(help="A steady carrier, against ours.")] = -math.inf
    blocker_offset: Annotated[Offset, Parameter(help="That carrier's offset.")] = 1e3
    traffic_rate: Annotated[float, Parameter(help="Foreign OOK frames a second.")] = 0.0
    traffic_db: Annotated[float, Parameter(help="Their level, against ours.")] = 0.0

    def build(self, snr_db: float = math.inf) -> "Channel":
        from wur.channel import Channel

        return Channel(snr_db, **asdict(self))


_WHOLE_CAPTURE, _CLEAR_CHANNEL = CaptureOptions(), ChannelOptions()


def design(
    *,
    address: int,
    slot: Duration,
    out: OutputFile,
    calibration: CalibrationFile = None,
    json: Json = False,
) -> None:
    """Design the receiver for one of 64 addresses, and print the pulses that wake it.

    Parameters
    ----------
    address
        From 0 to 63.
    slot
        The length of a pulse, from 100us to 10ms.
    out
        The receiver's network file.
    """
    from wur.design import design_receiver

    sizing = ConditionOptions(calibration=calibration).load_calibration()
    receiver = design_receiver(address, slot, sizing)
    receiver.save(out)
    starts = ", ".join(format_quantity(start, "s", 4) for start in receiver.pulses[:, 0])
    text = f"Send pulses of {format_quantity(slot, 's')} at {starts}."
    emit(json, _summary(receiver), f"{out}: {len(receiver.network.nodes)} cells. {text}")


def learn(
    capture: CaptureFile,
    /,
    *,
    out: OutputFile,
    word: Count | None = None,
    plot: PlotFile = None,
    source: CaptureOptions = _WHOLE_CAPTURE,
    calibration: CalibrationFile = None,
    json: Json = False,
) -> None:
    """List the words in a recording, make a receiver for one, and check it on the recording.

    Parameters
    ----------
    out
        The receiver's network file.
    word
        The word's number in the list. Default: the first word of the most repeated transmitter.
    """
    from wur.learn import learn as learn_word

    sizing = ConditionOptions(calibration=calibration).load_calibration()
    recording = source.open(capture)
    lesson = learn_word(recording, source.start, source.end, sizing, show_progress, word=word)
    receiver = lesson.receiver
    receiver.save(out)
    lines = [
        f"{out}: {len(receiver.network.nodes)} cells for a frame of {len(receiver.pulses)} pulses "
        f"in {format_quantity(receiver.pulses[-1, 1], 's')}.",
        lesson.summary(),
        "No other word was heard."
        if len(lesson.words) == 1
        else f"Other words were heard. Choose one with --word:\n{text_table(*lesson.table())}",
    ]
    emit(json, {**_summary(receiver), **lesson.as_dict()}, "\n".join(lines))
    save_plot(lesson, plot)


def detect(
    network: ReceiverFile,
    capture: CaptureFile,
    /,
    *,
    source: CaptureOptions = _WHOLE_CAPTURE,
    plot: PlotFile = None,
    device_noise: bool = False,
    options: EngineOptions = EngineOptions(),
    json: Json = False,
) -> None:
    """Run a receiver on a recording or a pipe, and print each wake as it happens.

    Parameters
    ----------
    device_noise
        Switch on the models' shot and kT/C noise.
    """
    from wur.detect import detect as detect_wakes
    from wur.receiver import Receiver

    receiver, recording = Receiver.load(network), source.open(capture)

    def tell(time: float) -> None:
        if not json:
            show_progress.clear()
            print(f"wake at {time:.6f} s", flush=True)
        elif recording.samples is None:
            note(f"wake at {time:.6f} s")

    detection = detect_wakes(
        receiver,
        recording,
        options.build(),
        source.start,
        source.end,
        details=plot is not None,
        mismatch_seed=options.mismatch_seed,
        device_noise=device_noise,
        on_wake=tell,
        progress=show_progress,
    )
    result: dict[str, Any] = {"wakes_s": detection.wakes}
    if plot:
        save_plot(detection, plot)
        result["near_misses"] = [miss._asdict() for miss in detection.near_misses()]
    count = len(detection.wakes)
    emit(json, result, f"{count} wake{'' if count == 1 else 's'}")


def transmit(
    network: ReceiverFile,
    /,
    *,
    out: OutputFile,
    sample_rate: Frequency | None = None,
    repeats: Count = 1,
    silence: Instant | None = None,
    snr_db: float | None = None,
    transmit_dbm: float = 0.0,
    path_loss_db: float | None = None,
    noise_figure_db: float = 10.0,
    channel: ChannelOptions = _CLEAR_CHANNEL,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Write the packet that wakes a receiver as an IQ file, clean or through a channel.

    Parameters
    ----------
    out
        The IQ file; its ending names the format.
    sample_rate
        Also the noise bandwidth. Default: from a name like x_250k.cu8.
    silence
        Before, between and after the repeats. Default: the packet's length.
    snr_db
        Add white noise, to this Ep/N0.
    transmit_dbm
        For --path-loss-db: the power during a pulse.
    path_loss_db
        Add the thermal noise that goes with this loss, in place of --snr-db.
    noise_figure_db
        For --path-loss-db: the front end's noise figure.
    """
    from wur.channel import link_snr_db, pulse_width
    from wur.receiver import Receiver
    from wur.transmitter import transmit as write_packets

    pulses = Receiver.load(network).pulses
    if path_loss_db is not None:
        if snr_db is not None:
            raise InputError("give --snr-db or --path-loss-db, not both")
        snr_db = link_snr_db(transmit_dbm, path_loss_db, noise_figure_db, pulse_width(pulses))
    air = channel.build(math.inf if snr_db is None else snr_db)
    starts = write_packets(pulses, out, sample_rate, air, repeats, silence, seed, show_progress)
    noise = "no noise" if snr_db is None else f"Ep/N0 {snr_db:.1f} dB"
    text = f"{out}: {repeats} packet{'' if repeats == 1 else 's'} from {starts[0]:g} s, {noise}"
    emit(json, {"starts_s": starts, "snr_db": snr_db}, text)


def evaluate(
    network: ReceiverFile,
    /,
    *,
    plot: PlotFile = None,
    packets: Count = 5000,
    hours: float = 3.0,
    samples_per_slot: Count = 8,
    noise_figure_db: float = 10.0,
    device_noise: bool = False,
    baselines: Annotated[bool, Parameter(negative="--no-baselines")] = True,
    channel: ChannelOptions = _CLEAR_CHANNEL,
    options: ConditionOptions = ConditionOptions(),
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Measure an address receiver's misses, ROC, false wakes and latency, beside its rivals.

    Parameters
    ----------
    packets
        The most that are sent at each SNR.
    hours
        Simulated time over which false wakes are counted.
    samples_per_slot
        The noise bandwidth, times the slot.
    noise_figure_db
        The front end's, for the sensitivity in dBm.
    device_noise
        Switch on the models' shot and kT/C noise.
    baselines
        Also run a soft correlator, a hard one and a chain of SLIF filters.
    """
    from wur.evaluation.measure import evaluate as measure
    from wur.receiver import Receiver

    performance = measure(
        Receiver.load(network),
        make_engine("numba", options.load_calibration(), options.conditions()),
        channel.build(),
        packets=packets,
        hours=hours,
        samples_per_slot=samples_per_slot,
        device_noise=device_noise,
        baselines=baselines,
        seed=seed,
        progress=show_progress,
    )
    save_plot(performance, plot)
    table = text_table(*performance.table(noise_figure_db))
    emit(json, performance.as_dict(noise_figure_db), table)


def _summary(receiver: "Receiver") -> dict[str, Any]:
    return {"pulses_s": receiver.pulses, "cells": len(receiver.network.nodes)}
