"""Repeats of one option as a single token. cyclopts is quadratic in the number of tokens."""

from collections.abc import Sequence

SEPARATOR = "\0"
"""No argument of a process can hold it."""


def join_repeats(arguments: Sequence[str], option: str) -> list[str]:
    """Gather every value of `option`, in order, where the option first stands."""
    others: list[str] = []
    values: list[str] = []
    place = 0
    words = iter(arguments)
    for word in words:
        name, equals, attached = word.partition("=")
        value = None if name != option else attached if equals else next(words, None)
        if value is None:
            others.append(word)
        else:
            place = place if values else len(others)
            values.append(value)
    joined = [option, SEPARATOR.join(values)] if values else []
    return [*others[:place], *joined, *others[place:]]
