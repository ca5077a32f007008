"""Timings typed as a phrase, where there is no flag to say which kind is meant."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import time
from typing import Any
from zoneinfo import ZoneInfo

from ys.core.durations import parse_duration
from ys.core.times.parse import is_bare_date, parse_moment, plain
from ys.errors import BadValue
from ys.text import quoted

REMINDER_TIME = time(9)
"""The time of a reminder that names only a day."""
_MOST_TIME_WORDS = 6
_CLOCK = r"(?:at )?(\d.*|noon|midnight)"
_PHRASES = [
    (r"(freq=.*|rrule:.*)", "rrule"),
    (r"(?:cron )?(@\w+|[\d*]\S*(?: [\d*]\S*)(?: \S+){3})", "cron"),
    (rf"(?:daily|(?:every|each) day),? {_CLOCK}", "daily"),
    (r"(?:hourly|every hour),? (?:at )?(:?\d+)", "hourly"),
    (r"(?:monthly|every month),? (?:on )?(?:the )?(.+)", "monthly"),
    (r"every (\d.*)", "every"),
    (r"(?:weekly|every|each),? (?:on )?([a-z].* .+)", "weekly"),
    (r"((?:[a-z]+ ?[-,] ?(?!noon|midnight)[a-z]{3}|[a-z]+days\b|weekends?\b|weekday\b).*)", "weekly"),
]
_UNREAD_CLOCK = (
    r"(?i:(?:at|around|by|before|after|in the|@) ?)?"
    r"(?i:(?:\d\d?[.:h]\d\d|\d{3,4}|\d\d? ?(?=[ap]m))(?:[ap]m)?|morning|afternoon|evening|night|lunchtime)"
    r"|(?i:(?:at|around|by|before|after|@) ?(?:\d\S*|noon)|\d\d? o.?clock)",
    "Write the time like 9:30am or 17:30.",
)
"""What a person means as the time of day after a bare date, and what to write instead."""
_UNREAD_TIME_WORDS = [
    (r"(?i:every|daily|weekly|monthly)", "To repeat it, give a timing such as --daily 17:00."),
    (r"UTC|GMT|[ECMP][SD]?T|[CEW]ES?T|[BIJ]ST|AE[SD]T", "Give the zone with --tz."),
]
"""Words that a person means as a part of a reminder's time, and what to write instead."""


def read_phrase(typed: str) -> dict[str, Any]:
    """Turn a phrase such as `daily 02:00`, `every 2h` or `friday 9am` into the options of a timing."""
    text = re.sub(r"^every (minute|hour|day|week)$", r"every 1 \1", plain(typed))
    if text in ("manual", "hourly"):
        return {"manual": True} if text == "manual" else {"hourly": "0"}
    for pattern, key in _PHRASES:
        if found := re.fullmatch(pattern, text):
            if key == "every" and "M" in typed:  # keep the capital, so that `1M` is refused as ambiguous
                return {key: typed.strip()[len("every") :].strip()}
            return {key: found[1]}
    return {"at": typed}


def read_reminder_time(typed: str, now: float, zone: ZoneInfo) -> dict[str, str]:
    """Turn a reminder's duration or time into the option of a timing."""
    with suppress(BadValue):
        parse_duration(typed)
        return {"in": typed}
    parse_moment(with_reminder_clock(typed), now, zone)
    return {"at": typed}


def with_reminder_clock(typed: str) -> str:
    """Give a day alone the time at which its reminders are sent."""
    return f"{typed} {REMINDER_TIME:%H:%M}" if is_bare_date(typed) else typed


def split_reminder(words: Sequence[str], now: float, zone: ZoneInfo) -> tuple[str, str]:
    """Split a reminder's words into its time, which need not be quoted, and its text."""
    longest = 1 if not words or " " in words[0] else min(len(words) - 1, _MOST_TIME_WORDS)
    for count in range(max(longest, 1), 0, -1):
        when = " ".join(words[:count])
        with suppress(BadValue):
            read_reminder_time(when, now, zone)
            # In `20m 2 days left`, the days are text.
            if not any(_is_duration(" ".join(words[:fewer])) for fewer in range(1, count - 1)):
                break
    else:
        raise BadValue(
            f"{quoted(words[0]) if words else 'Nothing'} is not a time or a duration.",
            "Say when first, as in: ys remind friday 9am Call the dentist",
        )
    text = words[count:]
    if len(text) > 1:
        _refuse_unread_time(when, " ".join(text))
    return when, " ".join(text)


def _refuse_unread_time(when: str, text: str) -> None:
    """Raise BadValue if the start of a reminder's text seems to belong to its time."""
    suspects = [_UNREAD_CLOCK, *_UNREAD_TIME_WORDS] if is_bare_date(when) else _UNREAD_TIME_WORDS
    for pattern, fix in suspects:
        if found := re.match(rf"(?:{pattern})(?= |$)", text):
            cause = f"{quoted(found[0])} looks like a part of the time, but cannot be read as one."
            raise BadValue(cause, f"{fix} If it begins the text, put the text in quotes.")


def _is_duration(text: str) -> bool:
    with suppress(BadValue):
        return parse_duration(text.removeprefix("in ")) >= 0
    return False
