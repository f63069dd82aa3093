"""Mismatched chips at the corners of temperature and supply, each with its one trim."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from behavioral.conditions import Conditions
from behavioral.files import PathLike
from behavioral.progress import Progress, no_progress
from behavioral.rates import Proportion
from circuits.ngspice.runner import start_runs
from circuits.transistor_engine import TransistorEngine
from spikesmith.engines import make_engine
from spikesmith.front_end.receiver import front_end_model
from spikesmith.front_end.transistor_link import TransistorLink
from wur.front_end.link import Link
from wur.front_end.sensitivity import missed, rough_level

TEMPERATURES, SUPPLY_SHARES = (0.0, 70.0), (0.9, 1.1)
ALLOWED_LOSS_DB = 4.0
PACKETS, TRANSISTOR_PACKETS = 1000, 3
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
    transistor_misses: int
    """Of `TRANSISTOR_PACKETS` at that level, with the whole chip on fastspice."""

    @property
    def works(self) -> bool:
        is_quiet = self.noise_spikes <= MOST_NOISE_SPIKES and not self.false_wakes
        return is_quiet and self.misses <= PACKETS // 1000 and not self.transistor_misses


def yield_of(trials: Sequence[Trial]) -> Proportion:
    """The chips that work at every one of their conditions."""
    seeds = {trial.seed for trial in trials}
    return Proportion(len(seeds - {trial.seed for trial in trials if not trial.works}), len(seeds))


def chip_trials(
    link: Link,
    sensitivity_dbm: float,
    seeds: Sequence[int],
    progress: Progress = no_progress,
    layout: PathLike | None = None,
) -> Iterator[Trial]:
    """The seeds take the process corners in turn, and the two capacitor corners too.

    ngspice measures each front end at each condition. On the equations, the network has the chip's
    mismatch and the conditions of its calibration. A few packets on fastspice put the two together.
    With a `layout` the chips are the extracted ones, and they are held against `link`.
    """
    nominal, usual = _compared_level(link), link.engine.conditions
    corners, level = list(usual.process.corners), min(sensitivity_dbm + ALLOWED_LOSS_DB, 0.0)
    cases = list(product(seeds, TEMPERATURES, SUPPLY_SHARES))
    engine = make_engine("fastspice", conditions=usual, layout=layout)
    assert isinstance(engine, TransistorEngine)
    circuit = engine.circuit(link.receiver.network)

    def tried(number: int) -> Trial:
        seed, temperature, share = cases[number]
        conditions = replace(
            usual,
            corner=corners[seed % len(corners)],
            capacitors=("low", "high")[seed % 2],
            temperature=temperature,
            supply=round(share * usual.supply, 6),
        )
        model = front_end_model(link.receiver, conditions, seed, layout=layout)
        chip = replace(link, model=model, mismatch_seed=seed, seed=link.seed + number + 1)
        *_, idle = chip.idle(_IDLE_HOURS, sensitivity_dbm)
        return Trial(
            seed,
            conditions,
            _compared_level(chip) - nominal,
            missed(chip, level, PACKETS),
            idle.spikes / (3600 * idle.hours),
            idle.wakes,
            sum(model.power.values()),
            TransistorLink(chip, circuit.under(conditions, seed)).missed(level, TRANSISTOR_PACKETS),
        )

    with start_runs(tried, range(len(cases))) as runs:
        for done, run in enumerate(runs):
            progress("chips", done, len(cases))
            yield run.result()
    progress("chips", len(cases), len(cases))


def _compared_level(link: Link) -> float:
    return rough_level(link, _COMPARED_MISS, _COMPARED_PACKETS)
