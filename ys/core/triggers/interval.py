"""The trigger that fires at an interval of elapsed time."""

from typing import ClassVar
from zoneinfo import ZoneInfo

from ys.core.durations import parse_duration
from ys.core.times.parse import instant
from ys.core.times.wall import LATEST
from ys.core.triggers.kind import Readers, Series, TriggerKind
from ys.errors import BadValue
from ys.options import TimingOptions
from ys.text import MINUTE, in_words, quoted


def _every(text: str) -> int:
    seconds = parse_duration(text)
    if seconds < MINUTE:
        raise BadValue(f"{quoted(text)} is too short.", "The least is 1m.")
    return seconds


class Interval(TriggerKind):
    """`every`: first at `start`, or else one interval after the timing was saved."""

    readers: ClassVar[Readers] = {"every": _every}

    def words(self, timing: TimingOptions, zone: ZoneInfo) -> str:
        words = in_words(timing.every or 0)
        return f"Every {words.removeprefix('1 ') if words.count(' ') == 1 else words}"

    def follows_real_time(self, timing: TimingOptions) -> bool:
        return True

    def series(self, timing: TimingOptions, zone: ZoneInfo, anchor: int) -> Series:
        assert timing.every
        first = instant(timing.start, zone) if timing.start else anchor + timing.every
        return Series(range(first, LATEST + 1, timing.every))
