"""Checking the settings of a timing, and bringing each to its one stored form."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any

from ys.core.durations import parse_duration
from ys.core.times import parse
from ys.core.times.cron import parse_cron
from ys.core.times.recurrence import can_match
from ys.core.times.rule import parse_rule
from ys.errors import BadValue
from ys.text import MINUTE, did_you_mean, quoted

KINDS = ("at", "every", "hourly", "daily", "weekly", "monthly", "cron", "rrule")
_LONGEST_VALUE = 2000


def _every(text: str) -> int:
    seconds = parse_duration(text)
    if seconds < MINUTE:
        raise BadValue(f"{quoted(text)} is too short. The least is 1m.")
    return seconds


def _hourly(text: str) -> int:
    found = re.fullmatch(r":?([0-5]?[0-9])", text.strip())
    if not found:
        raise BadValue(f"{quoted(text)} is not a minute of the hour. Use 0 to 59.")
    return int(found[1])


def _daily(text: str) -> str:
    clock = parse.parse_clock(text)
    if clock.second:
        raise BadValue(f"{quoted(text)} has seconds. Write it as HH:MM.")
    return clock.isoformat("minutes")


def _days_and_clock(text: str, example: str) -> tuple[str, str]:
    found = re.fullmatch(r"(.+?),? (?:at )?((?:\d|noon|midnight).*)", parse.plain(text))
    if not found:
        raise BadValue(f"{quoted(text)} needs a day and then a time, like '{example}'.")
    return found[1], found[2]


def _weekly(text: str) -> str:
    days, clock = _days_and_clock(text, "mon,thu 09:00")
    return f"{','.join(parse.WEEKDAYS[day][:3] for day in parse.parse_weekdays(days))} {_daily(clock)}"


def _monthly(text: str) -> str:
    day, clock = _days_and_clock(text, "1 09:00")
    return f"{parse.parse_month_day(day)} {_daily(clock)}"


def _choice(text: str, *choices: str) -> str:
    if parse.plain(text) not in choices:
        raise BadValue(f"{quoted(text)} is not valid. Use {' or '.join(choices)}.")
    return parse.plain(text)


def _cooldown(text: str) -> int | str:
    try:
        return "boot" if parse.plain(text) == "boot" else parse_duration(text)
    except BadValue as error:
        raise BadValue(f"{error} For once per boot, write 'boot'.") from None


_READERS: dict[str, Callable[[str], object]] = {
    "at": parse.parse_dated,
    "every": _every,
    "hourly": _hourly,
    "daily": _daily,
    "weekly": _weekly,
    "monthly": _monthly,
    "cron": lambda text: parse_cron(text).text,
    "rrule": lambda text: parse_rule(text).text,
    "on_start": lambda text: _choice(text, "true", "false") == "true",
    "cooldown": _cooldown,
    "tz": lambda text: parse.parse_zone(text).key,
    "start": parse.parse_dated,
    "until": lambda text: parse.parse_dated(text, end_of_day=True),
    "dst_gap": lambda text: _choice(text, "next", "skip"),
    "jitter": parse_duration,
}
KEYS = tuple(_READERS)


@lru_cache(maxsize=32768)
def _read(key: str, text: str) -> object:
    if len(text) > _LONGEST_VALUE:
        raise BadValue(f"{quoted(text)} is longer than the limit of {_LONGEST_VALUE:,} characters.")
    return _READERS[key](text)


def read_fields(data: Mapping[str, object], name: Callable[[str], str]) -> dict[str, Any]:
    """The fields of a `Timing`. `name` gives what the user calls a key: a flag, or the key itself."""
    fields: dict[str, Any] = {}
    for key, value in data.items():
        if key not in _READERS:
            hint = did_you_mean(str(key), KEYS) or f" Use {', '.join(KEYS)}."
            raise BadValue(f"{quoted(key)} is not a setting of a timing.{hint}")
        if value is None:
            continue
        if not isinstance(value, str | int | float):
            raise BadValue(f"{name(key)}: {quoted(value)} is not valid. Write it as one string.")
        try:
            fields[key] = _read(key, str(value))
        except BadValue as error:
            raise BadValue(f"{name(key)}: {error}") from None
    _check_kind(fields, name)
    _check_order(fields, name)
    if "rrule" in fields:
        _check_rule(fields, name)
    return fields


def out_of_place(fields: Mapping[str, object]) -> dict[str, str]:
    """The settings that cannot apply to this kind of timing, each with the reason."""
    unfit: dict[str, str] = {}
    if "at" in fields:
        unfit |= dict.fromkeys(("on_start", "start"), "does not go with a timing that fires once")
    if "at" in fields or not fields.get("on_start"):
        unfit["cooldown"] = "applies only with {on_start}"
    if not any(kind in fields for kind in KINDS[2:]):
        unfit["dst_gap"] = "applies only to a timing that repeats by the calendar"
    return {
        key: why
        for key, why in unfit.items()
        if fields.get(key) not in (None, "next") and fields[key] is not False
    }


def _check_kind(fields: Mapping[str, Any], name: Callable[[str], str]) -> None:
    kinds = [kind for kind in KINDS if kind in fields]
    if len(kinds) > 1:
        raise BadValue(f"{' and '.join(map(name, kinds))} each say when to run. Give only one.")
    if not kinds and not fields.get("on_start"):
        raise BadValue(f"Nothing says when to run. Give one of {', '.join(map(name, (*KINDS, 'on_start')))}.")
    for key, why in out_of_place(fields).items():
        raise BadValue(f"{name(key)} {why.format(on_start=name('on_start'))}. Leave it out.")


def _check_order(fields: Mapping[str, Any], name: Callable[[str], str]) -> None:
    key = "at" if "at" in fields else "start"
    if key not in fields or "until" not in fields:
        return
    first, until = datetime.fromisoformat(fields[key]), datetime.fromisoformat(fields["until"])
    if first.tzinfo == until.tzinfo:
        backwards = until < first
    elif "tz" in fields:
        zone = parse.parse_zone(fields["tz"])
        backwards = parse.instant(fields["until"], zone) < parse.instant(fields[key], zone)
    else:  # a wall time against an instant: only what is backwards in every zone
        backwards = (first.replace(tzinfo=None) - until.replace(tzinfo=None)).days >= 1
    if backwards:
        raise BadValue(
            f"{name('until')} {quoted(fields['until'])} is before {name(key)} {quoted(fields[key])}. "
            "Move one of them."
        )


def _check_rule(fields: Mapping[str, Any], name: Callable[[str], str]) -> None:
    rule = parse_rule(fields["rrule"])
    if rule.count and "start" not in fields:
        raise BadValue(
            f"{name('rrule')}: {quoted(rule.text)} has a COUNT, so it needs {name('start')} to count from."
        )
    start = datetime.fromisoformat(fields["start"]) if "start" in fields else None
    if start and start.tzinfo:
        # Its time of day depends on the zone, so the interval cannot be judged here.
        rule, start = parse_rule(re.sub(r";INTERVAL=\d+", "", rule.text)), None
    if not can_match(rule, start):
        raise BadValue(
            f"{name('rrule')}: {quoted(fields['rrule'])} never matches. Its parts cannot all hold at once."
        )
