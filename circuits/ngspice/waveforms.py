"""What a simulation returns: plain arrays by name."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


class Waveforms(Mapping[str, Array]):
    """Vectors named as in a deck: ``time``, ``v(out)``, ``i(vdd)``, ``@m1[id]``, ``v-sweep``.

    Those of ``.ac`` are complex, but for ``frequency``. Those of ``.noise`` are ``frequency``,
    ``onoise_spectrum`` and ``inoise_spectrum``, per root hertz.
    """

    def __init__(self, vectors: Mapping[str, Array]) -> None:
        self._vectors = dict(vectors)

    @classmethod
    def join(cls, pieces: Sequence["Waveforms"]) -> "Waveforms":
        """Consecutive pieces, each of which begins with the last point of the one before."""
        first, *rest = pieces
        return cls(
            {n: np.concatenate([first[n], *(piece[n][1:] for piece in rest)]) for n in first}
        )

    def __getitem__(self, name: str) -> Array:
        if name.lower() not in self._vectors:
            raise KeyError(f"no vector {name!r}; the run saved {', '.join(self._vectors)}")
        return self._vectors[name.lower()]

    def __iter__(self) -> Iterator[str]:
        return iter(self._vectors)

    def __len__(self) -> int:
        return len(self._vectors)

    @property
    def time(self) -> Array:
        return self["time"]

    def crossings(self, name: str, level: float, *, rising: bool = True) -> Array:
        """The times at which a vector passes `level`, interpolated between time points."""
        time, excess = self.time, self[name] - level
        past = excess >= 0 if rising else excess < 0
        before = np.flatnonzero(~past[:-1] & past[1:])
        share = excess[before] / (excess[before] - excess[before + 1])
        return time[before] + share * (time[before + 1] - time[before])

    def integral(self, name: str, start: float | None = None, end: float | None = None) -> float:
        """The integral of a vector over time, by default over the whole run."""
        first = self.time[0] if start is None else start
        last = self.time[-1] if end is None else end
        inside = self.time[(self.time > first) & (self.time < last)]
        time = np.concatenate([[first], inside, [last]])
        return float(np.trapezoid(np.interp(time, self.time, self[name]), time))
