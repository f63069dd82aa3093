"""What a file's name says of its format and sample rate, as rtl_433, URH and gqrx write them."""

import re
from pathlib import Path

_GQRX = re.compile(r"_[0-9]+_([0-9]+)_fc(?![a-z0-9])", re.IGNORECASE)
"""As in ``gqrx_20240101_120000_433920000_250000_fc.raw``: frequency, rate, complex floats."""
_RATE = re.compile(
    r"(?<![a-z0-9.])(?:(?P<whole>[0-9]+)[_,])?(?P<number>[0-9]+(?:\.[0-9]+)?)"
    r"(?P<unit>k|[km]?sps)(?![a-z0-9])",
    re.IGNORECASE,
)
_UNITS = {"k": 1e3, "ksps": 1e3, "msps": 1e6, "sps": 1.0}
_HIGHEST_BARE_RATE = 25e6
"""A larger number with only a ``k`` is a frequency: the remote-control bands begin at 27 MHz."""
_USUAL_RATES = 8e3, 125e6


def format_in_name(path: Path) -> str:
    """The format that a name stands for, which is nearly always its ending."""
    name = path.name.lower()
    if name.endswith(".raw") and _GQRX.search(name):
        return "cf32"
    packed = re.search(r"\.(sigmf\.(?:gz|xz|zip))$", name)
    return packed[1] if packed else path.suffix.lower().removeprefix(".")


def rates_in_name(name: str) -> list[float]:
    """Every sample rate that a name could mean."""
    rates = {float(rate) for rate in _GQRX.findall(name)}
    for match in _RATE.finditer(name):
        rates.update(_readings(match, after_frequency=name[: match.start()].endswith("Hz-")))
    return sorted(rates)


def rate_in_name(name: str) -> float | None:
    """The sample rate, if a name such as ``g001_433.92M_250k`` settles it."""
    rates = rates_in_name(name)
    return rates[0] if len(rates) == 1 else None


def _readings(match: re.Match[str], after_frequency: bool) -> list[float]:
    """URH writes 2.4 as ``2_4``, which in another name is take 2 at a rate of 4."""
    whole, number, unit = match["whole"], match["number"], match["unit"].lower()
    plain = float(number) * _UNITS[unit]
    if unit == "k" and plain > _HIGHEST_BARE_RATE:
        return []
    if whole is None or "." in number:
        return [plain]
    decimal = round(float(f"{whole}.{number}") * _UNITS[unit], 6)
    usual = unit != "k" and _USUAL_RATES[0] <= decimal <= _USUAL_RATES[1]
    if number.startswith("0"):
        return [decimal] if usual else []
    if after_frequency and unit != "k":
        return [decimal]
    return [plain, decimal] if usual else [plain]
