"""Giving a receiver a front end, and playing a recording into its antenna."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from behavioral.conditions import Conditions
from behavioral.engine import Engine, RunOptions
from behavioral.errors import InputError, UnsupportedError
from behavioral.files import PathLike
from behavioral.front_end import FrontEnd, FrontEndModel
from behavioral.numba_engine import NumbaEngine
from behavioral.progress import Progress, no_progress
from circuits.circuit import Circuit
from circuits.fastspice import FastspiceEngine
from circuits.flat import FlatCircuit
from circuits.front_end.baseband import Baseband
from circuits.front_end.calibration import calibrate_front_end
from circuits.front_end.chip import edge_of, front_parts
from circuits.front_end.sizing import matched, size_front_end
from circuits.ngspice_engine import NgspiceEngine
from wur.captures import Capture
from wur.detect import detect
from wur.detection import Detection
from wur.front_end.antenna import Antenna, check_level
from wur.front_end.link import Link
from wur.front_end.sensitivity import missed, rough_level
from wur.receiver import Receiver

MAX_TRANSISTOR_SECONDS = 60.0
_NOISE_SEED = 0


def add_front_end(receiver: Receiver, carrier: float, progress: Progress = no_progress) -> Receiver:
    """The receiver with a front end that ngspice has sized for this carrier and for its packet."""
    progress("sizing the front end in ngspice", 0, 0)
    design = size_front_end(carrier, receiver.shortest, "fall" in receiver.encoder.inputs)
    return replace(receiver, network=design.before(receiver.network))


def front_end_model(
    receiver: Receiver,
    conditions: Conditions | None = None,
    mismatch_seed: int | None = None,
    progress: Progress = no_progress,
    layout: PathLike | None = None,
) -> FrontEndModel:
    """What ngspice measures of the receiver's front end on one chip. It is kept in the cache.

    With the folder of a `layout` it is the extracted front end. The model's `design` then holds the
    inductor and the capacitor that match that chip, at nominal conditions.
    """
    if (design := receiver.front_end) is None:
        raise InputError(
            "this receiver has no front end: give --carrier to `wur design` or `wur learn`"
        )
    edges = tuple(dict.fromkeys(map(edge_of, receiver.network.inputs)))
    if layout is None:
        return calibrate_front_end(design, conditions, mismatch_seed, edges, progress)
    from circuits.layout.extracted import ExtractedCircuit

    chip, nominal = ExtractedCircuit(Circuit(receiver.network), layout), Conditions()

    def measured(design: FrontEnd, conditions: Conditions, seed: int | None) -> FrontEndModel:
        flat = chip.with_wiring(
            FlatCircuit(tuple(front_parts(design, conditions, edges)), conditions)
        )
        return calibrate_front_end(design, conditions, seed, edges, progress, flat.parts)

    pad = measured(design, nominal, None).detector
    admittance = complex(pad.input_conductance, 2 * np.pi * design.carrier * pad.input_capacitance)
    return measured(matched(design, admittance), conditions or nominal, mismatch_seed)


def weakest_level(receiver: Receiver, progress: Progress = no_progress) -> float:
    """About the level in dBm at which it hears 9 packets in 10. It takes a second."""
    link = Link(receiver, front_end_model(receiver, progress=progress), NumbaEngine())
    level = rough_level(link, 0.1)
    if missed(link, level + 3, 10) > 1:
        raise InputError(
            "behind a front end this receiver does not wake on its own packet, whose pulses "
            "the slicer stretches or merges; leave --carrier out"
        )
    return level


def listen(
    receiver: Receiver,
    capture: Capture,
    engine: Engine,
    level_dbm: float,
    start: float | None = None,
    end: float | None = None,
    *,
    details: bool = False,
    mismatch_seed: int | None = None,
    device_noise: bool = False,
    noise_seed: int | None = None,
    on_wake: Callable[[float], None] | None = None,
    progress: Progress = no_progress,
) -> Detection:
    """As `detect`, with the recording's strongest pulses at `level_dbm` on the antenna.

    fastspice and ngspice run all but the detector's pump as transistors. On other engines the front
    end runs on its equations, always with its noise.
    """
    check_level(level_dbm)
    span = capture.span(start, end)
    layout = getattr(engine, "layout", None)
    model = front_end_model(receiver, engine.conditions, mismatch_seed, progress, layout)
    seed = _NOISE_SEED if noise_seed is None else noise_seed
    antenna = Antenna.playing(receiver, model, capture, level_dbm, span, seed)
    if not isinstance(engine, FastspiceEngine | NgspiceEngine):
        return detect(
            receiver,
            capture,
            engine,
            start,
            end,
            details=details,
            mismatch_seed=mismatch_seed,
            device_noise=device_noise,
            noise_seed=noise_seed,
            on_wake=on_wake,
            progress=progress,
            antenna=antenna,
        )
    if device_noise and isinstance(engine, NgspiceEngine):
        raise UnsupportedError("ngspice's transients have no device noise: use fastspice")
    options = RunOptions(
        keep="all",
        mismatch_seed=mismatch_seed,
        device_noise=device_noise,
        noise_seed=seed,
        progress=progress,
    )
    detection = _on_transistors(receiver, capture, engine, antenna, span, options)
    for wake in detection.wakes.tolist() if on_wake else ():
        on_wake(wake)  # type: ignore[misc]
    return detection


def _on_transistors(
    receiver: Receiver,
    capture: Capture,
    engine: FastspiceEngine | NgspiceEngine,
    antenna: Antenna,
    span: tuple[float, float],
    options: RunOptions,
) -> Detection:
    if span[1] - span[0] > MAX_TRANSISTOR_SECONDS:
        raise InputError(
            f"{capture.name}: transistors hear at most {MAX_TRANSISTOR_SECONDS:g} s at a time; "
            "choose a stretch with --start and --end, or use the numba engine"
        )
    step, origin = antenna.step(capture), max(span[0] - antenna.window, 0.0)
    pieces = list(antenna.drops(capture, *span))
    middles = np.concatenate([time + step * (np.arange(len(each)) + 0.5) for time, each in pieces])
    drops = np.concatenate([each for _, each in pieces])[middles > origin + step / 4]
    times, drops = np.append(0.0, middles[-len(drops) :] - origin), np.append(0.0, drops)
    corners = np.append(True, np.diff(drops) != 0) | np.append(np.diff(drops) != 0, True)

    chip = Baseband(engine.circuit(receiver.network, options.mismatch_seed), antenna.model, options)
    run = chip.advance if isinstance(engine, FastspiceEngine) else chip.in_ngspice
    until = times[-1] + receiver.description.settle
    heard = run(until, times[corners], drops[corners], times)
    rises, falls = (origin + heard.edges.get(edge, np.empty(0)) for edge in ("rise", "fall"))
    encoded = antenna.encoded(origin + until, rises, falls, origin + times, heard.outputs)
    wakes = heard.recording.output_spikes + origin
    return Detection(receiver, wakes, origin, encoded, heard.recording, from_antenna=True)
