"""WiredModel: a model as an engine sees it while wires couple it to others between events."""

import ast
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from typing import ClassVar

from behavioral.model.definition import Model


@dataclass(frozen=True)
class WiredModel(Model):
    """It has no closed form, since that holds only while the inputs stand still."""

    is_wired: ClassVar[bool] = True

    moving_inputs: tuple[str, ...] = ()
    """The inputs that change between events."""
    offers: tuple[str, ...] = ()
    """The expressions that the nodes it is wired to read between events."""

    @cached_property
    def moving(self) -> tuple[str, ...]:
        return self.odes + self.moving_inputs

    @property
    def offered(self) -> list[ast.expr]:
        return [self.expand(text) for text in self.offers]

    __hash__ = Model.__hash__


@lru_cache(maxsize=1024)
def wired_model(
    model: Model, moving_inputs: tuple[str, ...], offers: tuple[str, ...]
) -> WiredModel:
    """The model in one such place."""
    parts = {part.name: getattr(model, part.name) for part in fields(Model)}
    parts |= {"advance": {}, "next_crossing": None}
    return WiredModel(**parts, moving_inputs=moving_inputs, offers=offers)
