"""The times that a timing would have if it were saved."""

import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from ys.core.times.flags import timing_from_flags
from ys.core.times.parse import instant, parse_moment, parse_zone, rfc3339
from ys.core.times.timetable import Timetable
from ys.system.zone import local_zone, zone_name


class Preview(NamedTuple):
    when: str
    zone: ZoneInfo
    now: float
    times: Iterator[int]
    notes: list[str]

    @property
    def timezone(self) -> str:
        return zone_name(self.zone)

    def to_json(self, times: list[int]) -> dict[str, Any]:
        return {
            "when": self.when,
            "timezone": self.timezone,
            "next": [rfc3339(due, self.zone) for due in times],
        }


def preview_timing(flags: Mapping[str, Any], after: str | None = None) -> Preview:
    """`after` stands for now."""
    zone = parse_zone(flags["tz"]) if flags.get("tz") else local_zone()
    now = time.time()
    if after is not None:
        now = instant(parse_moment(after, now, zone), zone)
    timing = timing_from_flags(flags, now, zone)
    return Preview(
        timing.in_words(zone), zone, now, Timetable(timing, zone, int(now)).after(now), timing.notes()
    )
