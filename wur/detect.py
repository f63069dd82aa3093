"""Running a receiver over a capture, in constant memory."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from behavioral.engine import Engine
from behavioral.errors import InputError
from behavioral.progress import Progress, no_progress
from behavioral.recording import Recording
from behavioral.stimulus import Floats, Stimulus
from wur.captures import Capture
from wur.detection import Detection
from wur.encoder import Encoded, Encoder
from wur.front_end.antenna import Antenna
from wur.receiver import Receiver

MAX_DETAILED_SPIKES = 200_000
_BATCH_SPIKES = 20_000
_BATCH_CHUNKS = 256
_TRACE_POINTS = 100_000
_PIPE_TRACE_SECONDS = 60.0


def detect(
    receiver: Receiver,
    capture: Capture,
    engine: Engine,
    start: float | None = None,
    end: float | None = None,
    *,
    details: bool = False,
    record: Sequence[str] = (),
    sample_interval: float | None = None,
    mismatch_seed: int | None = None,
    device_noise: bool = False,
    noise_seed: int | None = None,
    on_wake: Callable[[float], None] | None = None,
    progress: Progress = no_progress,
    antenna: Antenna | None = None,
) -> Detection:
    """The times at which a receiver wakes on the pulses from `start` to `end` of a capture.

    `details` keeps the envelope and every cell's spikes, for a plot. `on_wake` hears of each
    wake as soon as it is known. An `antenna` takes the place of the receiver's encoder.
    """
    first, last = capture.span(start, end)
    details = details or bool(record)
    encoder = antenna or receiver.encoder
    origin = max(0.0, first - encoder.window)
    wakes: list[Floats] = [np.empty(0)]
    kept: list[tuple[Encoded, Recording]] = []
    spike_count = 0
    batches = _batches(receiver, encoder, capture, first, last, details)
    with engine.start(
        receiver.network,
        keep="all" if details else "outputs",
        record=record,
        sample_interval=sample_interval,
        mismatch_seed=mismatch_seed,
        device_noise=device_noise,
        noise_seed=noise_seed,
        progress=progress if (last - first) < 10 else no_progress,
    ) as run:
        # A pipe is read in this thread, where Ctrl-C can interrupt the wait for it.
        for batch in batches if capture.samples is None else _ahead(batches):
            spike_count += sum(map(len, batch.spikes.values()))
            if details and spike_count > MAX_DETAILED_SPIKES:
                raise InputError(
                    f"{capture.name}: a plot holds {MAX_DETAILED_SPIKES:,} spikes, which end at "
                    f"{batch.stop:.3g} s; choose a stretch with --start and --end"
                )
            spikes = {name: np.maximum(t - origin, run.time) for name, t in batch.spikes.items()}
            recording = run.advance(max(batch.stop - origin, run.time), Stimulus(spikes))
            wakes.append(recording.output_spikes + origin)
            for wake in wakes[-1].tolist() if on_wake else ():
                on_wake(wake)  # type: ignore[misc]
            kept += [(batch, recording)] if details else []
            if capture.samples is not None:
                progress("detecting", min(batch.stop, last) - first, last - first)
    detection = Detection(receiver, np.concatenate(wakes), origin, from_antenna=bool(antenna))
    if not details:
        return detection
    encoded, recordings = zip(*kept, strict=True)
    return replace(detection, encoded=Encoded.join(encoded), recording=Recording.join(recordings))


def _batches(
    receiver: Receiver,
    encoder: Encoder | Antenna,
    capture: Capture,
    first: float,
    last: float,
    trace: bool,
) -> Iterator[Encoded]:
    """The cropped spikes, in pieces worth a call of the engine. The last allows time to wake."""
    earliest = first + encoder.latency - encoder.window
    latest = last + encoder.latency + encoder.window
    shown = _PIPE_TRACE_SECONDS if last == math.inf else last - first
    waiting: list[Encoded] = []
    count = 0
    for part in encoder.stream(capture, first, last, trace):
        if count >= _BATCH_SPIKES or len(waiting) >= _BATCH_CHUNKS:
            yield Encoded.join(waiting)
            waiting, count = [], 0
        part = part.between(earliest, latest)
        if trace:
            part = part.thinned(first, last, shown / _TRACE_POINTS)
        waiting.append(part)
        count += len(part.heights)
        if capture.samples is None:
            yield waiting.pop()
    tail = Encoded.join(waiting or [part.between(0.0, 0.0)])
    yield replace(tail, stop=min(tail.stop, latest) + receiver.description.settle)


def _ahead(batches: Iterator[Encoded]) -> Iterator[Encoded]:
    """Encode the next batch in a second thread while the engine runs this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            yield batch
