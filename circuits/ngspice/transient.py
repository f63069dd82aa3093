"""A transient that is advanced piece by piece, with sources that are decided as it goes."""

from collections.abc import Callable, Mapping
from itertools import pairwise

from circuits.errors import NetlistError, SpiceError
from circuits.ngspice.checks import check_deck
from circuits.ngspice.messages import Advance, Corners, Simulate
from circuits.ngspice.runner import TIME_LIMIT
from circuits.ngspice.waveforms import Waveforms
from circuits.ngspice.worker import Worker


class Transient:
    """Holds a worker from the first advance until the deck's stop time, or until it is closed.

    Sources written as ``vname node 0 external`` follow the corners given to `advance`.
    """

    def __init__(self, deck: str, *, time_limit: float = TIME_LIMIT) -> None:
        self._deck, stop_time = check_deck(deck)
        if stop_time is None:
            raise NetlistError("only a deck with .tran can be advanced")
        self.stop_time = stop_time
        self._time_limit = time_limit
        self._worker: Worker | None = None
        self._ended = False

    def advance(
        self,
        until: float,
        sources: Mapping[str, Corners] | None = None,
        *,
        watch: Mapping[str, float] | None = None,
        on_progress: Callable[[float], None] | None = None,
    ) -> Waveforms:
        """Run on to `until`, or until just after a vector in `watch` rises through its level.

        A source's new corners replace its old ones from their first time on. The waveforms
        begin with the last point of the advance before.
        """
        if self._ended:
            raise SpiceError("this transient has ended")
        for name, (times, _) in (sources or {}).items():
            if any(later <= earlier for earlier, later in pairwise(times)):
                raise NetlistError(f"the times of source {name} must increase")
        last = until >= self.stop_time
        step = Advance(min(until, self.stop_time), dict(sources or {}), dict(watch or {}), last)
        order = step if self._worker else Simulate(self._deck, self.stop_time, step)
        self._worker = self._worker or Worker.acquire()
        self._ended = True  # stays so if the request fails, for that ends the worker
        vectors, self._ended = self._worker.request(order, self._time_limit, on_progress)
        if self._ended:
            self._worker.release()
            self._worker = None
        return Waveforms(vectors)

    def close(self) -> None:
        self._ended = True
        if self._worker is not None:
            self._worker.stop()
