"""How near to its trip a neuron can be left without firing.

Under a steady drive a slow trigger always lags, so the rises do not show where it trips at rest.
"""

from circuits.calibrate.own.player import Beat, Player
from circuits.calibrate.own.record import Record

_HALVINGS = 13
_PLACE, _LONGEST_DRIVE, _REST = 0.4, 4, 100
"""Where in the range of levels it is driven, for how many intervals, and how long it then rests."""


def longest_quiet_drive(record: Record) -> tuple[Beat, Beat]:
    """The longest that a rest can follow with no spike, and the start of that rest.

    A leaky membrane may pass its trip for a moment, so only a voltage that it keeps counts.
    """
    bench, pace = record.bench, record.pace
    level, interval = pace.level(_PLACE)
    rest = Beat(_REST * interval, level=pace.quiet)
    quiet, fired = 0.0, _LONGEST_DRIVE * interval
    for _ in range(_HALVINGS):
        player, time = Player(bench, pace.pulse_time, [bench.axon or 0]), (quiet + fired) / 2
        player.play([Beat(time, level=level), rest])
        quiet, fired = (quiet, time) if player.rises[0] else (time, fired)
    return Beat(quiet, level=level), rest._replace(wait=interval)
