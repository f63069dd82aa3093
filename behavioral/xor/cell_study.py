"""What the circuit of cells achieves: accuracy, energy and yield, and the same on transistors."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from behavioral.energy import estimate_energy
from behavioral.engine import Engine
from behavioral.plotting import GUIDE_COLOR, TRANSISTOR_COLOR, new_figure
from behavioral.progress import Progress, no_progress
from behavioral.rates import Proportion
from behavioral.stimulus import Floats, Noise, Stimulus
from behavioral.xor.classifier import B_RANGE, SCORING, Classifier
from behavioral.xor.maps import OutputMap
from behavioral.xor.task import INPUTS, OUTPUT, Booleans, grid_inputs, random_inputs, wanted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

GRID = 11
PASSING_ACCURACY = 0.95
INPUTS_PER_CHIP = 2000
# Chosen on the equations, so that the transistors only confirm or refute it.
NOISE_SIGMA, NOISE_DRAWS = 0.8, 20


@dataclass(frozen=True, eq=False)
class CellStudy:
    """The circuit on calibrated equations."""

    classifier: Classifier
    accuracy: Proportion
    energy: float
    """Joules per decision, bias and input currents included: the mean over the grid."""
    chip_accuracies: Floats
    output: OutputMap

    @property
    def chip_yield(self) -> Proportion:
        """The mismatched chips that reach PASSING_ACCURACY, with only the reference trimmed."""
        passing = self.chip_accuracies >= PASSING_ACCURACY
        return Proportion(int(passing.sum()), len(passing))

    def plot(self, transistors: "TransistorComparison | None" = None) -> "Figure":
        figure, (square, spread) = new_figure(1, 2, size=(10, 4.2))
        self.output.draw(square, "Calibrated equations", self.classifier.b)
        if transistors:
            x0, x1 = grid_inputs(GRID).T
            colors = np.where(transistors.high, TRANSISTOR_COLOR, "white")
            square.scatter(x1, x0, 18, colors, edgecolors="black", linewidths=0.5, clip_on=False)
            square.set_title(f"Equations; dots are {transistors.engine} (filled: HIGH)")
        spread.hist(100 * self.chip_accuracies, bins=30)
        spread.axvline(100 * PASSING_ACCURACY, color=GUIDE_COLOR, linestyle="--")
        spread.set(xlabel="accuracy, %", ylabel="chips", title="Mismatched chips")
        return figure


@dataclass(frozen=True, eq=False)
class TransistorComparison:
    """The grid on transistors."""

    engine: str
    high: Booleans
    agreement: Proportion
    energy: float
    """The supply's integral per decision: the mean over the grid."""


@dataclass(frozen=True)
class NoiseBenefit:
    """The same random inputs without and with noise, scored at a boundary `b` that is wrong."""

    b: float
    tuned: Proportion
    """Without noise, at the circuit's own boundary."""
    quiet: Proportion
    noisy: Proportion
    mended: int
    broken: int

    @property
    def p_value(self) -> float:
        """Of the two-sided sign test on the answers that noise changed."""
        from scipy.special import bdtr

        changed = self.mended + self.broken
        return min(1.0, 2 * float(bdtr(min(self.mended, self.broken), changed, 0.5)))

    def as_dict(self) -> dict[str, Any]:
        return {**vars(self), "p_value": self.p_value}

    def __str__(self) -> str:
        return (
            f"{self.quiet} without, {self.noisy} with; "
            f"{self.mended} mended, {self.broken} broken, "
            + (f"p = {self.p_value:.2g}" if self.p_value > 1e-9 else "p < 1e-9")
        )


def study_cells(
    classifier: Classifier, engine: Engine, chips: int = 200, progress: Progress = no_progress
) -> CellStudy:
    """Accuracy, energy and yield on an engine for equations."""
    trial, accuracies = classifier.trial, []
    for chip in range(chips):
        accuracies.append(classifier.score(INPUTS_PER_CHIP, 1 + chip, engine, mismatch_seed=chip))
        progress("mismatched chips", chip + 1, chips)
    grid = trial.batch(grid_inputs(GRID))
    stimuli = (grid.stimulus_of(member, Stimulus()) for member in range(grid.size))
    options: Any = {"sample_interval": trial.duration / 1000}
    budgets = [
        estimate_energy(engine, trial.network, s, trial.duration, **options) for s in stimuli
    ]
    return CellStudy(
        classifier,
        accuracy=classifier.score(engine=engine),
        energy=float(np.mean([budget.total for budget in budgets])),
        chip_accuracies=np.array([accuracy.value for accuracy in accuracies]),
        output=OutputMap.of(trial, 101, engine),
    )


def compare_with_transistors(
    classifier: Classifier, equations: Engine, transistors: Engine, progress: Progress = no_progress
) -> TransistorComparison:
    inputs = grid_inputs(GRID)
    measured = classifier.trial.run(inputs, transistors, progress=progress)
    high = classifier.decide(measured.count(OUTPUT))
    agreeing = high == classifier.decide(classifier.trial.counts(inputs, equations))
    assert measured.energy is not None
    agreement = Proportion(int(agreeing.sum()), len(inputs))
    return TransistorComparison(transistors.name, high, agreement, float(measured.energy.mean()))


def noise_benefit(
    classifier: Classifier,
    engine: Engine,
    inputs: int = 120,
    b: float = B_RANGE[0],
    progress: Progress = no_progress,
) -> NoiseBenefit:
    """Does multiplicative noise on the inputs help a circuit that was built for another b?"""
    trial, pairs = classifier.trial, random_inputs(inputs, (SCORING, 0))
    noise = Noise(INPUTS, NOISE_SIGMA, "multiplicative", interval=trial.duration / NOISE_DRAWS)
    quiet, noisy = (
        classifier.decide(trial.counts(pairs, engine, added, progress=progress))
        for added in ((), (noise,))
    )
    before, after = quiet == wanted(pairs, b), noisy == wanted(pairs, b)
    rights = quiet == wanted(pairs, classifier.b), before, after
    tuned, without, with_noise = (Proportion(int(right.sum()), inputs) for right in rights)
    mended, broken = int(np.sum(after & ~before)), int(np.sum(before & ~after))
    return NoiseBenefit(b, tuned, without, with_noise, mended, broken)
