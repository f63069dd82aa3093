"""Models: equations with units, their checks, and what engines can learn from their text."""

from behavioral.model.definition import NEVER, Model

__all__ = ["NEVER", "Model"]
