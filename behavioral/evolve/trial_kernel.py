"""Compiled code's way to the kernel of a substrate, which the type of its physics selects."""

from typing import Any

from numba.extending import overload

from behavioral.evolve.cell_kernel import run_cells
from behavioral.evolve.genome import Axons
from behavioral.evolve.ideal import IdealPhysics
from behavioral.evolve.ideal_kernel import run_ideal
from behavioral.evolve.scoring import Race, Tally
from behavioral.jit.native import merged


def run_kernel(physics: Any, axons: Axons, neurons: int, race: Race, tally: Tally) -> Any:
    """Return the intervals completed and the spikes fired."""
    raise TypeError("only compiled code can call this")


@overload(run_kernel, strict=False)
def _compile_run_kernel(physics: Any, axons: Any, neurons: Any, race: Any, tally: Any) -> Any:
    kernel = run_ideal if physics.instance_class is IdealPhysics else run_cells
    return lambda physics, axons, neurons, race, tally: kernel(physics, axons, neurons, race, tally)


@merged
def run_trials(
    physics: Any, axons: Axons, ends: Any, neurons: int, race: Race, tallies: Tally, out: Any
) -> None:
    """Write the result of `run_kernel` for each network, whose axons lie between two `ends`."""
    for k in range(len(out)):
        tally = Tally(tallies.counts[k], tallies.cost, tallies.raster[k])
        out[k, 0], out[k, 1] = run_kernel(
            physics, axons[ends[k] : ends[k + 1]], neurons, race, tally
        )
