"""Search for the address family: 64 sets of gaps that are unlikely to wake each other's receiver.

Each packet is slid along each other receiver's line, at the nominal clock and at ±2%. Every
position costs the chance that lost pulses and noise spikes turn its votes into a wake.
"""

import argparse
import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from spikesmith.cli.progress import show_progress

ADDRESSES, PULSES = 64, 8
SHORTEST_GAP, LONGEST_GAP, LONGEST_PACKET = 5, 19, 80
STEPS = 4
"""Positions in a slot."""
CLOCKS = (1.0, 0.98, 1.02)
PACKET_STEPS = STEPS * (LONGEST_PACKET + 2)
LINE_STEPS = STEPS * (LONGEST_PACKET + 16)
LEVELS = ((0.3, False, 1.0), (0.03, False, 4.0), (0.0, True, 200.0))
"""At each signal level: a pulse's chance of being lost, whether it is strong, and a weight."""
NOISE_VOTE = 0.01
WINDOW, MARGIN, TAIL = 1.75, 0.6, 12.0
STRAY, LEAK, STRONG = 0.75, 4.1, 0.8
"""A plain receiver with equal windows, in slots and votes. They stay, so that the table does."""


def wake_chances() -> NDArray[np.float32]:
    """The cost of each pattern of occupied taps (low byte) and occupied gaps (high byte)."""

    def binomial(count: int, chance: float) -> NDArray[np.float64]:
        ways = [math.comb(count, k) for k in range(count + 1)]
        return np.array([w * chance**k * (1 - chance) ** (count - k) for k, w in enumerate(ways)])

    table = np.zeros((PULSES + 1, PULSES + 1))
    for (taps, strays), _ in np.ndenumerate(table):
        for loss, strong, weight in LEVELS:
            votes = np.convolve(binomial(taps, 1 - loss), binomial(PULSES - taps, NOISE_VOTE))
            net = np.arange(PULSES + 1)[:, None] - STRAY * np.arange(strays + 1)
            wakes = net > LEAK + strong * STRONG
            table[taps, strays] += weight * votes @ wakes @ binomial(strays, 1 - loss)
    ones = np.array([byte.bit_count() for byte in range(256)])
    return np.asarray(table[ones[None, :], ones[:, None]].ravel(), dtype=np.float32)


@njit
def describe(gaps: NDArray, line: NDArray, ages: NDArray) -> None:
    """Fill in which synapse a spike of each age holds on, and the ages of the packet's pulses."""
    line[:] = 0
    age = 0
    for pulse in range(PULSES):
        at = PACKET_STEPS + STEPS * age
        gap = gaps[PULSES - 2 - pulse] if pulse < PULSES - 1 else 0
        stray_end = gap - MARGIN if gap else WINDOW + MARGIN + TAIL
        line[at : at + round(STEPS * WINDOW)] = 1 << pulse
        line[at + round(STEPS * (WINDOW + MARGIN)) : at + round(STEPS * stray_end)] = 256 << pulse
        for row, clock in enumerate(CLOCKS):
            ages[row, pulse] = round(STEPS * age * clock)
        age += gap


@njit(fastmath=True)
def slide(line: NDArray, ages: NDArray, chances: NDArray, masks: NDArray, own: bool) -> float:
    total = np.float32(0)
    for row in range(len(CLOCKS)):
        masks[:] = 0
        for age in ages[row]:
            shifted = line[age:]
            for position in range(len(masks)):
                masks[position] |= shifted[position]
        if own:
            masks[PACKET_STEPS - 2 * STEPS : PACKET_STEPS + 4 * STEPS] = 0
        for position in range(len(masks)):
            total += chances[masks[position]]
    return float(total)


@njit
def improve(family: NDArray, chances: NDArray, tries: int, seed: int) -> float:
    """Try changes to each address in turn, keeping those that lower its cost. Returns the sum."""
    np.random.seed(seed)
    lines = np.zeros((ADDRESSES, 2 * PACKET_STEPS + LINE_STEPS), np.uint16)
    ages = np.zeros((ADDRESSES, len(CLOCKS), PULSES), np.int64)
    masks = np.zeros(PACKET_STEPS + LINE_STEPS, np.uint16)
    for k in range(ADDRESSES):
        describe(family[k], lines[k], ages[k])
    total = 0.0
    for k in range(ADDRESSES):
        best = np.inf
        for attempt in range(tries):
            gaps = mutated(family[k]) if attempt else family[k].copy()
            describe(gaps, lines[k], ages[k])
            cost = 20 * slide(lines[k], ages[k], chances, masks, True)
            for other in range(ADDRESSES):
                if other != k:
                    cost += slide(lines[k], ages[other], chances, masks, False)
                    cost += slide(lines[other], ages[k], chances, masks, False)
                # Most changes are for the worse, which shows long before the last pair.
                if cost > best * min(1.0, 0.25 + 1.3 * (other + 1) / ADDRESSES) and attempt:
                    cost = np.inf
                    break
            if cost < best:
                best, family[k] = cost, gaps
        describe(family[k], lines[k], ages[k])
        total += best
    return total


@njit
def mutated(gaps: NDArray) -> NDArray:
    while True:
        trial = gaps.copy()
        for _ in range(np.random.randint(1, 6)):
            index = np.random.randint(PULSES - 1)
            change = np.random.randint(SHORTEST_GAP, LONGEST_GAP + 1) - trial[index]
            trial[index] += change
            if index and np.random.random() < 0.4:
                trial[index - 1] -= change
        fits = trial.min() >= SHORTEST_GAP and trial.max() <= LONGEST_GAP
        if fits and trial.sum() <= LONGEST_PACKET:
            return trial


def search(rounds: int, tries: int) -> NDArray[np.int64]:
    family = np.random.default_rng(0).integers(SHORTEST_GAP, 12, (ADDRESSES, PULSES - 1))
    chances = wake_chances()
    for done in range(rounds):
        cost = improve(family, chances, tries, done)
        show_progress(f"searching, cost {cost:.0f}", done + 1, rounds)
    return family[np.argsort(family.sum(axis=1), kind="stable")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--tries", type=int, default=2000)
    options = parser.parse_args()
    for gaps in search(options.rounds, options.tries):
        print(f"    {tuple(gaps.tolist())},")
