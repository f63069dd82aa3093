"""The demo command."""

from pathlib import Path

from behavioral.errors import InputError, SimulationError
from spikesmith.cli.options import REPORT, Frequency, Instant, Json, OutputFolder
from spikesmith.cli.output import emit, save_report
from spikesmith.cli.progress import show_progress


def demo(
    *,
    out: OutputFolder = Path("out/demo"),
    capture: Path | None = None,
    sample_rate: Frequency | None = None,
    format: str | None = None,
    start: Instant | None = None,
    end: Instant | None = None,
    json: Json = False,
) -> None:
    """Wake a receiver on equations and on transistors, and write a report that compares them.

    Parameters
    ----------
    out
        The folder for report.html.
    capture
        A radio recording to use in place of the simulated packets.
    sample_rate
        The recording's sample rate, if its file does not say.
    format
        The recording's format, such as cu8, if its name does not say.
    start
        Where the frame to learn starts. Default: find the repeated frame.
    end
        Where that frame ends.
    """
    from circuits.calibrate.held_out import summarise
    from spikesmith.demo import capture_demo, packet_demo
    from spikesmith.demo_report import demo_report, verdicts
    from wur.captures import open_capture

    if capture is not None:
        recording = open_capture(capture, sample_rate, format)
        result = capture_demo(recording, start, end, show_progress)
    elif all(option is None for option in (sample_rate, format, start, end)):
        result = packet_demo(show_progress)
    else:
        raise InputError("--sample-rate, --format, --start and --end need --capture")
    path = out / REPORT
    trials = {
        outcome.trial.name: {
            "wakes_s": {engine: found.wakes for engine, found in outcome.detections.items()},
            "energy_j": {
                **{
                    engine: found.recording.energy
                    for engine, found in outcome.detections.items()
                    if found.recording and found.recording.energy is not None
                },
                "model": outcome.model_energy.total,
            },
        }
        for outcome in result.outcomes
    }
    save_report(out, lambda: demo_report(result))
    emit(
        json,
        {
            "report": path,
            "calibration": summarise(result.scores),
            "confirmed_in_ngspice": result.confirmed,
            "wakes_s": result.wakes,
            "trials": trials,
            "antenna_wakes_s": result.antenna
            and {
                "numba": result.antenna.equations.wakes,
                "fastspice": result.antenna.transistors.wakes,
            },
        },
        "\n".join([*verdicts(result), f"Report: {path}"]),
    )
    if capture is None and not result.as_expected:
        raise SimulationError(f"the demo did not go as it should: see {path}")
