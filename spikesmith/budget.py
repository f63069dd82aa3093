"""What a network costs: the energy of a run from its equations, and its area from its netlists."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Unpack

from behavioral import energy
from behavioral.calibration import calibration_for
from behavioral.engine import Engine, Options
from behavioral.network import Network
from behavioral.stimulus import Stimulus

if TYPE_CHECKING:
    from circuits.area import Area


@dataclass(frozen=True)
class Budget(energy.EnergyBudget):
    """The joules of one run by cause, and the area of the circuit that draws them."""

    _find_area: "Callable[[], Area]" = field(repr=False, compare=False)

    @cached_property
    def area(self) -> "Area":
        """It reads the cells' netlists, and so waits until it is asked for."""
        return self._find_area()


def estimate_energy(
    engine: Engine,
    network: Network,
    stimulus: Stimulus | None,
    duration: float,
    **options: Unpack[Options],
) -> Budget:
    """Run a network on an engine for equations, and add up what its transistors would draw.

    Neurons' power is averaged over samples, so a `sample_interval` of your own sets its accuracy.
    On ngspice there is nothing to estimate: `Recording.energy` is the supply's integral.
    """
    joules = energy.estimate_energy(engine, network, stimulus, duration, **options)
    return Budget(**vars(joules), _find_area=partial(calibrated_area, network, engine))


def calibrated_area(network: Network, engine: Engine) -> "Area":
    """The area of the cells that an engine for equations takes from its calibration."""
    from circuits.area import estimate_area

    declared = calibration_for(network, engine.calibration, engine.conditions).declarations
    used = {node.cell for node in network.nodes if node.cell}
    return estimate_area(network, engine.conditions, [declared[name] for name in used])
