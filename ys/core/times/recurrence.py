"""The wall times that a recurrence rule matches.

dateutil begins every search at DTSTART and never gives one up. So it is asked only which days of one
year match; intervals and positions are arithmetic, which lets a search begin on any day.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime
from functools import cached_property, lru_cache
from itertools import groupby
from math import gcd
from typing import NamedTuple

from ys.core.times.rule import Rule
from ys.core.times.wall import HORIZON, LAST_DAY, Day, second_of_day
from ys.text import DAY, HOUR, MINUTE

_PERIOD_DAYS = {"YEARLY": 53 * 7, "MONTHLY": 31, "WEEKLY": 7, "DAILY": 1}
_PERIOD_SECONDS = {"HOURLY": HOUR, "MINUTELY": MINUTE}


class _Dates(NamedTuple):
    """The parts of a rule that choose days."""

    months: tuple[int, ...]
    weeks: tuple[int, ...]
    year_days: tuple[int, ...]
    month_days: tuple[int, ...]
    weekdays: tuple[tuple[int, int], ...]
    wkst: int


@lru_cache(maxsize=2048)
def _days_of_year(dates: _Dates, year: int) -> Sequence[int]:
    from dateutil.rrule import YEARLY, rrule, weekday

    # Given both, dateutil wants a day to match a plain weekday *and* a numbered one, so each is asked apart.
    plain = [weekday(day) for day, nth in dates.weekdays if not nth]
    numbered = [weekday(day, nth) for day, nth in dates.weekdays if nth]
    found = {
        on.toordinal()
        for weekdays in filter(None, (plain, numbered))
        for on in rrule(
            YEARLY,
            dtstart=datetime(year, 1, 1),
            interval=10_000,  # past the last year there is: `until` does not end a search that finds nothing
            wkst=dates.wkst,
            bymonth=dates.months or None,
            byyearday=dates.year_days or None,
            bymonthday=dates.month_days or None,
            byweekday=weekdays,
        )
    }
    return sorted(day for day in found if not dates.weeks or _in_weeks(day, dates.weeks, dates.wkst))


def _middle_of_week(day: int, wkst: int) -> date:
    """The fourth day of a week decides which year the week belongs to."""
    return date.fromordinal(min(max(day - (day - 1 - wkst) % 7 + 3, 1), date.max.toordinal()))


def _in_weeks(day: int, weeks: tuple[int, ...], wkst: int) -> bool:
    middle = _middle_of_week(day, wkst)
    before, after = (middle - date(middle.year, 1, 1)).days, (date(middle.year, 12, 31) - middle).days
    return before // 7 + 1 in weeks or -(after // 7 + 1) in weeks


def _positions(wanted: tuple[int, ...], size: int) -> list[int]:
    return sorted({nth - 1 if nth > 0 else size + nth for nth in wanted if abs(nth) <= size})


class Recurrence:
    """A rule with its start, a naive wall time. UNTIL may be an instant, so it is left to the caller."""

    def __init__(self, rule: Rule, start: datetime) -> None:
        self._rule = rule
        self._start = start.toordinal(), second_of_day(start)
        months, month_days, weekdays = rule.bymonth, rule.bymonthday, rule.byday
        if not (rule.byweekno or rule.byyearday or month_days or weekdays):
            if rule.freq == "YEARLY":
                months = months or (start.month,)
            if rule.freq in ("YEARLY", "MONTHLY"):
                month_days = (start.day,)
            if rule.freq == "WEEKLY":
                weekdays = ((start.weekday(), 0),)
        if rule.freq == "MONTHLY":
            months = months or tuple(range(1, 13))  # makes 1MO the first Monday of each month
        weekdays = weekdays or tuple((day, 0) for day in range(7))
        self._dates = _Dates(months, rule.byweekno, rule.byyearday, month_days, weekdays, rule.wkst)

        second = rule.bysecond[0] if rule.bysecond else start.second
        hours = (0,) if rule.freq in _PERIOD_SECONDS else rule.byhour or (start.hour,)
        minutes = (0,) if rule.freq == "MINUTELY" else rule.byminute or (start.minute,)
        self._seconds = [hour * HOUR + minute * MINUTE + second for hour in hours for minute in minutes]
        """Within a day; for an hourly or minutely rule, within the hour or the minute."""
        if rule.bysetpos and rule.freq in _PERIOD_SECONDS:
            self._seconds = [self._seconds[at] for at in _positions(rule.bysetpos, len(self._seconds))]

    def days(self, first: int, last: int) -> Iterator[Day]:
        end_day, end_second = self._end
        for day, seconds in self._from_start(first, min(last, end_day)):
            yield day, seconds[: bisect_right(seconds, end_second)] if day == end_day else seconds

    @cached_property
    def _end(self) -> tuple[int, int]:
        """The day and second at which COUNT runs out."""
        if left := self._rule.count:
            for day, seconds in self._from_start(1, min(self._start[0] + 4 * HORIZON, LAST_DAY)):
                if len(seconds) >= left:
                    return day, seconds[left - 1]
                left -= len(seconds)
        return LAST_DAY, DAY

    def _from_start(self, first: int, last: int) -> Iterator[Day]:
        start_day, start_second = self._start
        first = max(first, start_day)
        expand = self._short_periods if self._rule.freq in _PERIOD_SECONDS else self._long_periods
        for day, seconds in expand(first, last) if first <= last else ():
            if day == start_day:
                seconds = seconds[bisect_left(seconds, start_second) :]
            if seconds and first <= day <= last:
                yield day, seconds

    def _matching(self, first: int, last: int) -> Iterator[int]:
        first, last = max(first, 1), min(last, LAST_DAY)
        for year in range(date.fromordinal(first).year, date.fromordinal(last).year + 1):
            days = _days_of_year(self._dates, year)
            yield from days[bisect_left(days, first) : bisect_right(days, last)]

    def _period(self, day: int) -> int:
        if self._rule.freq == "DAILY":
            return day
        if self._rule.freq == "WEEKLY":
            return (day - 1 - self._rule.wkst) // 7
        if self._rule.freq == "YEARLY" and self._rule.byweekno:
            return _middle_of_week(day, self._rule.wkst).year
        on = date.fromordinal(day)
        return on.year if self._rule.freq == "YEARLY" else on.year * 12 + on.month

    def _long_periods(self, first: int, last: int) -> Iterator[Day]:
        rule, origin, each = self._rule, self._period(self._start[0]), len(self._seconds)
        margin = _PERIOD_DAYS[rule.freq] if rule.bysetpos else 0  # positions count in whole periods
        positions: dict[int, list[int]] = {}
        for period, group in groupby(self._matching(first - margin, last + margin), self._period):
            if (period - origin) % rule.interval:
                continue
            if not rule.bysetpos:
                yield from ((day, self._seconds) for day in group)
                continue
            days = list(group)
            if len(days) not in positions:
                positions[len(days)] = _positions(rule.bysetpos, len(days) * each)
            for index, chosen in groupby(positions[len(days)], lambda at: at // each):
                yield days[index], [self._seconds[at % each] for at in chosen]

    def _short_periods(self, first: int, last: int) -> Iterator[Day]:
        rule, unit = self._rule, _PERIOD_SECONDS[self._rule.freq]
        origin = (self._start[0] * DAY + self._start[1]) // unit
        hours = set(rule.byhour or range(24))
        minutes = set(rule.byminute if rule.byminute and unit == MINUTE else range(60))
        by_phase: dict[int, list[int]] = {}
        for day in self._matching(first, last):
            phase = min((origin - day * DAY // unit) % rule.interval * unit, DAY)
            if phase not in by_phase:
                by_phase[phase] = [
                    begins + second
                    for begins in range(phase, DAY, rule.interval * unit)
                    if begins // HOUR in hours and begins // MINUTE % 60 in minutes
                    for second in self._seconds
                ]
            yield day, by_phase[phase]


@lru_cache(maxsize=32768)
def recurrence(rule: Rule, start: datetime) -> Recurrence:
    return Recurrence(rule, start)


@lru_cache(maxsize=32768)
def can_match(rule: Rule, start: datetime | None) -> bool:
    """Whether the rule matches within the horizon of `start`; with none, of midnight on some day."""
    if start is None:
        start = datetime(2000, 1, 1)
        rule = replace(rule, interval=gcd(rule.interval, DAY // _PERIOD_SECONDS.get(rule.freq, DAY)))
    first = start.toordinal()
    return any(Recurrence(replace(rule, count=None), start).days(first, first + HORIZON))
