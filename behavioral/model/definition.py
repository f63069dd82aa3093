"""Model: equations with units, and the rules that act on spikes."""

from dataclasses import dataclass

from behavioral.errors import ModelError
from behavioral.model.checks import check_model
from behavioral.model.frozen import FrozenDict
from behavioral.model.parts import ModelParts
from behavioral.model.text import model_text

NEVER = 1e9
"""A crossing this many seconds away does not happen."""


@dataclass(frozen=True)
class Model(ModelParts):
    """What a node or a synapse does, written once for every engine.

    `equations` uses Brian2's notation: ``dv/dt = ... : volt`` (optionally
    ``(unless refractory)``), subexpressions ``y = ... : volt``, plain state ``on : 1`` and
    parameters ``c : farad (constant)``. Names and dimensions are checked on construction.

    On an axon, a model has one `on_spike` entry, which may assign to ``w`` to change the
    weight that this spike delivers.
    """

    def __post_init__(self) -> None:
        object.__setattr__(self, "inputs", tuple(self.inputs))
        for name in ("on_spike", "outputs", "initial", "defaults", "advance"):
            object.__setattr__(self, name, FrozenDict(getattr(self, name)))
        try:
            check_model(self)
        except ModelError as error:
            raise ModelError(f"model {self.name!r:.60}: {error}") from None

    def __str__(self) -> str:
        return model_text(self)

    def __hash__(self) -> int:
        # Engines look a model up once per wire, and strings remember their hashes.
        return hash((self.name, self.equations))
