"""Mismatched chips at the corners of temperature and supply, each with its one trim."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from behavioral.conditions import Conditions
from behavioral.progress import Progress, no_progress
from behavioral.rates import Proportion
from spikesmith.front_end.receiver import front_end_model
from wur.front_end.link import Link
from wur.front_end.sensitivity import missed, rough_level

TEMPERATURES, SUPPLY_SHARES = (0.0, 70.0), (0.9, 1.1)
ALLOWED_LOSS_DB = 4.0
PACKETS = 1000
MOST_NOISE_SPIKES = 5.0
"""A second. Five of them must fit the taps, so at this rate a false wake takes many hours."""
_IDLE_HOURS = 1 / 60
_COMPARED_MISS, _COMPARED_PACKETS = 0.1, 60


@dataclass(frozen=True)
class Trial:
    """One chip at one condition."""

    seed: int
    conditions: Conditions
    loss_db: float
    """How much stronger a signal it needs than the nominal chip, to miss one packet in ten."""
    misses: int
    """Of `PACKETS`, at `ALLOWED_LOSS_DB` above the nominal sensitivity."""
    noise_spikes: float
    """A second."""
    false_wakes: int
    front_end_power: float

    @property
    def works(self) -> bool:
        is_quiet = self.noise_spikes <= MOST_NOISE_SPIKES and not self.false_wakes
        return is_quiet and self.misses <= PACKETS // 1000


def yield_of(trials: Sequence[Trial]) -> Proportion:
    """The chips that work at every one of their conditions."""
    seeds = {trial.seed for trial in trials}
    return Proportion(len(seeds - {trial.seed for trial in trials if not trial.works}), len(seeds))


def chip_trials(
    link: Link, sensitivity_dbm: float, seeds: Sequence[int], progress: Progress = no_progress
) -> Iterator[Trial]:
    """The seeds take the process corners in turn, and the two capacitor corners too.

    ngspice measures each front end at each condition. The network has the chip's mismatch, and
    stays at the conditions of its calibration.
    """
    nominal, usual = _compared_level(link), link.engine.conditions
    corners = list(usual.process.corners)
    cases = list(product(seeds, TEMPERATURES, SUPPLY_SHARES))
    for done, (seed, temperature, share) in enumerate(cases):
        progress("chips", done, len(cases))
        conditions = replace(
            usual,
            corner=corners[seed % len(corners)],
            capacitors=("low", "high")[seed % 2],
            temperature=temperature,
            supply=round(share * usual.supply, 6),
        )
        model = front_end_model(link.receiver, conditions, seed)
        chip = replace(link, model=model, mismatch_seed=seed, seed=link.seed + done + 1)
        *_, idle = chip.idle(_IDLE_HOURS, sensitivity_dbm)
        yield Trial(
            seed,
            conditions,
            _compared_level(chip) - nominal,
            missed(chip, min(sensitivity_dbm + ALLOWED_LOSS_DB, 0.0), PACKETS),
            idle.spikes / (3600 * idle.hours),
            idle.wakes,
            sum(model.power.values()),
        )
    progress("chips", len(cases), len(cases))


def _compared_level(link: Link) -> float:
    return rough_level(link, _COMPARED_MISS, _COMPARED_PACKETS)
