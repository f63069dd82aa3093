"""Refusing decks that ngspice would misread in silence, or that would run more than a circuit."""

import re
from itertools import pairwise
from typing import NamedTuple

from circuits.errors import NetlistError
from circuits.netlist.numbers import NUMBER, parse_number
from circuits.netlist.statements import Statement, parse_statements

# At picoamperes ngspice's defaults move spike intervals by tens of percent, with no warning.
# A smaller abstol is below the round-off of the supply current and ends in "timestep too small".
# dyngmin forbids "true gmin stepping", whose large conductances bypass would keep in the result.
# The reference can take some hundreds of Newton steps to find its operating point.
TOLERANCES = (
    ".options gmin=1e-17 abstol=1e-15 chgtol=1e-15 vntol=1e-6 reltol=1e-4 method=gear "
    "bypass=1 dyngmin itl1=600"
)
# A bypassed gate keeps a stale charge. Over a network's many spikes, that moves the bias by 1%.
NO_BYPASS = TOLERANCES.replace("bypass=1", "bypass=0")
# Those suit timers, whose ramps are straight. A user's cell may decay exponentially, as a DPI
# synapse does, and they would move its spikes by 2%.
FINE_TOLERANCES = NO_BYPASS.replace("reltol=1e-4", "reltol=1e-5 trtol=1")

_ANALYSES = (".op", ".dc", ".tran", ".ac", ".noise")
_OPTION_KEYWORDS = (".option", ".options", ".opt")
_KEYWORDS = {
    *_ANALYSES, *_OPTION_KEYWORDS, ".subckt", ".ends", ".model", ".param", ".func", ".global",
    ".save", ".ic", ".nodeset", ".temp", ".if", ".elseif", ".else", ".endif",
}  # fmt: skip
_OPTIONS = {
    "abstol", "badmos3", "bypass", "chgtol", "cshunt", "defad", "defas", "defl", "defm", "defw",
    "dyngmin", "gmin", "gminsteps", "gshunt", "itl1", "itl2", "itl4", "itl6", "maxord", "method",
    "minbreak", "noopiter", "num_threads", "parser", "pivrel", "pivtol", "reltol", "rseries",
    "rshunt", "savecurrents", "scale", "seed", "srcsteps", "temp", "tnom", "trtol", "vntol",
    "wnflag", "xmu",
}  # fmt: skip
# A (code models) and N (compiled models) devices can load files and start programs.
_ELEMENTS = "bcdefghijklmqrsvwx"
_PWL = re.compile(r"\bpwl ?\(?([^)=]*)")


class CheckedDeck(NamedTuple):
    """What ngspice is given, and the time that a transient must reach."""

    text: str
    stop_time: float | None


def check_deck(deck: str) -> CheckedDeck:
    """Validate a deck, inline its includes and make picoampere tolerances its default."""
    # The title is replaced because ngspice acts on some first lines.
    statements = parse_statements("\n" + deck.partition("\n")[2], "deck")
    for statement in statements:
        try:
            _check(statement)
        except NetlistError as error:
            raise statement.error(error) from None
    analyses = [statement for statement in statements if statement.keyword in _ANALYSES]
    if len(analyses) != 1:
        raise NetlistError(
            f"a deck needs exactly one of {', '.join(_ANALYSES)}; it has {len(analyses)}"
        )
    lines = ["deck", *(statement.text for statement in statements), _defaults(statements), ".end"]
    return CheckedDeck("\n".join(lines), _stop_time(analyses[0]))


def _check(statement: Statement) -> None:
    keyword, text = statement.keyword, statement.text
    if "`" in text or "\0" in text:
        raise NetlistError("backquotes and NUL characters are not allowed")
    if keyword not in _KEYWORDS and keyword[0] not in _ELEMENTS:
        raise NetlistError(f"{keyword!r} is not supported in a deck")
    if keyword in _OPTION_KEYWORDS and (unknown := _option_names(statement) - _OPTIONS):
        raise NetlistError(f"unknown option {min(unknown)!r}")
    if keyword[0] in "iv":
        _check_source(text.split(" ", 3)[-1])


def _check_source(value: str) -> None:
    words = re.findall(r"[^\s(),=]+", value)
    for word in filter(NUMBER.fullmatch, words):
        parse_number(word)
    if "external" in words and len(words) > 1:
        raise NetlistError("write a bare 'external': ngspice 39 crashes if a value comes with it")
    if pwl := _PWL.search(value):
        points = pwl[1].replace(",", " ").split()
        times = [parse_number(word) for word in points[::2] if NUMBER.fullmatch(word)]
        for earlier, later in pairwise(times):
            if later <= earlier:
                raise NetlistError(f"PWL times must increase, but {later:g} follows {earlier:g}")


def _option_names(statement: Statement) -> set[str]:
    return {word.partition("=")[0] for word in re.sub(" ?= ?", "=", statement.text).split()[1:]}


def _defaults(statements: list[Statement]) -> str:
    given = {name for s in statements if s.keyword in _OPTION_KEYWORDS for name in _option_names(s)}
    kept = [word for word in TOLERANCES.split() if word.partition("=")[0] not in given]
    return " ".join(kept) if len(kept) > 1 else ""


def _stop_time(analysis: Statement) -> float | None:
    if analysis.keyword != ".tran":
        return None
    words = analysis.text.split()
    if len(words) < 3 or not NUMBER.fullmatch(words[2]):
        raise analysis.error(".tran needs a step and a stop time, as numbers")
    return parse_number(words[2])
