"""The `timing` of a schedule: reading and checking it, and putting it into words."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from itertools import islice, pairwise
from keyword import iskeyword
from typing import Any, get_type_hints
from zoneinfo import ZoneInfo

from ys.core.durations import parse_duration
from ys.core.times.exceptions import parse_window, read_exception
from ys.core.times.parse import instant, parse_dated, parse_zone
from ys.core.times.wall import HORIZON, LAST_DAY
from ys.core.triggers import TRIGGER_KINDS
from ys.core.triggers.kind import Readers, Series, Spell, TriggerKind
from ys.errors import BadValue
from ys.options import TimingOptions, declared, prefixed
from ys.text import DAY, compact, did_you_mean, quoted

_OPTIONS = declared(TimingOptions)
KEYS = tuple(_OPTIONS)
_ATTRIBUTES = {key: f"{key}_" if iskeyword(key) else key for key in KEYS}
TIMED_KEYS = tuple(key for kind in TRIGGER_KINDS if kind.timed for key in kind.readers)
"""The keys that give due times. A timing has at most one."""
EVENT_KEYS = ("after", "watch", "poll", "poll_url")
"""The keys that give events, each of which a job gets as YS_EVENT."""
_READERS: Readers = {
    "tz": lambda text: parse_zone(text).key,
    "start": parse_dated,
    "until": lambda text: parse_dated(text, end_of_day=True),
    "jitter": parse_duration,
    "except": read_exception,
    "between": lambda text: str(parse_window(text)),
    **{key: read for kind in TRIGGER_KINDS for key, read in (*kind.readers.items(), *kind.settings.items())},
}
_LONGEST_VALUE, _LONGEST_LIST = 2000, 100


@dataclass(frozen=True)
class Timing(TimingOptions):
    """When a schedule runs.

    `at`, `start` and `until` are ISO 8601: a wall time in the schedule's zone if naive, else UTC.
    """

    __annotations__ = get_type_hints(TimingOptions)

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Timing":
        """Build one from values by key."""
        return cls(**{_ATTRIBUTES[key]: value for key, value in values.items()})

    def get(self, key: str) -> Any:
        """Return the value of a key."""
        return getattr(self, _ATTRIBUTES[key])

    @classmethod
    def from_json(cls, data: object) -> "Timing":
        """Read the stored form, or raise BadValue."""
        if not isinstance(data, dict):
            raise BadValue(f"{quoted(data)} is not a timing.", 'Write it like {"daily": "09:00"}.')
        return _READ.get(repr(data)) or _remember(data, read_timing(data, lambda key: f'"{key}"'))

    @classmethod
    def from_validated(cls, data: Mapping[str, Any]) -> "Timing":
        """Build one, with no checks, from what `to_json` gave."""
        if known := _READ.get(repr(data)):
            return known
        durations: dict[str, Any] = {key: _read(key, data[key]) for key in data if _OPTIONS[key].is_duration}
        lists = {key: tuple(data[key]) for key in data if _OPTIONS[key].container}
        return _remember(data, cls.of({**data, **durations, **lists}))

    def to_json(self) -> dict[str, Any]:
        """Return the stored form, which leaves out defaults."""
        stored: dict[str, Any] = {}
        for key, option in _OPTIONS.items():
            value = self.get(key)
            if value == option.default:
                continue
            if option.is_duration and isinstance(value, int):
                stored[key] = compact(value)
            else:
                stored[key] = list(value) if option.container else value
        return stored

    @cached_property
    def kinds(self) -> list[TriggerKind]:
        """Its kinds of trigger."""
        return _selected(vars(self))

    @property
    def once(self) -> bool:
        """Whether it has a single due time."""
        return self.at is not None

    @property
    def has_timetable(self) -> bool:
        """Whether the clock makes it fire."""
        return any(kind.timed for kind in self.kinds)

    @property
    def polls(self) -> bool:
        """Whether its due times start polls rather than runs."""
        return bool(self.poll or self.poll_url)

    @property
    def listens(self) -> bool:
        """Whether something other than the clock and the daemon's start makes it fire."""
        return bool(self.after or self.watch)

    @property
    def has_events(self) -> bool:
        """Whether another run, a file or a poll can make it fire."""
        return self.listens or self.polls

    @cached_property
    def real_time(self) -> bool:
        """Whether it follows elapsed time rather than the wall clock."""
        return any(kind.follows_real_time(self) for kind in self.kinds)

    def zone(self, local: ZoneInfo) -> ZoneInfo:
        """Return its own zone, or else the computer's, `local`."""
        return parse_zone(self.tz) if self.tz else local

    def series(self, zone: ZoneInfo, anchor: int) -> Series:
        """Give the due times of its timed kind; none if it has only events."""
        for kind in self.kinds:
            if kind.timed:
                return kind.series(self, zone, anchor)
        return Series()

    def in_words(self, zone: ZoneInfo, spelled_out: bool = False) -> str:
        """Say when it fires, as in `Daily at 02:00`. Cron and rules stay, unless `spelled_out`."""
        text = ""
        for kind in self.kinds:
            words = (kind.spelled_out if spelled_out else kind.words)(self, self.zone(zone))
            if kind.timed:
                words += self._exceptions_in_words()
            if text:
                words = kind.joined_by + words[0].lower() + words[1:]
            text += words
        return f"{text}, in batches" if self.batch else text

    def _exceptions_in_words(self) -> str:
        between = f", between {self.between.replace('-', ' and ')}" if self.between else ""
        more = f" and {len(self.except_) - 2} more" if len(self.except_) > 2 else ""
        days = ", ".join(
            each.replace("holidays:", "holidays in ").replace("..", " to ") for each in self.except_[:2]
        )
        return between + (f", except {days}{more}" if days else "")

    def notes(self) -> list[str]:
        """List what is valid, but may not do what its author expects."""
        notes = [note for kind in self.kinds for note in kind.notes(self)]
        if self.between and (self.every or 0) > parse_window(self.between).seconds:
            notes.append(
                "The interval is longer than that part of the day, so its times may miss it for days."
            )
        if self.jitter and (gap := _shortest_gap(self)) and self.jitter > gap:
            notes.append(
                f"The jitter of {compact(self.jitter)} is cut short where due times are {compact(gap)} "
                "apart: a run is never delayed up to the next one."
            )
        return notes


# Each timing is read twice, from its schedule and from its cursor, and many schedules share one.
_READ: dict[str, Timing] = {}
_REMEMBERED = 20_000


def _remember(data: object, timing: Timing) -> Timing:
    if len(_READ) > _REMEMBERED:
        _READ.clear()
    _READ[repr(data)] = timing
    return timing


@lru_cache(maxsize=1024)
def _shortest_gap(timing: Timing) -> int | None:
    """Find the least time between due times: on the wall clock, in the first hundred days that have any."""
    start = datetime.fromisoformat(timing.start or "2000-01-01")
    series = timing.series(ZoneInfo("UTC"), instant(start.isoformat(), ZoneInfo("UTC")))
    times: Iterable[int] = series.instants[:2]
    if series.wall_times:
        days = series.wall_times.days(start.toordinal(), min(start.toordinal() + HORIZON, LAST_DAY))
        times = (day * DAY + second for day, seconds in islice(days, 100) for second in seconds)
    return min((later - earlier for earlier, later in pairwise(times)), default=None)


def read_timing(data: Mapping[str, object], spell: Spell) -> Timing:
    """Check the settings of a timing, and bring each to its one stored form."""
    fields: dict[str, Any] = {}
    for key, value in data.items():
        if key not in _READERS:
            hint = did_you_mean(str(key), KEYS).strip() or f"Use {', '.join(KEYS)}."
            raise BadValue(f"{quoted(key)} is not a setting of a timing.", hint)
        try:
            if _OPTIONS[key].container and value is not None:
                fields[key] = _read_list(key, value)
            elif isinstance(value, str | int | float):
                fields[key] = _read(key, str(value))
            elif value is not None:
                raise BadValue(f"{quoted(value)} is not valid.", "Write it as one string.")
        except BadValue as error:
            raise prefixed(spell(key), error, key) from None
    timing = Timing.of(fields)
    refuse_several([key for key in TIMED_KEYS if key in fields], spell)
    if not timing.kinds:
        keys = ", ".join(map(spell, (*TIMED_KEYS, "on_start", "after", "watch", "manual")))
        raise BadValue("Nothing says when to run.", f"Give one of {keys}.")
    if misplaced := out_of_place(fields):
        key, why = next(iter(misplaced.items()))
        why = why.format_map({each: spell(each) for each in KEYS})
        raise BadValue(f"{spell(key)} {why}.", "Leave it out.", option=key)
    _check_order(fields, spell)
    for kind in timing.kinds:
        kind.check(timing, spell)
    return timing


@lru_cache(maxsize=32768)
def _read(key: str, text: str) -> object:
    if len(text) > _LONGEST_VALUE:
        raise BadValue(f"{quoted(text)} is longer than the limit of {_LONGEST_VALUE:,} characters.")
    return _READERS[key](text)


def _read_list(key: str, value: object) -> tuple[object, ...]:
    items = value if isinstance(value, list | tuple) else [value]
    if len(items) > _LONGEST_LIST:
        raise BadValue(f"It has more than the limit of {_LONGEST_LIST} items.")
    if not all(isinstance(item, str | int) for item in items):
        raise BadValue(f"{quoted(value)} is not valid.", "Write it as a list of strings.")
    return tuple(dict.fromkeys(_read(key, str(item)) for item in items))


def _is_set(value: object) -> bool:
    return value is not None and value is not False and value not in ((), [])  # 0 is a minute of the hour


def _selected(fields: Mapping[str, object]) -> list[TriggerKind]:
    """List the kinds of trigger that these values ask for."""
    keys = {key for key, value in fields.items() if _is_set(value)}
    return [kind for kind in TRIGGER_KINDS if not keys.isdisjoint(kind.readers)]


def refuse_several(keys: list[str], spell: Spell) -> None:
    """Raise BadValue if more than one key gives due times."""
    if len(keys) > 1:
        raise BadValue(
            f"{' and '.join(map(spell, keys))} each say when to run.", "Give only one.", option=keys[1]
        )


def out_of_place(fields: Mapping[str, object]) -> dict[str, str]:
    """Find the settings that cannot apply to this timing's kinds, each with the reason."""
    selected = _selected(fields)
    unfit = {key: why for kind in selected for key, why in kind.excludes.items()}
    allowed = {key for kind in selected if unfit.keys().isdisjoint(kind.readers) for key in kind.settings}
    unfit |= {
        key: kind.settings_need for kind in TRIGGER_KINDS for key in kind.settings if key not in allowed
    }
    if not any(kind.timed for kind in selected):
        unfit = dict.fromkeys(("except", "between"), "applies only to a timing by the clock") | unfit
    if "batch" not in allowed:  # which several kinds share
        unfit["batch"] = "applies only with {after}, {watch} or {each_line}"
    # A choice that is spelled out as its default asks for nothing.
    return {
        key: why
        for key, why in unfit.items()
        if _is_set(fields.get(key)) and not (_OPTIONS[key].choices and fields[key] == _OPTIONS[key].default)
    }


def _check_order(fields: Mapping[str, Any], spell: Spell) -> None:
    """Raise BadValue if `until` is before `at` or `start`."""
    key = "at" if "at" in fields else "start"
    if key not in fields or "until" not in fields:
        return
    first, until = datetime.fromisoformat(fields[key]), datetime.fromisoformat(fields["until"])
    if first.tzinfo == until.tzinfo:
        backwards = until < first
    elif "tz" in fields:
        zone = parse_zone(fields["tz"])
        backwards = instant(fields["until"], zone) < instant(fields[key], zone)
    else:  # a wall time against an instant: only what is backwards in every zone
        backwards = (first.replace(tzinfo=None) - until.replace(tzinfo=None)).days >= 1
    if backwards:
        raise BadValue(
            f"{spell('until')} {quoted(fields['until'])} is before {spell(key)} {quoted(fields[key])}.",
            "Move one of them.",
            option="until",
        )
