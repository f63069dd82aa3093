"""The paper's circuit: two input neurons, two hidden ones and an output."""

from dataclasses import dataclass
from typing import Literal

from behavioral.errors import InputError
from behavioral.network import Axon, Network, Node
from behavioral.xor.models import EXPONENTIAL_LIF, NON_LEAKY, TSODYKS
from behavioral.xor.task import EDGES, NEURONS, OUTPUT, Trial

PICOAMP = 1e-12


@dataclass(frozen=True)
class Circuit:
    """The circuit's values in SI units. The defaults are the paper's where it gives them."""

    weights: tuple[float, ...] = (1.0, -1.0, -1.0, 1.0, 1.0, 1.0)
    """In the order of EDGES, as multiples of `weight_gain`."""
    biases: tuple[float, ...] = (0.0, 0.0, -1.5e-12, -1.5e-12, 0.0)
    input_gain: float = 5e-12
    weight_gain: float = 110e-12
    base_current: float = 18e-12
    delay: float = 1e-3
    duration: float = 2.0
    dt: float = 1e-4

    leaky: bool = True
    c_m: float = 10e-12
    tau_m: float = 10e-3
    tau_syn: float = 1e-3
    e_l: float = 0.0
    v_start: float = 0.0
    v_reset: float = 16e-3
    v_th: float = 20e-3
    t_ref: float = 2e-3

    synapse: Literal["tsodyks", "static"] = "tsodyks"
    use_step: float = 0.5
    tau_psc: float = 1e-3
    tau_rec: float = 10e-3
    tau_fac: float = 1e-3
    active_start: float = 0.0
    inactive_start: float = 0.0
    use_start: float = 0.0

    def __post_init__(self) -> None:
        for name, count in ("weights", len(EDGES)), ("biases", len(NEURONS)):
            object.__setattr__(self, name, tuple(getattr(self, name)))
            if len(getattr(self, name)) != count:
                raise InputError(f"{name} needs {count} values, got {len(getattr(self, name))}")
        for name in ("duration", "dt", "c_m", "tau_m", "tau_syn", "tau_psc", "tau_rec"):
            if not getattr(self, name) > 0:
                raise InputError(f"{name} must be above 0, got {getattr(self, name)}")
        if self.synapse not in ("tsodyks", "static"):
            raise InputError(f"synapse must be 'tsodyks' or 'static', got {self.synapse!r:.40}")

    def neuron(self, name: str, current: float) -> Node:
        """One of the circuit's neurons, with a constant current."""
        model = EXPONENTIAL_LIF if self.leaky else NON_LEAKY
        values = {p: getattr(self, p) for p in model.parameters if p != "i_e"}
        return Node(name, model=model.name, values=values | {"i_e": current})

    def axon(self, source: str, target: str, current: float) -> Axon:
        """One of the circuit's connections, with its weight in amperes."""
        if self.synapse == "static":
            return Axon(source, target, "syn", current / PICOAMP, self.delay)
        values = {p: getattr(self, p) for p in TSODYKS.parameters if p != "start"}
        values["start"] = round(self.delay / self.dt) * self.dt
        return Axon(source, target, "syn", current / PICOAMP, self.delay, TSODYKS.name, values)

    def network(self) -> Network:
        models = [EXPONENTIAL_LIF if self.leaky else NON_LEAKY]
        models += [TSODYKS] if self.synapse == "tsodyks" else []
        return Network(
            nodes=[
                self.neuron(name, self.base_current + bias)
                for name, bias in zip(NEURONS, self.biases, strict=True)
            ],
            axons=[
                self.axon(*edge, weight * self.weight_gain)
                for edge, weight in zip(EDGES, self.weights, strict=True)
            ],
            inputs=(),
            outputs=(OUTPUT,),
            dt=self.dt,
            models={model.name: model for model in models},
        )

    def trial(self) -> Trial:
        return Trial(self.network(), self.input_gain, self.duration)
