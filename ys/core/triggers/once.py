"""The trigger that fires once, at a set time."""

from datetime import datetime
from typing import ClassVar
from zoneinfo import ZoneInfo

from ys.core.times.parse import MONTHS, instant, parse_dated
from ys.core.times.wall import local_time
from ys.core.triggers.kind import Readers, Series, TriggerKind
from ys.options import TimingOptions


class Once(TriggerKind):
    """`at`: a wall time in the schedule's zone, or an instant if it has an offset."""

    readers: ClassVar[Readers] = {"at": parse_dated}
    excludes = dict.fromkeys(("on_start", "start"), "does not go with a timing that fires once")

    def words(self, timing: TimingOptions, zone: ZoneInfo) -> str:
        on = local_time(instant(str(timing.at), zone), zone)
        clock = on.time().isoformat("seconds" if on.second else "minutes")
        return f"{on.day} {MONTHS[on.month - 1][:3].title()} {on.year} at {clock}"

    def follows_real_time(self, timing: TimingOptions) -> bool:
        return datetime.fromisoformat(str(timing.at)).tzinfo is not None

    def series(self, timing: TimingOptions, zone: ZoneInfo, anchor: int) -> Series:
        at = instant(str(timing.at), zone)
        return Series(range(at, at + 1))
