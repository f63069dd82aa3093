"""The paper's experiments. Where its text is silent, the settings here are ours."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from behavioral.engine import Engine
from behavioral.errors import InputError
from behavioral.progress import Progress, no_progress
from behavioral.stimulus import Floats
from behavioral.xor.circuit import PICOAMP, Circuit
from behavioral.xor.maps import Boundary, OutputMap
from behavioral.xor.noise import InputNoise
from behavioral.xor.relu import relu_map
from behavioral.xor.task import Trial

RELU_BOUNDARY, SPIKING_BOUNDARY = (0.46, 0.3), (0.36, 0.5)
FIGURE_3_BOUNDARIES = (RELU_BOUNDARY, (0.4, 0.5), (0.42, 0.4), (0.46, 0.2))
INTENSITIES = (0.0, 1.0, 2.0, 5.0, 10.0, 20.0)
INPUT_GAINS = np.arange(3.0, 9.0)
WEIGHT_GAINS = np.arange(50.0, 201.0, 15.0)
_REFITTED_GAINS = np.geomspace(5, 200, 20).round()
_RELU_SAMPLE_TIME = 1e-3
MAX_RUNS, MAX_STUDY_GRID = 200, 201

RELU, FAST, MEDIUM, SLOW = "ReLU", "τ_syn 1 ms", "τ_syn 5 ms", "τ_syn 10 ms"
STATIC, NON_LEAKY = "static synapses", "non-leaky, static"
PAPER_CIRCUIT = Circuit(input_gain=6e-12, weight_gain=111e-12, tau_psc=3e-3)
_VARIANTS = {
    MEDIUM: replace(PAPER_CIRCUIT, tau_syn=5e-3, tau_psc=5e-3),
    SLOW: replace(PAPER_CIRCUIT, tau_syn=10e-3, tau_psc=10e-3),
    STATIC: replace(PAPER_CIRCUIT, synapse="static"),
    # The base current is there to offset the leak. Without a leak it would drown the inputs.
    NON_LEAKY: replace(PAPER_CIRCUIT, synapse="static", leaky=False, base_current=0.0),
}
COMMON, INDEPENDENT = InputNoise(common=True), InputNoise()
ADDITIVE, COLOURED = InputNoise("additive"), InputNoise("ou")
_SWEEPS = (
    *((name, COMMON) for name in (RELU, FAST, *_VARIANTS)),
    *((name, INDEPENDENT) for name in (FAST, SLOW)),
    *((FAST, replace(kind, common=c)) for kind in (ADDITIVE, COLOURED) for c in (False, True)),
)


@dataclass(frozen=True)
class StudySize:
    """Seconds per input, scored runs per noise level, and points along each input."""

    duration: float = 1.0
    runs: int = 3
    grid: int = 51

    def __post_init__(self) -> None:
        limits = {"duration": (0.1, 200.0), "runs": (2, MAX_RUNS), "grid": (6, MAX_STUDY_GRID)}
        for name, (low, high) in limits.items():
            if not low <= getattr(self, name) <= high:
                raise InputError(f"{name} must be from {low} to {high}, got {getattr(self, name)}")


PAPER_SIZE = StudySize(duration=20.0, runs=20)


@dataclass(frozen=True, eq=False)
class NoiseSweep:
    """Maps by intensity and run. Run 0 chooses boundaries, and only the others are scored."""

    maps: Mapping[float, Sequence[OutputMap]]

    def best_boundary(self, intensity: float) -> Boundary:
        return self.maps[intensity][0].best_boundary()

    def best_boundaries(self) -> list[Boundary]:
        """Each boundary that is best at some intensity."""
        return list(dict.fromkeys(map(self.best_boundary, self.maps)))

    def accuracies(self, boundary: Boundary) -> Floats:
        """By intensity (rows) and scored run."""
        return np.array([[m.accuracy(*boundary) for m in runs[1:]] for runs in self.maps.values()])

    def curve(self, boundary: Boundary) -> tuple[Floats, Floats]:
        """The mean accuracy at each intensity, and the half-width of its 95% interval."""
        from scipy.special import stdtrit

        scores = self.accuracies(boundary)
        runs = scores.shape[1]
        error = scores.std(axis=1, ddof=1) / np.sqrt(runs)
        return scores.mean(axis=1), stdtrit(runs - 1, 0.975) * error

    def mean_map(self, intensity: float) -> OutputMap:
        runs = self.maps[intensity]
        return replace(runs[0], values=np.mean([run.values for run in runs], axis=0))


@dataclass(frozen=True, eq=False)
class PaperStudy:
    size: StudySize
    circuits: Mapping[str, Circuit]
    gain_accuracies: Mapping[str, Floats]
    """At RELU_BOUNDARY, over INPUT_GAINS (rows) and WEIGHT_GAINS, for RELU and FAST."""
    sweeps: Mapping[tuple[str, InputNoise], NoiseSweep]

    def quiet_map(self, circuit: str) -> OutputMap:
        return self.sweeps[circuit, COMMON].maps[0.0][0]


def run_paper(
    size: StudySize | None = None,
    engine: Engine | None = None,
    seed: int = 0,
    progress: Progress = no_progress,
) -> PaperStudy:
    """Search the gains, then sweep each kind of noise over each kind of network."""
    size = size or StudySize()
    gains = list(itertools.product(INPUT_GAINS * PICOAMP, WEIGHT_GAINS * PICOAMP))
    total = 2 * len(gains) + len(_VARIANTS) * len(_REFITTED_GAINS)
    total += len(_SWEEPS) * (1 + (len(INTENSITIES) - 1) * (size.runs + 1))
    finished = itertools.count(1)

    def trial(circuit: Circuit) -> Trial:
        return replace(circuit, duration=size.duration).trial()

    def output(
        name: str, circuit: Circuit, noise: InputNoise = COMMON, intensity: float = 0, run: int = 0
    ) -> OutputMap:
        # Every input of every run has a seed of its own; the kinds of noise share them.
        first_seed = (seed * (MAX_RUNS + 1) + run) * MAX_STUDY_GRID**2 % 2**62
        if name == RELU:
            samples = round(size.duration / _RELU_SAMPLE_TIME)
            result = relu_map(circuit, size.grid, noise, intensity, samples, first_seed)
        elif added := noise.at(intensity):
            result = OutputMap.of(trial(circuit), size.grid, engine, added, noise_seed=first_seed)
        else:
            result = OutputMap.mirrored(trial(circuit), size.grid, engine)
        progress("output maps", next(finished), total)
        return result

    def sweep(name: str, noise: InputNoise) -> NoiseSweep:
        runs, circuit = range(size.runs + 1), circuits[name]
        noisy = {d: [output(name, circuit, noise, d, run) for run in runs] for d in INTENSITIES[1:]}
        return NoiseSweep({0.0: [output(name, circuit)] * len(runs), **noisy})

    tried = [replace(PAPER_CIRCUIT, input_gain=i, weight_gain=w) for i, w in gains]
    gain_accuracies = {
        name: np.reshape(
            [output(name, circuit).accuracy(*RELU_BOUNDARY) for circuit in tried],
            (len(INPUT_GAINS), -1),
        )
        for name in (RELU, FAST)
    }
    circuits = {RELU: PAPER_CIRCUIT, FAST: PAPER_CIRCUIT}
    circuits |= {name: _refitted(name, output) for name in _VARIANTS}
    return PaperStudy(size, circuits, gain_accuracies, {key: sweep(*key) for key in _SWEEPS})


def _refitted(name: str, output: Callable[[str, Circuit], OutputMap]) -> Circuit:
    """Another synapse needs another weight gain, as the paper notes without giving one."""
    tried = [replace(_VARIANTS[name], weight_gain=gain * PICOAMP) for gain in _REFITTED_GAINS]
    return max(tried, key=lambda circuit: output(name, circuit).accuracy(*SPIKING_BOUNDARY))
