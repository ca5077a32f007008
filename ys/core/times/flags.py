"""A timing from the flags of `add`, `edit` and `preview`, with the checks that need the time and the zone."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from zoneinfo import ZoneInfo

from ys.core.durations import parse_duration, refuse_ambiguous
from ys.core.times.parse import instant, parse_moment, parse_zone, rfc3339, utc_iso
from ys.core.times.settings import KEYS, KINDS, out_of_place, read_fields
from ys.core.times.timetable import Timetable
from ys.core.times.timing import Timing
from ys.core.times.wall import in_gap
from ys.errors import BadValue
from ys.text import quoted

TIMING_FLAGS: frozenset[str] = frozenset({*KEYS, "in"})


def _flag(key: str) -> str:
    return "--" + key.replace("_", "-")


@contextmanager
def _naming(key: str) -> Iterator[None]:
    try:
        yield
    except BadValue as error:
        raise BadValue(f"{_flag(key)}: {error}") from None


def timing_from_flags(
    flags: Mapping[str, object], now: float, local: ZoneInfo, base: Timing | None = None
) -> Timing:
    """`flags` holds only what was given, as typed; None restores a default. `base` is being edited."""
    given = {
        key: " ".join(map(str, value)) if isinstance(value, tuple | list) else value
        for key, value in flags.items()
        if value is not None
    }
    kinds = [key for key in ("in", *KINDS) if key in given]
    if len(kinds) > 1:
        raise BadValue(f"{' and '.join(map(_flag, kinds))} each say when to run. Give only one.")
    dropped = {"at" if key == "in" else key for key in flags}.union(KINDS if kinds else ())
    data = {
        key: value for key, value in (base.to_json() if base else {}).items() if key not in dropped
    } | given

    for key in given.keys() & {"in", "every", "cooldown", "jitter"}:
        with _naming(key):
            refuse_ambiguous(given[key])
    with _naming("tz"):
        zone = parse_zone(data["tz"]) if "tz" in data else local
    for key in ("at", "start", "until"):
        if key in given:
            with _naming(key):
                data[key] = parse_moment(given[key], now, zone, end_of_day=key == "until")
    if "in" in given:
        with _naming("in"):
            if not (seconds := parse_duration(data.pop("in"))):
                raise BadValue(f"{quoted(given['in'])} is no time at all. The least is 1s.")
        data["at"] = utc_iso(now + seconds)
    for key in out_of_place(data).keys() - given.keys():
        del data[key]

    timing = Timing(**read_fields(data, _flag))
    _check_ahead(timing, base or Timing(), given, now, zone)
    return timing


def _check_ahead(
    timing: Timing, base: Timing, given: Mapping[str, object], now: float, zone: ZoneInfo
) -> None:
    """Looks only at what changed, so that no edit is refused over a time that has since passed."""
    changed = {key for key in KEYS if getattr(timing, key) != getattr(base, key)}
    stored = timing.to_json()

    def named(key: str) -> str:
        return f"{_flag(key)} {quoted(given.get(key, stored[key]))}"

    for key in ("at", "start", "until"):
        if key not in changed or key not in stored:
            continue
        if key != "until" and in_gap(datetime.fromisoformat(stored[key]), zone):
            ends = rfc3339(instant(stored[key], zone), zone)
            raise BadValue(
                f"{named(key)} does not exist in {zone.key or 'this zone'}: the clocks go forward over it. "
                f"The next time that does is {ends}."
            )
        if key != "start" and instant(stored[key], zone) <= now:
            raise BadValue(f"{named(key)} is in the past: it is now {rfc3339(now, zone)}. Give a later time.")

    kind = next((key for key in KINDS if key in stored), None)
    moved = changed & stored.keys() & {*KINDS, "start", "until", "tz", "dst_gap"}
    if kind and moved and Timetable(timing, zone, int(now)).next(now) is None:
        limits = "".join(f" with {named(key)}" for key in ("start", "until", "tz") if key in stored)
        fix = "Check the rule and --start." if timing.rrule else "Give a timing that is still ahead."
        fix = "Move or unset --until." if timing.until else fix
        raise BadValue(f"{named(kind)}{limits} has no time to come after {rfc3339(now, zone)}. {fix}")
