"""The wake-up receiver's commands."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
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
    OutputPage,
    PlotFile,
    Seed,
    page_of,
    quantity,
)
from spikesmith.cli.output import emit, note, save_plot, text_table
from spikesmith.cli.progress import show_progress
from spikesmith.engines import make_engine

if TYPE_CHECKING:
    from wur.captures import Capture
    from wur.channel import Channel
    from wur.detection import Detection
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
Carrier = Annotated[
    Frequency | None,
    Parameter(help="Add a radio front end for this carrier, from 100MHz to 1GHz."),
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
_REPORTED_CHIPS = 10
_TARGET_DBM = -70.0


def design(
    *,
    address: int,
    slot: Duration,
    out: OutputFile,
    carrier: Carrier = None,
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
    receiver, front_end = _with_front_end(design_receiver(address, slot, sizing), carrier)
    receiver.save(out)
    starts = ", ".join(format_quantity(start, "s", 4) for start in receiver.pulses[:, 0])
    text = f"Send pulses of {format_quantity(slot, 's')} at {starts}.{front_end}"
    emit(json, _summary(receiver), f"{out}: {len(receiver.network.nodes)} cells. {text}")


def learn(
    capture: CaptureFile,
    /,
    *,
    out: OutputFile,
    word: Count | None = None,
    carrier: Carrier = None,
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
    receiver, front_end = _with_front_end(lesson.receiver, carrier)
    receiver.save(out)
    lines = [
        f"{out}: {len(receiver.network.nodes)} cells for a frame of {len(receiver.pulses)} pulses "
        f"in {format_quantity(receiver.pulses[-1, 1], 's')}.",
        lesson.summary(),
        "No other word was heard."
        if len(lesson.words) == 1
        else f"Other words were heard. Choose one with --word:\n{text_table(*lesson.table())}",
    ]
    emit(json, {**_summary(receiver), **lesson.as_dict()}, "\n".join(lines) + front_end)
    save_plot(lesson, plot)


def detect(
    network: ReceiverFile,
    capture: CaptureFile,
    /,
    *,
    source: CaptureOptions = _WHOLE_CAPTURE,
    level_dbm: float | None = None,
    plot: PlotFile = None,
    device_noise: bool = False,
    options: EngineOptions = EngineOptions(),
    json: Json = False,
) -> None:
    """Run a receiver on a recording or a pipe, and print each wake as it happens.

    Parameters
    ----------
    level_dbm
        Play it into the front end's antenna, with its strongest pulses at this available power.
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

    hear: Callable[..., Detection] = partial(detect_wakes, receiver, recording, options.build())
    if level_dbm is not None:
        from spikesmith.front_end.receiver import listen

        hear = partial(listen, receiver, recording, options.build(), level_dbm)
    elif receiver.front_end:
        note("With no --level-dbm, the ideal encoder takes the place of the front end.")
    detection = hear(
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
    report: OutputPage | None = None,
    chips: int | None = None,
    packets: Count = 5000,
    hours: float = 3.0,
    samples_per_slot: Count = 8,
    device_noise: bool = False,
    baselines: Annotated[bool, Parameter(negative="--no-baselines")] = True,
    channel: ChannelOptions = _CLEAR_CHANNEL,
    options: ConditionOptions = ConditionOptions(),
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Measure a receiver's sensitivity, false wakes and latency.

    With a front end it gives dBm and the whole power. An address receiver without one is compared
    with rivals, in Ep/N0.

    Parameters
    ----------
    report
        With a front end: write its data sheet to this .html file, or into this folder.
    chips
        With a front end: mismatched chips for the yield. Default: 10 with --report, else none.
    packets
        The most that are sent at each level.
    hours
        Simulated time over which false wakes are counted.
    samples_per_slot
        With no front end: the noise bandwidth, times the slot.
    device_noise
        Switch on the models' shot and kT/C noise.
    baselines
        With no front end: also run a soft correlator, a hard one and a chain of SLIF filters.
    """
    from wur.evaluation.measure import evaluate as measure
    from wur.receiver import Receiver

    receiver = Receiver.load(network)
    engine = make_engine("numba", options.load_calibration(), options.conditions())
    if receiver.front_end:
        from spikesmith.front_end.data_sheet import data_sheet
        from spikesmith.front_end.report import data_sheet_report

        sheet = data_sheet(
            receiver,
            engine,
            channel.build(),
            packets=packets,
            hours=hours,
            chips=_REPORTED_CHIPS * bool(report) if chips is None else chips,
            device_noise=device_noise,
            seed=seed,
            progress=show_progress,
        )
        save_plot(sheet, plot)
        text = text_table(["Simulated, with 95% intervals", ""], sheet.rows())
        if report:
            text += f"\nData sheet: {data_sheet_report(sheet).save(page_of(report))}"
        return emit(json, sheet.as_dict(), text)
    if report or chips:
        raise InputError("--report and --chips need a front end: give --carrier to `wur design`")
    performance = measure(
        receiver,
        engine,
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
    table = text_table(*performance.table())
    return emit(json, performance.as_dict(), table)


def _with_front_end(receiver: "Receiver", carrier: float | None) -> "tuple[Receiver, str]":
    """The receiver, and the lines that describe its front end if it is to have one."""
    if carrier is None:
        return receiver, ""
    from spikesmith.front_end.receiver import add_front_end, weakest_level

    receiver = add_front_end(receiver, carrier, show_progress)
    design, level = receiver.front_end, weakest_level(receiver, show_progress)
    assert design is not None
    if level > _TARGET_DBM:
        note(f"At this carrier and pulse length the front end does not reach {_TARGET_DBM:g} dBm.")
    return receiver, (
        f"\nMatch the antenna at {format_quantity(carrier, 'Hz', 6)} with "
        f"{format_quantity(design.shunt, 'F')} to ground and "
        f"{format_quantity(design.inductance, 'H', 4)} to the pad. "
        f"It hears 9 packets in 10 at about {level:.0f} dBm."
    )


def _summary(receiver: "Receiver") -> dict[str, Any]:
    summary = {"pulses_s": receiver.pulses, "cells": len(receiver.network.nodes)}
    if design := receiver.front_end:
        match = {"inductance_h": design.inductance, "shunt_capacitance_f": design.shunt}
        summary |= {"carrier_hz": design.carrier, **match}
    return summary
