"""Judge an evolved network on fresh bits: accuracy, energy, and yield under mismatch."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from behavioral.batch import Batch
from behavioral.energy import estimate_energy
from behavioral.engine import Engine, Options
from behavioral.errors import InputError
from behavioral.evolve.bits import bit_stimulus, count_spikes
from behavioral.evolve.island import Stream, random_stream
from behavioral.evolve.result import Evolved
from behavioral.evolve.tasks import WARM_UP, RuleTask, Task, Trial
from behavioral.plotting import GUIDE_COLOR, new_figure
from behavioral.progress import Progress, no_progress
from behavioral.rates import Proportion
from behavioral.recording import Recording

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ALLOWED_LOSS = 0.01
"""The accuracy that a working chip may lose against the nominal one."""
MAX_INTERVALS = 10_000_000
MAX_CHIPS = 1_000_000
_CHIP_INTERVALS = 1000
_CHIPS_AT_ONCE = 50
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Assessment:
    accuracy: Proportion
    energy_per_bit: float | None
    """Joules from the supply, bias included, for each scored output slot; cells only."""
    chip_accuracies: NDArray[np.float64]
    working_accuracy: float
    """What a chip must reach: the nominal chip's accuracy on the same bits, less one point."""

    @property
    def working_chips(self) -> Proportion | None:
        """The yield: mismatched chips that reach `working_accuracy`."""
        chips = len(self.chip_accuracies)
        working = int(np.count_nonzero(self.chip_accuracies >= self.working_accuracy - _ROUNDING))
        return Proportion(working, chips) if chips else None

    def plot(self) -> "Figure":
        """The share of chips that reach each accuracy."""
        figure, axes = new_figure()
        accuracies = self.chip_accuracies if self.working_chips else [self.accuracy.value]
        axes.ecdf(100 * np.asarray(accuracies), complementary=True)
        axes.axvline(100 * self.working_accuracy, color=GUIDE_COLOR, linestyle=":")
        axes.set(xlabel="Accuracy (%)", ylabel="Share of chips that reach it", ylim=(0, 1.02))
        return figure


def assess(
    evolved: Evolved,
    engine: Engine,
    *,
    task: Task | None = None,
    intervals: int | None = None,
    chips: int = 0,
    seed: int = 0,
    mismatch_seed: int | None = None,
    progress: Progress = no_progress,
) -> Assessment:
    """Run fresh bits, 30,000 intervals by default; each of `chips` runs the first 1,000.

    `task` is needed only if the network learned a file, whose held-out rows are then used:
    all of them, or the first `intervals`.
    """
    network, interval = evolved.network, evolved.record.interval
    trial = _fresh_trial(evolved, task, intervals, seed)
    on_cells = all(node.cell for node in network.nodes)
    if not 0 <= chips <= MAX_CHIPS:
        raise InputError(f"chips must be from 0 to {MAX_CHIPS:,}, got {chips}")
    if chips and not on_cells:
        raise InputError("ideal neurons have no mismatch: chips needs a network evolved on cells")

    def correct(recording: Recording, part: Trial) -> int:
        trains = [recording.spikes[name] for name in network.outputs]
        return part.correct(count_spikes(trains, len(part.inputs), interval))

    stimulus, duration = bit_stimulus(network, trial.inputs, interval)
    run = network, stimulus, duration
    options = Options(keep="outputs", mismatch_seed=mismatch_seed, progress=progress)
    energy: float | None
    if on_cells and not engine.uses_transistors:
        budget = estimate_energy(engine, *run, **options)
        recording, energy = budget.recording, budget.total
    else:
        recording = engine.run(*run, **options)
        energy = recording.energy
    # A file's held-out trial replays the rows before it, which draw energy but are not scored.
    scored = np.flatnonzero((trial.targets >= 0).any(axis=1))
    share = (len(trial.inputs) - scored[0]) / len(trial.inputs)

    end = scored[0] + _CHIP_INTERVALS
    short = Trial(trial.inputs[:end], trial.targets[:end])
    stimulus, duration = bit_stimulus(network, short.inputs, interval)
    accuracies = np.zeros(chips)
    if chips and mismatch_seed is not None:
        nominal = engine.run(network, stimulus, duration, keep="outputs")
    else:
        nominal = recording
    for first in range(0, chips, _CHIPS_AT_ONCE):
        batch = Batch(mismatch_seeds=np.arange(first, min(first + _CHIPS_AT_ONCE, chips)))
        results = engine.run_batch(network, stimulus, duration, batch, keep="outputs")
        for member in np.flatnonzero(results.ok).tolist():
            accuracies[first + member] = correct(results[member], short) / short.slots
        progress("chips", first + batch.size, chips)
    return Assessment(
        Proportion(correct(recording, trial), trial.slots),
        None if energy is None else float(energy * share / trial.slots),
        accuracies,
        correct(nominal, short) / short.slots - ALLOWED_LOSS,
    )


def _fresh_trial(evolved: Evolved, task: Task | None, intervals: int | None, seed: int) -> Trial:
    record = evolved.record
    task = task or record.rule
    if task is None:
        raise InputError(f"this network learned the file {record.task!r:.80}: name it as the task")
    if task.shape != (shape := (record.genome.layout.inputs, record.genome.layout.outputs)):
        raise InputError(f"the task has {task.shape} inputs and outputs, but the network {shape}")
    rng = random_stream(seed, Stream.ASSESSMENT)
    if intervals is None:
        return task.held_out(rng)
    if not 1 <= intervals <= MAX_INTERVALS:
        raise InputError(f"intervals must be from 1 to {MAX_INTERVALS:,}, got {intervals}")
    if isinstance(task, RuleTask):
        return task.draw(rng, intervals)
    whole = task.held_out(rng)
    first = int((whole.targets >= 0).any(axis=1).argmax())
    rows = slice(max(first - WARM_UP, 0), first + intervals)
    return Trial(whole.inputs[rows], whole.targets[rows])
