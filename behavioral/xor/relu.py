"""The paper's non-spiking twin: the same five neurons, weights and biases, with ReLU units."""

import numpy as np

from behavioral.stimulus import Floats
from behavioral.xor.circuit import PICOAMP, Circuit
from behavioral.xor.maps import OutputMap
from behavioral.xor.noise import InputNoise

_SAMPLES_AT_ONCE = 16


def relu_output(circuit: Circuit, first: Floats, second: Floats) -> Floats:
    """The output's activation for the input neurons' drives, all in pA."""
    weights = np.multiply(circuit.weights, circuit.weight_gain / PICOAMP)
    biases = np.divide(circuit.biases, PICOAMP)
    n1, n2 = np.maximum(first + biases[0], 0), np.maximum(second + biases[1], 0)
    n3 = np.maximum(weights[0] * n1 + weights[1] * n2 + biases[2], 0)
    n4 = np.maximum(weights[2] * n1 + weights[3] * n2 + biases[3], 0)
    return np.asarray(np.maximum(weights[4] * n3 + weights[5] * n4 + biases[4], 0))


def relu_map(
    circuit: Circuit,
    grid: int,
    noise: InputNoise | None = None,
    intensity: float = 0.0,
    samples: int = 1000,
    seed: int = 0,
) -> OutputMap:
    """The activation over the square, averaged over `samples` draws of the noise."""
    drive = np.linspace(0, circuit.input_gain / PICOAMP, grid)
    if noise is None or not intensity:
        return OutputMap(relu_output(circuit, drive[:, None], drive), "activation")
    _, decay, gain = noise.at(intensity)[0].recurrence(circuit.dt)
    draws = gain * np.random.default_rng(seed).standard_normal((samples, 1 if noise.common else 2))
    for k in range(1, samples if decay else 0):
        draws[k] += decay * draws[k - 1]
    scale = drive if noise.kind == "multiplicative" else 1 / PICOAMP
    total = np.zeros((grid, grid))
    for start in range(0, samples, _SAMPLES_AT_ONCE):
        noisy = drive + scale * draws[start : start + _SAMPLES_AT_ONCE, :, None]
        total += relu_output(circuit, noisy[:, 0, :, None], noisy[:, -1, None, :]).sum(axis=0)
    return OutputMap(total / samples, "activation")
