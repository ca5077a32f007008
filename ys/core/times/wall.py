"""Converting between wall time and instants.

A day is a date's ordinal. Instants are whole numbers throughout, because datetimes in one zone compare
by their wall clock and so cannot tell the two passes of a repeated hour apart.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from math import floor
from typing import NamedTuple
from zoneinfo import ZoneInfo

from ys.text import DAY

Day = tuple[int, Sequence[int]]
"""A day, and sorted seconds after its midnight on the wall clock."""

LAST_DAY = date.max.toordinal()
HORIZON = 36525
"""How many days ahead a search looks."""

_EPOCH = datetime(1970, 1, 1)
_EPOCH_DAY = _EPOCH.toordinal()
# A day inside the limits of datetime, so that any zone can show them.
EARLIEST = (2 - _EPOCH_DAY) * DAY
LATEST = (LAST_DAY - _EPOCH_DAY) * DAY - 1


def local_time(instant: float, zone: ZoneInfo) -> datetime:
    """Convert an instant to the zone's time, kept within the limits of datetime."""
    return (_EPOCH.replace(tzinfo=UTC) + timedelta(0, floor(min(max(instant, EARLIEST), LATEST)))).astimezone(
        zone
    )


def second_of_day(moment: datetime) -> int:
    """Count the seconds since midnight on the wall clock."""
    return moment.hour * 3600 + moment.minute * 60 + moment.second


def _offset(moment: datetime) -> int:
    return int((moment.utcoffset() or timedelta()).total_seconds())


def offset_at(instant: int, zone: ZoneInfo) -> int:
    """Return the zone's offset from UTC at an instant, in seconds."""
    return _offset(local_time(instant, zone))


def change_between(low: int, high: int, zone: ZoneInfo) -> int:
    """Find the first instant that no longer has the offset which `low` has."""
    before = offset_at(low, zone)
    return low + bisect_left(range(low, high), True, key=lambda at: offset_at(at, zone) != before)


class _Clock(NamedTuple):
    """The instant of a day's midnight by its first offset and by its last, and when one gives way."""

    early: int
    late: int
    change: int

    def passes(self, second: int) -> list[int]:
        """List the instants at which the clock shows this time: none in a gap, two in a repeated hour."""
        first, again = self.early + second, self.late + second
        return [first] * (first < self.change) + [again] * (again >= self.change)


@lru_cache(maxsize=2048)
def _clock(day: int, zone: ZoneInfo) -> _Clock:
    midnight, on = (day - _EPOCH_DAY) * DAY, date.fromordinal(day)
    early = midnight - _offset(datetime.combine(on, time.min, zone))
    late = midnight - _offset(datetime.combine(on, time(23, 59, 59, fold=1), zone))
    if early == late:
        return _Clock(early, late, early)
    return _Clock(early, late, change_between(min(early, late) - 1, max(early, late) + DAY, zone))


def in_gap(moment: datetime, zone: ZoneInfo) -> bool:
    """Whether the clocks jump over this wall time."""
    return moment.tzinfo is None and not _clock(moment.toordinal(), zone).passes(second_of_day(moment))


def to_instant(moment: datetime, zone: ZoneInfo) -> int:
    """Convert to Unix time: the first pass of a repeated hour, or the end of a gap."""
    if moment.tzinfo:
        return floor(moment.timestamp())
    clock = _clock(moment.toordinal(), zone)
    return min(clock.passes(second_of_day(moment)), default=clock.change)


def resolve(
    days: Iterable[Day], zone: ZoneInfo, real_time: bool, skip_gap: bool
) -> Iterator[tuple[int, Sequence[int]]]:
    """Convert wall times to rising instants, in batches of a base and the seconds to add to it."""
    # Around a change at midnight two days' times can coincide or interleave, so they are sorted together.
    pending: set[int] = set()
    for day, seconds in days:
        clock = _clock(day, zone)
        if clock.early != clock.late:
            for second in seconds:
                passes = clock.passes(second)
                pending.update(passes if real_time else passes[:1] or ([] if skip_gap else [clock.change]))
        elif pending:
            yield 0, sorted(pending.union(clock.early + second for second in seconds))
            pending = set()
        else:
            yield clock.early, seconds
    yield 0, sorted(pending)
