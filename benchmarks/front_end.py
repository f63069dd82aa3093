"""The receiver from its antenna on, at 433.92 MHz and a 1 ms slot unless a part says otherwise."""

import argparse
import math
from dataclasses import replace
from pathlib import Path

import numpy as np

import spikesmith as ss
from behavioral.engine import RunOptions
from behavioral.front_end import watts_of
from behavioral.plotting import GUIDE_COLOR, label_axis, new_figure
from behavioral.quantities import format_quantity
from behavioral.rates import Proportion
from circuits.circuit import Circuit
from circuits.front_end.baseband import Baseband, Heard
from circuits.front_end.bench import Bench
from circuits.front_end.calibration import calibrate_front_end, pump_of
from circuits.front_end.carrier import carrier_run
from circuits.front_end.chip import ENVELOPE
from circuits.front_end.sizing import SLICER_UNITS, size_front_end
from spikesmith.cli.output import text_table
from spikesmith.front_end.chips import ALLOWED_LOSS_DB, chip_trials, yield_of
from spikesmith.front_end.receiver import front_end_model
from spikesmith.front_end.transistor_link import TransistorLink, keyed
from wur.addresses import address_pulses
from wur.front_end.link import Link
from wur.front_end.sensitivity import MissCurve, miss_curve, missed, rough_level

CARRIER, SLOT = 433.92e6, 1e-3
_BATCH, _MODELLED, _IDLE = 10, 2000, 3.0


def link_of(carrier: float = CARRIER, slot: float = SLOT, units: int = SLICER_UNITS) -> Link:
    receiver = ss.design_receiver(0, slot)
    design = size_front_end(carrier, slot, units=units)
    receiver = replace(receiver, network=design.before(receiver.network))
    return Link(receiver, front_end_model(receiver), ss.make_engine("numba"), seed=18)


def levels(options: argparse.Namespace) -> None:
    """The detector's model against the antenna, the match and a whole pump under a carrier."""
    random = np.random.default_rng(23)
    # A long pump settles soon enough only under a strong carrier.
    pumps = (100e-6, True, -70), (100e-6, False, -30), (SLOT, False, -30)
    for pulse, falls, lowest in pumps:
        design = size_front_end(CARRIER, pulse, falls)
        model, bench = calibrate_front_end(design), Bench(design, ss.Conditions())
        detector, pump = model.detector, pump_of(bench, model.amplifier.input_capacitance)[1]
        slowest = 5 * detector.resistance * (detector.capacitance + pump.load)
        print(f"A pump of {design.detector['pairs']} pairs")
        for level in np.arange(lowest, 0, 10) + random.uniform(0, 10, -lowest // 10):
            duration = slowest if level < -30 else 0.25e-6 * design.detector["pairs"]
            waves, last = carrier_run(bench, pump, level, duration), 20 / CARRIER
            before, truth = (
                -waves.integral(f"v({ENVELOPE})", end - last, end) / last
                for end in (0.7 * duration, duration)
            )
            error = 20 * math.log10(detector.drop(watts_of(level)) / truth)
            print(
                f"{level:6.1f} dBm: {truth * 1e3:8.3f} mV, model {error:+.2f} dB (it moved "
                f"{truth / before - 1:+.1%} in the last 30% of its run)",
                flush=True,
            )


def transistors(options: argparse.Namespace) -> None:
    """Misses with the front end on fastspice, with device noise, and the network on equations."""
    _against_equations(options.packets, is_whole=False)


def whole(options: argparse.Namespace) -> None:
    """Misses with the network on fastspice too, which shares the bias with the front end."""
    _against_equations(options.packets, is_whole=True)


def _against_equations(packets: int, is_whole: bool) -> None:
    link = replace(link_of(), device_noise=True)
    network = link.receiver.network
    if not is_whole:
        load = ss.Network([ss.Node("a", "delay")], inputs=["rise"], outputs=["a"])
        network = link.model.design.before(load)
    chip = TransistorLink(link, Circuit(network))
    idle = chip.idle(_IDLE, 15_000)
    power = format_quantity((idle.recording.energy or 0.0) / _IDLE, "W", 4)
    print(f"Listening on {power}, with {idle.outputs.std() * 1e3:.2f} mV of noise")
    tried = round(rough_level(link), 1) + np.array([-0.4, 0.0, 0.4, 0.8, 1.2])
    each = math.ceil(packets / len(tried) / _BATCH) * _BATCH
    counts = np.zeros(len(tried), int)
    for done in range(_BATCH, each + 1, _BATCH):
        for row, level in enumerate(tried):
            if is_whole:
                counts[row] += chip.missed(level, _BATCH)
                continue
            began = chip.now
            starts, heard = chip.send(level, _BATCH)
            rises = dict.fromkeys(("rise", "strong"), heard.edges["rise"] - began)
            wakes = link.wakes(ss.Stimulus(rises), chip.now - began)
            counts[row] += np.isnan(link.waits(starts - began, wakes)).sum()
        print(f"{counts} of {done} missed at {tried} dBm", flush=True)
    ours = np.array([missed(link, level, _MODELLED) for level in tried])
    columns = (counts, each), (ours, _MODELLED)
    rates = ([Proportion(int(count), sent) for count in misses] for misses, sent in columns)
    rows = zip(tried.round(1), *rates, strict=True)
    print(text_table(("dBm", "missed on fastspice", "on the equations"), rows))
    curves = [MissCurve(tried, misses, np.full(len(tried), sent)) for misses, sent in columns]
    for miss in (0.5, 0.1, 0.02):
        print(f"{miss:.0%} missed at", *(f"{c.level_for(miss).value:.2f} dBm" for c in curves))


def _packet(
    link: Link, level: float, conditions: ss.Conditions, address: int = 0, engine: str = "fastspice"
) -> Heard:
    model = front_end_model(link.receiver, conditions)
    chip = Baseband(Circuit(link.receiver.network, None, conditions), model, RunOptions())
    pulses = address_pulses(address, SLOT) + SLOT
    corners = keyed(pulses, float(model.detector.drop(watts_of(level))), 0.0)
    run = chip.advance if engine == "fastspice" else chip.in_ngspice
    return run(pulses[-1, 1] + link.receiver.description.settle, *corners, np.empty(0))


def extremes(options: argparse.Namespace) -> None:
    """The whole chip on fastspice, network included, at the ends of its conditions and levels."""
    link = link_of()
    for conditions in (
        ss.Conditions(),
        ss.Conditions("ss", 0, 0.81, capacitors="high"),
        ss.Conditions("ff", 70, 0.99, capacitors="low"),
        ss.Conditions("fs", 70, 0.81),
        ss.Conditions("sf", 0, 0.99),
    ):
        wakes = {
            x: len(_packet(link, x, conditions).recording.output_spikes) for x in (-70, -50, -20)
        }
        other = len(_packet(link, -50, conditions, address=1).recording.output_spikes)
        print(f"{conditions}: wakes by dBm {wakes}, and {other} on address 1", flush=True)


def confirmed(options: argparse.Namespace) -> None:
    """One packet at -70 dBm on both transistor engines."""
    link = link_of()
    for engine in ("fastspice", "ngspice"):
        heard = _packet(link, -70, ss.Conditions(), engine=engine)
        spikes, wakes = (
            np.round(t * 1e3, 3) for t in (heard.edges["rise"], heard.recording.output_spikes)
        )
        energy = format_quantity(heard.recording.energy or 0.0, "J", 4)
        print(f"{engine}: spikes at {spikes} ms, wakes at {wakes} ms, {energy}", flush=True)


def chips(options: argparse.Namespace) -> None:
    """Yield, as `wur evaluate --chips` measures it, with each trial."""
    show_chips(link_of(), range(options.seed, options.seed + options.chips))


def show_chips(link: Link, seeds: range, layout: Path | None = None) -> None:
    limit, trials = miss_curve(link, 5000).level_for().value, []
    print(f"Nominal {limit:.2f} dBm")
    for trial in chip_trials(link, limit, seeds, layout=layout):
        trials.append(trial)
        print(
            f"{trial.seed}, {trial.conditions}: {trial.loss_db:+.1f} dB, {trial.misses} missed "
            f"and {trial.transistor_misses} on fastspice, {trial.noise_spikes:.1f} spikes/s, "
            f"{trial.false_wakes} false wakes, {trial.front_end_power * 1e12:.0f} pW"
            + ", FAILS"
            * (not trial.works),
            flush=True,
        )
    print(f"Within {ALLOWED_LOSS_DB:g} dB: {yield_of(trials)}")


def trade(options: argparse.Namespace) -> None:
    """Sensitivity against the front end's current, the slot and the carrier."""
    sweeps = {
        "current": [(CARRIER, SLOT, units) for units in (2, 3, 5, 10, 20)],
        "slot": [(CARRIER, slot, 5) for slot in (100e-6, 300e-6, SLOT, 3e-3, 10e-3)],
        "carrier": [(carrier, SLOT, 5) for carrier in (100e6, CARRIER, 1e9)],
    }
    found: dict[tuple[float, float, int], tuple[float, float]] = {}
    for case in dict.fromkeys(case for cases in sweeps.values() for case in cases):
        link = link_of(*case)
        level = miss_curve(link, 2000).level_for().value
        *_, idle = link.idle(case[1] * 100, level)
        budget = ss.estimate_energy(
            link.engine, link.receiver.network, idle.sample, idle.sample_duration
        )
        found[case] = level, budget.power + sum(link.model.power.values())
        print(
            f"{case}: {level:.1f} dBm on {format_quantity(found[case][1], 'W')}, "
            f"{idle.spikes} spikes and {idle.wakes} wakes in {idle.hours:.2g} h, "
            f"{missed(link, -20, 50)} of 50 missed at -20 dBm",
            flush=True,
        )
    figure, panels = new_figure(1, 3, size=(11, 3.6), sharey=True)
    for axes, (name, cases) in zip(panels, sweeps.items(), strict=True):
        level, power = np.transpose([found[case] for case in cases])
        x = power if name == "current" else [case[name == "slot"] for case in cases]
        axes.semilogx(x, level, "o-")
        axes.axhline(-70, color=GUIDE_COLOR, linestyle=":")
        label_axis(
            axes.xaxis,
            *{
                "current": ("Listening power", "W"),
                "slot": ("Slot", "s"),
                "carrier": ("Carrier", "Hz"),
            }[name],
        )
        for at, y, watts in zip(x, level, power, strict=True) if name == "slot" else ():
            axes.annotate(
                format_quantity(watts, "W", 2),
                (at, y),
                (7, 3),
                textcoords="offset points",
                fontsize=8,
            )
    panels[0].plot(0.42e-9, -79.1, "s")
    panels[0].annotate(" Mangal and Kinget, silicon", (0.44e-9, -79.1), fontsize=8, va="center")
    panels[0].set_xticks([0.3e-9, 0.5e-9, 1e-9])
    panels[0].set_ylabel("Sensitivity, dBm (simulated)")
    if options.plot:
        ss.save_figure(figure, options.plot)


PARTS = {
    part.__name__: part for part in (levels, transistors, whole, extremes, confirmed, chips, trade)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=list(PARTS))
    parser.add_argument("--packets", type=int, default=1000, help="on fastspice")
    parser.add_argument("--chips", type=int, default=30)
    parser.add_argument("--seed", type=int, default=100, help="of the first chip")
    parser.add_argument("--plot", type=Path, help="for the part `trade`")
    options = parser.parse_args()
    for name in options.only:
        print(f"\n{PARTS[name].__doc__}")
        PARTS[name](options)
