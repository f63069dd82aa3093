"""The ``.option`` values that change a circuit. Those of the solver are the run's own."""

from dataclasses import dataclass, field

from circuits.errors import NetlistError
from circuits.netlist.numbers import parse_number

_FOLLOWED = ("scale", "tnom", "wnflag", "defw", "defl")
# Each of these adds to, or changes, every device of a deck. Its harmless value is allowed.
_REFUSED = {
    "rshunt": 0, "cshunt": 0, "gshunt": 0, "rseries": 0, "defad": 0, "defas": 0, "defm": 1,
    "scalm": 1, "badmos3": 0,
}  # fmt: skip


@dataclass
class Options:
    """The options that a netlist has set."""

    values: dict[str, float] = field(default_factory=dict)

    def read(self, flags: list[str], texts: dict[str, str]) -> None:
        """Take in one ``.option`` line."""
        for name, text in ({flag: "1" for flag in flags if flag in _REFUSED} | texts).items():
            if name in _FOLLOWED or name in _REFUSED:
                first, *more_flags = text.split() or [""]
                self._set(name, parse_number(first))
                self.read(more_flags, {})

    def _set(self, name: str, value: float) -> None:
        if value != _REFUSED.get(name, value):
            raise NetlistError(f"the option {name} would change every cell of a network: remove it")
        # ngspice keeps the first scale, and the last of any other option.
        if name != "scale" or name not in self.values:
            self.values[name] = value
