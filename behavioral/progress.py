"""How long work reports its progress, without knowing who shows it."""

from collections.abc import Callable

Progress = Callable[[str, float, float], None]
"""Called as ``progress(label, done, total)``; a total of 0 means unknown."""


def no_progress(label: str, done: float, total: float) -> None:
    """The default: report to nobody."""
