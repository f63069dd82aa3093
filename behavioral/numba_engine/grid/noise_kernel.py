"""Stimulus noise, drawn inside the time loop."""

from typing import Any

import numpy as np

from behavioral.engine.time_grid import MIDDLE
from behavioral.jit.native import helper
from behavioral.jit.normals import normal_pair
from behavioral.numba_engine.grid import tables as t

u = np.uint64


@helper
def add_noise(
    memory: Any, nodes: Any, noises: Any, taps: Any, noise: Any, normals: Any, lanes: int, step: int
) -> None:
    """Make the draws that are due, and add each noise to the current inputs of its targets."""
    for index in range(len(noises)):
        source = noises[index]
        while source.start + source.draw * source.interval <= step - 1 + MIDDLE:
            for at in range(source.at, source.end, t.NOISE_TILE_SIZE):
                _draw_tile(noise, normals, at, source.draw, source.normal_count, source.decay)
            source.draw += 1
    for index in range(len(taps)):
        tap = taps[index]
        node = nodes[u(tap.node)]
        current, base = u(node.at + node.current), u(node.at + tap.base)
        value, stimulus, multiplies = u(tap.value), u(node.at + t.STIMULUS), tap.multiplies
        for lane in range(u(lanes)):
            scale = memory[stimulus + lane] if multiplies else 1.0
            memory[current + lane] = memory[base + lane] + scale * noise[value + lane]


@helper
def _draw_tile(noise: Any, normals: Any, at: int, draw: int, given: int, decay: float) -> None:
    key, gain = u(at) + u(t.NOISE_KEY), u(at) + u(t.NOISE_GAIN)
    value, spare = u(at) + u(t.NOISE_VALUE), u(at) + u(t.NOISE_SPARE)
    if given >= 0:
        # With given normals, the key is where the element's own row of them starts.
        for k in range(u(t.TILE)):
            normal = normals[int(noise[key + k]) + draw] if draw < given else 0.0
            noise[value + k] = decay * noise[value + k] + noise[gain + k] * normal
    elif draw % 2:
        for k in range(u(t.TILE)):
            noise[value + k] = decay * noise[value + k] + noise[gain + k] * noise[spare + k]
    else:
        for k in range(u(t.TILE)):
            normal, noise[spare + k] = normal_pair(noise[key + k], draw // 2)
            noise[value + k] = decay * noise[value + k] + noise[gain + k] * normal
