"""A data sheet as one page."""

import math
from itertools import groupby

import numpy as np

from behavioral.front_end.model import TRUSTED_LEVEL_DBM
from behavioral.quantities import format_quantity
from behavioral.rates import Proportion
from spikesmith.front_end import chips
from spikesmith.front_end.data_sheet import (
    BLOCKER_DB,
    BLOCKER_OFFSETS,
    MARGIN_DB,
    DataSheet,
    blocker_text,
)
from spikesmith.report import Report

PUBLISHED = (
    ("Mangal and Kinget", "silicon", 434e6, -79.1, 0.42e-9),
    ("Jouni et al. 2022", "neuromorphic", math.nan, math.nan, 1.2e-9),
)
"""Name, kind, carrier, sensitivity in dBm and power. NaN is a figure that we do not have."""


def data_sheet_report(sheet: DataSheet) -> Report:
    design, receiver = sheet.model.design, sheet.receiver
    address = receiver.description.address
    report = Report(f"Wake-up receiver at {format_quantity(design.carrier, 'Hz', 6)} (simulated)")
    report.text(
        "Every figure of this receiver is simulated, and none is measured on silicon. It wakes on "
        f"{'a learned frame' if address is None else f'address {address}'}: {len(receiver.pulses)} "
        f"pulses in {format_quantity(receiver.pulses[-1, 1], 's')}. ngspice measured its cells at "
        f"{sheet.conditions}, and their equations ran the air. A level is the power that a 50 Ω "
        "antenna makes available during a pulse. Intervals are 95%."
    )
    report.table(("", "Simulated"), sheet.rows())
    report.figure(sheet.plot(), "Missed packets near the limit, and the detector's output.")
    _add_comparison(report, sheet)
    _add_levels(report, sheet)
    report.heading("Power and area").table(
        ("Block", "Power while listening"),
        [(name, format_quantity(watts, "W")) for name, watts in sheet.power.items()],
    )
    report.text(
        f"The devices take {sheet.area}. Off the chip are an inductor of "
        f"{format_quantity(design.inductance, 'H', 4)} with a Q of {design.quality:g}, and a "
        f"capacitor of {format_quantity(design.shunt, 'F')}. The pad and the board count as "
        f"{format_quantity(design.pad, 'F')}."
    )
    _add_chips(report, sheet)
    return report.heading("Limits").text(
        "The transistors' models are not verified against silicon at picoamperes. The supply is "
        "ideal, and the match is tuned exactly to the nominal chip. A blocker is a steady carrier "
        "to which the front end has settled: one that is keyed on and off is heard like a packet. "
        f"No figure is given for one above {TRUSTED_LEVEL_DBM:g} dBm, where the detector saturates."
    )


def _add_comparison(report: Report, sheet: DataSheet) -> None:
    ours = "This receiver", "simulated", sheet.model.design.carrier, sheet.sensitivity.value
    rows = [
        (
            name,
            kind,
            "-" if math.isnan(carrier) else format_quantity(carrier, "Hz"),
            "-" if math.isnan(level) else f"{level:.1f} dBm",
            format_quantity(power, "W"),
        )
        for name, kind, carrier, level, power in ((*ours, sheet.listening_power), *PUBLISHED)
    ]
    report.heading("Beside published receivers")
    report.table(("Receiver", "Kind", "Carrier", "Sensitivity", "Power"), rows)
    report.text("Their packets, and their rules for a miss and a false wake, differ from ours.")


def _add_levels(report: Report, sheet: DataSheet) -> None:
    def count(rate: Proportion | None) -> str:
        return "-" if rate is None else f"{rate.count} of {rate.trials}"

    offset = format_quantity(BLOCKER_OFFSETS[0], "Hz")
    report.heading("Strong signals, other addresses and blockers").table(
        (
            "Level",
            "Missed",
            f"Missed beside a carrier {BLOCKER_DB:g} dB stronger, {offset} off",
            "Wakes on other addresses",
        ),
        [(f"{row.dbm:.1f} dBm", *map(count, row[1:])) for row in sheet.levels],
    )
    report.text(
        f"Beside a carrier above {TRUSTED_LEVEL_DBM:g} dBm there is no figure, since a pulse then "
        "adds less than the error of the detector's model."
    )
    report.table(
        ("A steady carrier this far off", f"Tolerated, {MARGIN_DB:g} dB above the sensitivity"),
        [(format_quantity(at, "Hz"), blocker_text(db)) for at, db in sheet.blockers.items()],
    )


def _add_chips(report: Report, sheet: DataSheet) -> None:
    report.heading("Conditions and yield")
    if not sheet.trials:
        report.text("No chips were drawn. Ask for some with --chips.")
        return
    report.text(
        f"{chips.yield_of(sheet.trials)} of the chips work at all four conditions below. Each chip "
        "has its own mismatch, process corner and capacitor corner, and one trim. It works if it "
        f"misses at most 1 of {chips.PACKETS:,} packets at {chips.ALLOWED_LOSS_DB:g} dB above the "
        f"nominal sensitivity, and noise gives it at most {chips.MOST_NOISE_SPIKES:g} spikes a "
        "second and no wake. The loss is compared at one miss in ten. Those figures are from the "
        "equations, on which the conditions act only on the front end. So the whole chip must also "
        f"wake on {chips.TRANSISTOR_PACKETS} packets in a row at that level, on fastspice "
        "with device noise."
    )

    def ambient(trial: chips.Trial) -> tuple[float, float]:
        return trial.conditions.temperature, trial.conditions.supply

    rows = []
    for (temperature, supply), group in groupby(sorted(sheet.trials, key=ambient), ambient):
        trials = list(group)
        losses = [trial.loss_db for trial in trials]
        rows.append(
            (
                f"{temperature:g} °C, {supply:g} V",
                f"{sum(trial.works for trial in trials)} of {len(trials)}",
                f"{np.median(losses):+.1f} dB",
                f"{max(losses):+.1f} dB",
                format_quantity(float(np.median([t.front_end_power for t in trials])), "W"),
            )
        )
    report.table(("Conditions", "Working", "Median loss", "Worst loss", "Front end's power"), rows)
