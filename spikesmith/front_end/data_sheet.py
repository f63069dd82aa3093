"""DataSheet: what a receiver with a front end does, from the antenna to the wake."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from behavioral.energy import estimate_energy
from behavioral.engine import Engine
from behavioral.errors import InputError
from behavioral.front_end import FrontEndModel
from behavioral.front_end.model import MAX_LEVEL_DBM, TRUSTED_LEVEL_DBM
from behavioral.plotting import GUIDE_COLOR, new_figure
from behavioral.progress import Progress, no_progress
from behavioral.quantities import format_quantity
from behavioral.rates import Proportion, poisson_interval
from circuits.area import Area, estimate_area, format_area
from spikesmith.engines import make_engine
from spikesmith.front_end.chips import ALLOWED_LOSS_DB, Trial, chip_trials, yield_of
from spikesmith.front_end.receiver import front_end_model
from wur.addresses import GAPS, pulses_from_gaps
from wur.channel import Channel
from wur.evaluation.measure import MAX_HOURS, MAX_PACKETS
from wur.evaluation.performance import TARGET_MISS, Estimate
from wur.front_end.link import Idle, Link
from wur.front_end.sensitivity import MissCurve, miss_curve, missed
from wur.receiver import Receiver

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BLOCKER_DB, BLOCKER_OFFSETS = 10.0, (1e6, 10e6, 100e6)
MARGIN_DB = 3.0
"""Above the sensitivity: where latency, other addresses and the strongest blocker are measured."""
MAX_CHIPS = 10_000
_STRONG_LEVELS = (-60.0, -50.0, -40.0, -30.0, -20.0, -10.0, 0.0)
_FEW_PACKETS, _REPEATS = 100, 4


class Level(NamedTuple):
    """How it does at one level."""

    dbm: float
    missed: Proportion
    missed_beside_blocker: Proportion | None
    other_addresses: Proportion | None
    """The wakes on their packets."""


@dataclass(frozen=True, eq=False)
class DataSheet:
    """Simulated on the equations. Levels are the available power during a pulse."""

    receiver: Receiver
    model: FrontEndModel
    conditions: str
    curve: MissCurve
    idle: Idle
    power: Mapping[str, float]
    """Watts by block, while it listens to noise."""
    latency: float
    levels: Sequence[Level]
    blockers: Mapping[float, float]
    """By offset, the strongest steady carrier in dB against ours that leaves 9 packets in 10."""
    area: Area
    trials: Sequence[Trial] = ()

    @property
    def sensitivity(self) -> Estimate:
        """In dBm, for one miss in 1,000."""
        return self.curve.level_for()

    @property
    def false_wakes(self) -> Estimate:
        """An hour."""
        wakes, hours = self.idle.wakes, self.idle.hours
        return Estimate(wakes / hours, *poisson_interval(wakes, hours))

    @property
    def listening_power(self) -> float:
        return sum(self.power.values())

    def as_dict(self) -> dict[str, Any]:
        def shown(rate: Proportion | None) -> Any:
            return rate and rate.as_dict()

        return {
            "sensitivity_dbm": self.sensitivity.value,
            "sensitivity_interval_dbm": self.sensitivity[1:],
            "false_wakes_per_hour": self.false_wakes.value,
            "false_wakes_interval_per_hour": self.false_wakes[1:],
            "hours": self.idle.hours,
            "noise_spikes_per_s": self.idle.spikes / (3600 * self.idle.hours),
            "listening_power_w": self.listening_power,
            "power_w": self.power,
            "latency_s": self.latency,
            "carrier_hz": self.model.design.carrier,
            "curve": self.curve.as_dict(),
            "levels": [
                {
                    "level_dbm": row.dbm,
                    **dict(zip(row._fields[1:], map(shown, row[1:]), strict=True)),
                }
                for row in self.levels
            ],
            "blockers": [{"offset_hz": at, "tolerated_db": db} for at, db in self.blockers.items()],
            **self.area.as_dict(),
            "yield": shown(yield_of(self.trials) if self.trials else None),
        }

    def rows(self) -> list[tuple[str, str]]:
        """The main figures in words, with 95% intervals."""
        offset, tolerated = next(iter(self.blockers.items()))
        rows = [
            ("Sensitivity, for 1 miss in 1,000", self._sensitivity_text()),
            (
                "False wakes an hour",
                "{:.2f} ({:.2f} to {:.2f})".format(*self.false_wakes)
                + f", over {self.idle.hours:.3g} h",
            ),
            ("Power while listening", format_quantity(self.listening_power, "W")),
            ("Latency", _latency_text(self.latency)),
            (f"Steady carrier {format_quantity(offset, 'Hz')} off", blocker_text(tolerated)),
            ("Area of the devices", format_area(self.area.total)),
        ]
        if self.trials:
            rows.append((f"Chips within {ALLOWED_LOSS_DB:g} dB", str(yield_of(self.trials))))
        return rows

    def plot(self) -> "Figure":
        """Misses against the level, and the detector's output."""
        figure, (misses, detector) = new_figure(1, 2, size=(10, 3.6))
        rate, low, high = self.curve.rates.T
        misses.plot(self.curve.levels_dbm, np.where(rate > 0, rate, np.nan), "o-", ms=3)
        misses.fill_between(self.curve.levels_dbm, low, high, alpha=0.2, linewidth=0)
        misses.axhline(TARGET_MISS, color=GUIDE_COLOR, linestyle=":")
        misses.set(ylabel="Missed packets", yscale="log", ylim=(1e-4, 1.5))
        detector.semilogy(self.model.detector.levels_dbm, self.model.detector.drops)
        detector.set_ylabel("Detector's output, V below ground")
        for axes in (misses, detector):
            axes.set_xlabel("Available power in a pulse, dBm")
            axes.locator_params("x", nbins=5)
        return figure

    def _sensitivity_text(self) -> str:
        value, *ends = self.sensitivity
        if not math.isnan(value):
            interval = " to ".join("unknown" if math.isnan(end) else f"{end:.1f}" for end in ends)
            return f"{value:.1f} dBm ({interval})"
        level, misses, sent = (each[-1] for each in self.curve.as_dict().values())
        cause = "not reached" if misses else "too few packets"
        return f"{cause}: {misses} of {sent} missed at {level:g} dBm"


def blocker_text(tolerated: float) -> str:
    return "-" if math.isnan(tolerated) else f"up to {tolerated:.0f} dB above ours"


def data_sheet(
    receiver: Receiver,
    engine: Engine | None = None,
    channel: Channel | None = None,
    *,
    packets: int = 5000,
    hours: float = 3.0,
    chips: int = 0,
    device_noise: bool = False,
    seed: int = 0,
    progress: Progress = no_progress,
) -> DataSheet:
    """Measure a receiver that has a front end, on an engine for equations.

    Up to `packets` are sent at each level, and false wakes are counted over `hours`. The yield is
    that of so many `chips`. `device_noise` is the network's: the front end always has its own.
    """
    for name, value, low, high in (
        ("packets", packets, 1, MAX_PACKETS),
        ("hours", hours, 1e-3, MAX_HOURS),
        ("chips", chips, 0, MAX_CHIPS),
    ):
        if not low <= value <= high:
            raise InputError(f"{name} must be from {low:g} to {high:,}, got {value:g}")
    engine = engine or make_engine("numba")
    if engine.uses_transistors:
        raise InputError("a data sheet takes hours of air, which only the equations can run")
    model = front_end_model(receiver, engine.conditions, progress=progress)
    link = Link(receiver, model, engine, channel or Channel(), None, device_noise, seed)
    curve = miss_curve(link, packets, progress)
    limit = float(np.nan_to_num(curve.level_for().value, nan=curve.levels_dbm[-1]))
    for idle in link.idle(hours, limit):
        progress("false wakes", idle.hours, hours)

    progress("strong signals, blockers and other addresses", 0, 0)
    usual = min(limit + MARGIN_DB, MAX_LEVEL_DBM)
    waits = link.send(usual, _FEW_PACKETS)
    levels = [_level(link, dbm) for dbm in (usual, *(x for x in _STRONG_LEVELS if x > usual))]
    blockers = {offset: _strongest_blocker(link, usual, offset) for offset in BLOCKER_OFFSETS}
    budget = estimate_energy(engine, receiver.network, idle.sample, idle.sample_duration)
    reference = budget.bias / budget.duration
    return DataSheet(
        receiver,
        model,
        str(engine.conditions),
        curve,
        idle,
        {"reference": reference, **model.power, "network": budget.power - reference},
        float(np.median(waits[np.isfinite(waits)])) if np.isfinite(waits).any() else math.nan,
        levels,
        blockers,
        estimate_area(receiver.network, engine.conditions),
        list(chip_trials(link, limit, range(seed, seed + chips), progress)) if chips else (),
    )


def _level(link: Link, dbm: float) -> Level:
    def rate(each: Link) -> Proportion:
        return Proportion(missed(each, dbm, _FEW_PACKETS), _FEW_PACKETS)

    blocked = _beside(link, BLOCKER_DB, BLOCKER_OFFSETS[0])
    address, others = link.receiver.description.address, None
    if address is not None:
        slot = link.receiver.shortest
        packets = [pulses_from_gaps(gaps, slot) for at, gaps in enumerate(GAPS) if at != address]
        sent = len(packets) * _REPEATS
        others = Proportion(min(link.wakes_on(dbm, packets, _REPEATS), sent), sent)
    return Level(
        dbm, rate(link), rate(blocked) if dbm + BLOCKER_DB <= TRUSTED_LEVEL_DBM else None, others
    )


def _beside(link: Link, blocker_db: float, offset: float) -> Link:
    channel = replace(link.channel, blocker_db=blocker_db, blocker_offset=offset)
    return replace(link, channel=channel)


def _strongest_blocker(link: Link, dbm: float, offset: float) -> float:
    """Up to the level to which the model is trusted. NaN if it fails with none."""

    def passes(blocker_db: float) -> bool:
        return missed(_beside(link, blocker_db, offset), dbm, 30) <= 3

    passed = 10 * math.log10(link.model.selectivity(offset))
    low, high = -20.0, min(TRUSTED_LEVEL_DBM - passed, MAX_LEVEL_DBM) - dbm
    if not passes(low):
        return math.nan
    while high - low > 0.5:
        middle = (low + high) / 2
        low, high = (middle, high) if passes(middle) else (low, middle)
    return low


def _latency_text(seconds: float) -> str:
    if math.isnan(seconds):
        return "-"
    side = "before" if seconds < 0 else "after"
    return f"{format_quantity(abs(seconds), 's')} {side} the packet's end"
