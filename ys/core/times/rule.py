"""Reading an RFC 5545 recurrence rule."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from ys.errors import BadValue
from ys.text import did_you_mean, quoted

FREQUENCIES = ("YEARLY", "MONTHLY", "WEEKLY", "DAILY", "HOURLY", "MINUTELY")
_DAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")
_LISTS = {
    "BYMONTH": (1, 12),
    "BYWEEKNO": (-53, 53),
    "BYYEARDAY": (-366, 366),
    "BYMONTHDAY": (-31, 31),
    "BYHOUR": (0, 23),
    "BYMINUTE": (0, 59),
    "BYSECOND": (0, 59),
    "BYSETPOS": (-366, 366),
}
_PARTS = (
    *("FREQ", "INTERVAL", "COUNT", "UNTIL", "BYMONTH", "BYWEEKNO", "BYYEARDAY", "BYMONTHDAY", "BYDAY"),
    *("BYHOUR", "BYMINUTE", "BYSECOND", "BYSETPOS", "WKST"),
)
_EXAMPLE = "Write it like 'FREQ=WEEKLY;BYDAY=FR;BYHOUR=16'."


@dataclass(frozen=True)
class Rule:
    text: str
    freq: str
    interval: int
    count: int | None
    until: datetime | None
    wkst: int
    byday: tuple[tuple[int, int], ...]
    """Pairs of a weekday (0 is Monday) and which one of the month or year (0 is each)."""
    bymonth: tuple[int, ...]
    byweekno: tuple[int, ...]
    byyearday: tuple[int, ...]
    bymonthday: tuple[int, ...]
    byhour: tuple[int, ...]
    byminute: tuple[int, ...]
    bysecond: tuple[int, ...]
    bysetpos: tuple[int, ...]


def _split(typed: str) -> dict[str, str]:
    text = "".join(typed.upper().split())
    if "DTSTART" in text:
        raise BadValue(f"{quoted(typed)} has a DTSTART. Give that with --start, and its zone with --tz.")
    parts: dict[str, str] = {}
    for part in filter(None, text.removeprefix("RRULE:").split(";")):
        name, equals, value = part.partition("=")
        if not equals:
            raise BadValue(f"{quoted(typed)} is not a recurrence rule. {_EXAMPLE}")
        if name not in _PARTS:
            raise BadValue(
                f"{quoted(name)} is not a part of a rule.{did_you_mean(name, _PARTS) or ' ' + _EXAMPLE}"
            )
        if name in parts:
            raise BadValue(f"{quoted(typed)} has {name} twice. Give it once, with commas between its values.")
        parts[name] = value
    if "FREQ" not in parts:
        raise BadValue(f"{quoted(typed)} has no FREQ. {_EXAMPLE}")
    return parts


def _number(name: str, text: str, low: int, high: int) -> int:
    if re.fullmatch(r"[+-]?[0-9]{1,9}", text) and low <= int(text) <= high and (int(text) or low == 0):
        return int(text)
    allowed = f"1 to {high:,}, or -1 to {low} from the end" if low < 0 else f"{low} to {high:,}"
    raise BadValue(f"{quoted(f'{name}={text}')} is not valid. Use {allowed}.")


def _weekday(name: str, text: str, most: int) -> tuple[int, int]:
    found = re.fullmatch(r"([+-]?0?[1-9][0-9]?)?([A-Z]{2})", text)
    if not found or found[2] not in _DAYS:
        raise BadValue(f"{quoted(f'{name}={text}')} is not a day. Use {', '.join(_DAYS)}.")
    nth = int(found[1] or 0)
    if abs(nth) > most:
        fix = f"Number it up to {most}." if most else "A numbered day needs FREQ=MONTHLY or FREQ=YEARLY."
        raise BadValue(f"{quoted(f'{name}={text}')} never comes. {fix}")
    return _DAYS.index(found[2]), nth


def _until(text: str) -> datetime:
    try:
        if re.fullmatch(r"[0-9]{8}(T[0-9]{6}Z?)?", text):
            return datetime.fromisoformat(text if "T" in text else f"{text}T235959")
    except ValueError:
        pass
    raise BadValue(f"{quoted(f'UNTIL={text}')} is not a time. Write it like 20271106 or 20271106T180000Z.")


@lru_cache(maxsize=32768)
def parse_rule(typed: str) -> Rule:
    parts = _split(typed)
    freq = parts["FREQ"]
    if freq not in FREQUENCIES:
        raise BadValue(f"{quoted(f'FREQ={freq}')} is not supported. Use {', '.join(FREQUENCIES)}.")
    if "COUNT" in parts and "UNTIL" in parts:
        raise BadValue(f"{quoted(typed)} has both COUNT and UNTIL. Keep one.")
    interval = _number("INTERVAL", parts.get("INTERVAL", "1"), 1, 1_000_000)
    count = _number("COUNT", parts["COUNT"], 1, 100_000) if "COUNT" in parts else None
    until = _until(parts["UNTIL"]) if "UNTIL" in parts else None
    wkst = _weekday("WKST", parts.get("WKST", "MO"), 0)[0]
    lists = {
        name: tuple(sorted({_number(name, item, *limits) for item in parts[name].split(",")}))
        if name in parts
        else ()
        for name, limits in _LISTS.items()
    }
    if len(lists["BYSECOND"]) > 1:
        raise BadValue(
            f"{quoted('BYSECOND=' + parts['BYSECOND'])} fires more than once a minute. Give one second."
        )
    most = {"YEARLY": 5 if lists["BYMONTH"] else 53, "MONTHLY": 5}.get(freq, 0)
    listed = parts["BYDAY"].split(",") if "BYDAY" in parts else []
    byday = tuple(sorted({_weekday("BYDAY", item, most) for item in listed}))

    parts |= {name: ",".join(map(str, values)) for name, values in lists.items()}
    parts |= {
        "INTERVAL": str(interval) if interval > 1 else "",
        "COUNT": str(count or ""),
        "BYDAY": ",".join(f"{nth or ''}{_DAYS[day]}" for day, nth in byday),
        "WKST": _DAYS[wkst] if wkst else "",
    }
    text = ";".join(f"{name}={parts[name]}" for name in _PARTS if parts.get(name))
    return Rule(text, freq, interval, count, until, wkst, byday, **{k.lower(): v for k, v in lists.items()})
