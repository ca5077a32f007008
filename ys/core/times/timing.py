"""The `timing` of an entry in schedules.json."""

from dataclasses import dataclass, fields
from datetime import datetime
from functools import lru_cache
from itertools import islice, pairwise
from typing import Any, Literal
from zoneinfo import ZoneInfo

from ys.core.times.cron import Cron, parse_cron
from ys.core.times.parse import MONTHS, WEEKDAYS, instant, parse_zone
from ys.core.times.recurrence import recurrence
from ys.core.times.rule import parse_rule
from ys.core.times.settings import read_fields
from ys.core.times.wall import HORIZON, LAST_DAY, local_time
from ys.errors import BadValue
from ys.text import DAY, HOUR, compact, in_words, quoted

_DAY_GROUPS = {
    "mon,tue,wed,thu,fri,sat,sun": "Daily",
    "mon,tue,wed,thu,fri": "Weekdays",
    "sat,sun": "Weekends",
} | {day[:3]: f"{day.title()}s" for day in WEEKDAYS}


@dataclass(frozen=True, slots=True)
class Timing:
    """`at`, `start` and `until` are ISO 8601: a wall time in the schedule's zone if naive, else UTC."""

    at: str | None = None
    every: int | None = None
    hourly: int | None = None
    daily: str | None = None
    weekly: str | None = None
    monthly: str | None = None
    cron: str | None = None
    rrule: str | None = None
    on_start: bool = False
    cooldown: int | Literal["boot"] = 6 * HOUR
    tz: str | None = None
    start: str | None = None
    until: str | None = None
    dst_gap: Literal["next", "skip"] = "next"
    jitter: int = 0

    @classmethod
    def from_json(cls, data: object) -> "Timing":
        if not isinstance(data, dict):
            raise BadValue(f'{quoted(data)} is not a timing. Write it like {{"daily": "09:00"}}.')
        written = repr(data)
        if written not in _READ:
            if len(_READ) > _REMEMBERED:
                _READ.clear()
            _READ[written] = cls(**read_fields(data, lambda key: f'"{key}"'))
        return _READ[written]

    def to_json(self) -> dict[str, Any]:
        return {
            key: compact(value) if key in ("every", "cooldown", "jitter") and value != "boot" else value
            for key, default in _DEFAULTS.items()
            if (value := getattr(self, key)) != default
        }

    @property
    def once(self) -> bool:
        return self.at is not None

    @property
    def real_time(self) -> bool:
        """Whether it follows elapsed time rather than the wall clock."""
        if self.at:
            return datetime.fromisoformat(self.at).tzinfo is not None
        return bool(self.every or self.hourly is not None or (self.cron and parse_cron(self.cron).all_hours))

    def zone(self, local: ZoneInfo) -> ZoneInfo:
        return parse_zone(self.tz) if self.tz else local

    def as_cron(self) -> Cron | None:
        """Hourly, daily, weekly and monthly timings are cron expressions by another name."""
        if self.cron:
            return parse_cron(self.cron)
        if self.hourly is not None:
            return parse_cron(f"{self.hourly} * * * *")
        if not (text := self.daily or self.weekly or self.monthly):
            return None
        days, _, clock = text.rpartition(" ")
        month_day = days.replace("last", "L") if self.monthly else "*"
        return parse_cron(f"{clock[3:]} {clock[:2]} {month_day} * {days if self.weekly else '*'}")

    def in_words(self, zone: ZoneInfo) -> str:
        words = self._kind_in_words(self.zone(zone))
        if not words:
            return "When the daemon starts"
        return f"{words}, and when the daemon starts" if self.on_start else words

    def _kind_in_words(self, zone: ZoneInfo) -> str | None:
        if self.at:
            on = local_time(instant(self.at, zone), zone)
            clock = on.time().isoformat("seconds" if on.second else "minutes")
            return f"{on.day} {MONTHS[on.month - 1][:3].title()} {on.year} at {clock}"
        if self.every:
            words = in_words(self.every)
            return f"Every {words.removeprefix('1 ') if words.count(' ') == 1 else words}"
        if self.hourly is not None:
            return f"Hourly at :{self.hourly:02}"
        if self.daily:
            return f"Daily at {self.daily}"
        if self.weekly:
            days, clock = self.weekly.split()
            return f"{_DAY_GROUPS.get(days) or days.title().replace(',', ', ')} at {clock}"
        if self.monthly:
            day, clock = self.monthly.split()
            ending = {"1": "st", "2": "nd", "3": "rd", "21": "st", "22": "nd", "23": "rd", "last": " day"}
            return f"Monthly on the {day}{ending.get(day, 'th')} at {clock}"
        return f"Cron {self.cron}" if self.cron else self.rrule

    def notes(self) -> list[str]:
        """What is valid, but may not do what its author expects."""
        notes = parse_cron(self.cron).notes() if self.cron else []
        rule = parse_rule(self.rrule) if self.rrule else None
        if rule and rule.byweekno and not (rule.byday or rule.bymonthday or rule.byyearday or rule.bysetpos):
            notes.append("BYWEEKNO without BYDAY fires on all seven days of the week. For one, add BYDAY=MO.")
        if self.jitter and (gap := _shortest_gap(self)) and self.jitter > gap:
            notes.append(
                f"The jitter of {compact(self.jitter)} is cut short where due times are {compact(gap)} "
                "apart: a run is never delayed up to the next one."
            )
        return notes


# Each timing is read twice, from its schedule and from its cursor, and many schedules share one.
_READ: dict[str, Timing] = {}
_REMEMBERED = 20_000
_DEFAULTS = {field.name: field.default for field in fields(Timing)}


@lru_cache(maxsize=1024)
def _shortest_gap(timing: Timing) -> int | None:
    """On the wall clock, among the times of its first hundred days that have any."""
    start = datetime.fromisoformat(timing.start or "2000-01-01").replace(tzinfo=None)
    calendar = recurrence(parse_rule(timing.rrule), start) if timing.rrule else timing.as_cron()
    if not calendar:
        return timing.every
    days = islice(calendar.days(start.toordinal(), min(start.toordinal() + HORIZON, LAST_DAY)), 100)
    times = (day * DAY + second for day, seconds in days for second in seconds)
    return min((later - earlier for earlier, later in pairwise(times)), default=None)
