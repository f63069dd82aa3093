"""The reference equation engine: a model as Brian2 text, and two ways to step it."""

from behavioral.brian2_engine.engine import Brian2Engine

__all__ = ["Brian2Engine"]
