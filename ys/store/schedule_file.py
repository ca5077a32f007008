"""Reading and writing schedules.json, and the last good copy that stands in while it is broken.

Each entry is kept as it was written, so one that this ys cannot read survives a save unchanged.
"""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ys.core.fields import from_stored, validated
from ys.core.schedule import Schedule
from ys.errors import SPELL_AS_FLAGS, BadValue, NotFound, Refused
from ys.store import cache
from ys.store.cache import Validator, ValidatorFailed
from ys.store.home import Home
from ys.system.files import read_bounded, write_atomically
from ys.text import did_you_mean, printable, quoted

VERSION = 1
LOCK_WAIT = 10
SCHEDULE_LIMIT = 20_000
SIZE_LIMIT = 64 * 1024 * 1024
VALUE_LIMIT = 2_500_000
"""The most JSON values in the file. A value of three bytes can take a hundred in memory."""
_canonical = json.JSONEncoder(sort_keys=True, check_circular=False).encode
_compact = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

Verdict = str | list[str]
"""An entry's settings as JSON, empty if just as written; or its problem, worded with keys and with flags."""


def folded(name: str) -> str:
    """Return a name in the form in which names are compared."""
    return unicodedata.normalize("NFC", name).strip().casefold()


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


class StoredSchedule:
    """One entry of the file, valid or not. What the cache does not hold is worked out at its first use."""

    _raw: tuple[Any, ...] = ()
    """The parsed entry, while it is held. It is in a tuple because an entry may itself be null."""

    def __init__(self, raw: Any, id: str, name: str, clash: str | None = None) -> None:
        self._raw = (raw,)
        self.id = id
        self.name = name
        self.clash = clash
        """Why it cannot stand in the file, whatever its settings, as when its name is taken."""

    @classmethod
    def of(cls, schedule: Schedule) -> "StoredSchedule":
        """Wrap a valid schedule as an entry of the file."""
        return cls(schedule.to_json(), schedule.id, schedule.name)

    @classmethod
    def from_row(cls, row: list[Any]) -> "StoredSchedule":
        """Build an entry from what `row` gave."""
        item = cls.__new__(cls)
        item.id, item.name, item.clash, item.text, item.digest, item.verdict = row
        return item

    def row(self) -> list[Any]:
        """Return the entry as the cache keeps it."""
        return [self.id, self.name, self.clash, self.text, self.digest, self.verdict]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, StoredSchedule) and (
            (self.id, self.name, self.clash, self.raw) == (other.id, other.name, other.clash, other.raw)
        )

    @property
    def raw(self) -> Any:
        """The entry as it was written."""
        return self._raw[0] if self._raw else json.loads(self.text)

    @cached_property
    def text(self) -> str:
        """The entry as JSON."""
        return _compact(self.raw)

    def shrink(self) -> None:
        """Hold the entry only as `text`, which takes a quarter of the memory."""
        self.text = self.text  # worked out now, while `_raw` is there
        self._raw = ()

    @cached_property
    def digest(self) -> str:
        """A text that changes with each edit of the entry."""
        # A shared schedule's paths are each device's own, and it cannot be edited by hand.
        return f"shared {self.raw.get('revision')}" if self.is_shared else _hash(_canonical(self.raw))

    @cached_property
    def is_shared(self) -> bool:
        """Whether it belongs to the fleet, and so not in the file."""
        if self.clash or '"on":' not in self.text:
            return False
        return isinstance(self.raw, dict) and bool(self.raw.get("on"))

    @property
    def settings(self) -> str:
        """What is validated: the entry as JSON, with its id if it gives none."""
        raw = self.raw
        return _compact({"id": self.id} | raw) if isinstance(raw, dict) and "id" not in raw else self.text

    @property
    def has_verdict(self) -> bool:
        """Whether `verdict` is known, and so costs no validation."""
        return "verdict" in vars(self)

    @cached_property
    def verdict(self) -> Verdict:
        return [self.clash] * 2 if self.clash else self._shortened(validate_entry(self.settings))

    def _shortened(self, verdict: Verdict) -> Verdict:
        return "" if verdict == self.text else verdict

    @cached_property
    def schedule(self) -> Schedule | None:
        """None if the entry is invalid, and then `problem` says why."""
        if isinstance(self.verdict, list):
            return None
        return Schedule.from_json(json.loads(self.verdict or self.text))

    @property
    def problem(self) -> str | None:
        if isinstance(self.verdict, str):
            return None
        with_keys, with_flags = self.verdict
        return f"its entry in schedules.json is invalid: {with_flags if SPELL_AS_FLAGS.get() else with_keys}"

    @property
    def after(self) -> list[str]:
        """The schedules that it follows, as they are written. This holds for an invalid entry too."""
        if '"after":' not in self.text or not isinstance(self.raw, dict):
            return []
        timing = self.raw.get("timing")
        written = timing.get("after") or [] if isinstance(timing, dict) else []
        return [str(each).strip() for each in (written if isinstance(written, list) else [written])]

    def usable(self) -> Schedule:
        """Return the schedule, or raise Refused if the entry is invalid."""
        if self.schedule is None:
            raise Refused(
                f"{quoted(self.name)} cannot be used, as {self.problem}", "Fix it there, or remove it."
            )
        return self.schedule


def validate_entry(settings: str) -> Verdict:
    """Validate the JSON of one entry."""
    problems = []
    for as_flags in (False, True):
        spelling = SPELL_AS_FLAGS.set(as_flags)
        try:
            return _compact(validated(Schedule, json.loads(settings), spell_key).to_json())
        except (BadValue, RecursionError) as error:
            problems.append(str(error))
        finally:
            SPELL_AS_FLAGS.reset(spelling)
    return problems


def spell_key(path: list[str]) -> str:
    """Write a place in an entry, without the target's kind, which pydantic puts in the path."""
    return ".".join(path[:1] + path[2:] if path[:1] == ["target"] else path)


class ScheduleFile:
    """The content of schedules.json."""

    def __init__(self, items: dict[str, StoredSchedule] | None = None, content: bytes = b"") -> None:
        self.items = {} if items is None else items
        """By id, in the order of the file."""
        self.content = content
        self.extras: dict[str, Any] = {}
        """Top-level keys that ys does not use."""
        self.broken: Refused | None = None
        """Why the file cannot be used. The items are then the last good ones."""
        self._ids: dict[str, str] = {}
        """By folded name. It is only a hint, as `items` may have changed since."""

    def named(self, name: str) -> StoredSchedule | None:
        """Return the entry with this name, in any letter case."""
        wanted = folded(name)
        item = self.items.get(self._ids.get(wanted, ""))
        if not item or folded(item.name) != wanted:
            self._ids = {folded(each.name): each.id for each in reversed(self.items.values())}
        return self.items.get(self._ids.get(wanted, ""))

    def local(self) -> "ScheduleFile":
        """Return what belongs in the file, which the fleet's schedules do not."""
        items = {id: item for id, item in self.items.items() if not item.is_shared}
        local = ScheduleFile(items, self.content)
        local.extras = self.extras
        return local

    def having(self, key: str) -> Iterator[StoredSchedule]:
        """Yield the entries that may have this key at some depth, without building any schedule."""
        return (item for item in self.items.values() if f'"{key}":' in item.text)

    def leader(self, reference: str) -> StoredSchedule | None:
        """Return the entry that an item of `after` stands for."""
        return self.items.get(reference) or self.named(reference)

    @cached_property
    def followers(self) -> dict[str, list[StoredSchedule]]:
        """By id, the entries that run after each one, as the file stood when this was first asked."""
        found: dict[str, list[StoredSchedule]] = {}
        for item in self.items.values():
            for leader in {each.id for each in map(self.leader, item.after) if each}:
                found.setdefault(leader, []).append(item)
        return found

    def find(self, reference: str) -> StoredSchedule:
        """Return an entry by name, by id or by a unique start of an id, or raise Refused."""
        if found := self.named(reference) or self.items.get(reference):
            return found
        matches = [
            item for item in self.items.values() if reference and item.id.startswith(reference.lower())
        ]
        if len(matches) > 1:
            names = ", ".join(f"{item.id} ({item.name})" for item in matches[:5])
            raise Refused(f"{quoted(reference)} is the start of several ids: {names}.", "Type more of it.")
        if not matches:
            hint = did_you_mean(reference, [item.name for item in self.items.values()])
            raise NotFound(
                f"There is no schedule {quoted(reference)}.", hint.strip() or "See: ys schedule list"
            )
        return matches[0]

    def require_room(self, more: int) -> None:
        """Raise Refused unless this many more schedules fit."""
        if len(self.items) + more > SCHEDULE_LIMIT:
            raise Refused(f"That would pass the limit of {SCHEDULE_LIMIT:,} schedules.", "Remove some first.")

    def render(self) -> bytes:
        """Return the file's bytes, or raise Refused if they would pass a limit."""
        self.require_room(0)
        written = [item.raw for item in self.items.values()]
        document = {"version": VERSION, **self.extras, "schedules": written}
        content = json.dumps(document, indent=2, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"
        if len(content) > SIZE_LIMIT:
            raise Refused("That would take schedules.json past the limit of 64 MiB.")
        if _too_many_values(content):
            raise Refused(f"That would take schedules.json past the limit of {VALUE_LIMIT:,} values.")
        return content


def parse_schedules(content: bytes, source: str) -> ScheduleFile:
    """Read a file's entries without validating them. `source` names it in errors."""
    document = _document(content, source)
    schedules = ScheduleFile(content=content)
    schedules.extras = {key: value for key, value in document.items() if key not in ("version", "schedules")}
    names: set[str] = set()
    for number, raw in enumerate(document["schedules"], 1):
        keys = raw if isinstance(raw, dict) else {}
        name = printable(str(keys.get("name") or f"entry {number}")).strip()
        item = StoredSchedule(raw, printable(str(keys.get("id") or _hash(folded(name))[:8])), name)
        if folded(name) in names:
            item.clash = "An earlier entry has the same name."
        elif item.id in schedules.items:
            item.clash = f"{quoted(schedules.items[item.id].name)} has the same id. Delete this entry's id."
        if item.id in schedules.items:
            item.id = _hash(f"{item.id} {number}")
        names.add(folded(name))
        schedules.items[item.id] = item
    return schedules


def _too_many_values(content: bytes) -> bool:
    """Count, without parsing, the commas and opening brackets outside strings: one precedes each value."""
    if sum(map(content.count, b",[{")) <= VALUE_LIMIT:
        return False
    text = content.decode(json.detect_encoding(content), "replace")
    marks = re.finditer(r"""(?:[^",[{]++|"(?:[^"\\]++|\\.)*+"?)*+(?:[,[{]|\Z)""", text, re.DOTALL)
    return any(islice(marks, VALUE_LIMIT, None))


def _document(content: bytes, source: str) -> dict[str, Any]:
    if len(content) > SIZE_LIMIT:
        raise Refused(f"{source} is larger than the limit of 64 MiB.")
    if _too_many_values(content):
        raise Refused(
            f"{source} holds more than the limit of {SCHEDULE_LIMIT:,} schedules or {VALUE_LIMIT:,} values."
        )
    try:
        document = json.loads(content)
    except json.JSONDecodeError as error:
        raise Refused(
            f"{source} is not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}."
        ) from None
    except (ValueError, RecursionError) as error:
        raise Refused(f"{source} is not valid JSON: {error}.") from None
    version = document.get("version", VERSION) if isinstance(document, dict) else VERSION
    if str(version).removesuffix(".0") != str(VERSION):
        raise Refused(
            f"{source} has version {quoted(version)}, and this ys reads version {VERSION}. Upgrade ys."
        )
    if not isinstance(document, dict) or not isinstance(document.get("schedules"), list):
        raise Refused(f'{source} must have the form {{"version": {VERSION}, "schedules": […]}}.')
    if len(document["schedules"]) > SCHEDULE_LIMIT:
        raise Refused(f"{source} has more than the limit of {SCHEDULE_LIMIT:,} schedules.")
    return document


def load_schedules(home: Home, validator: Validator | None = None) -> ScheduleFile:
    """Read schedules.json, or its last good copy if it is broken."""
    # In this order, because the first save writes the file and then the copy.
    has_copy = home.good_schedules.exists()
    if not (has_copy or home.schedules.exists() or home.schedules.is_symlink()):
        return ScheduleFile()
    try:
        return _read(home, home.schedules, validator)
    except ValidatorFailed as error:
        broken = Refused(f"{home.schedules}: {error}")
    except Refused as error:
        restore = ", or put the last good one back: ys doctor --restore" if has_copy else "."
        broken = Refused(str(error), f"Fix it{restore}")
    try:
        schedules = _read(home, home.good_schedules, validator)
    except Refused:
        schedules = ScheduleFile()
    schedules.broken = broken
    return schedules


def _read(home: Home, path: Path, validator: Validator | None) -> ScheduleFile:
    try:
        content = read_bounded(path, SIZE_LIMIT)
    except FileNotFoundError:
        gone = f"links to {path.readlink()}, which does not exist" if path.is_symlink() else "has vanished"
        raise Refused(f"{path} {gone}.") from None
    except OSError as error:
        raise Refused(f"{path} cannot be read: {error.strerror}.") from None
    try:
        return _load(home, content, str(path), validator)
    except RecursionError as error:
        raise Refused(f"{path} is not valid JSON: {error}.") from None


def _load(
    home: Home, content: bytes, source: str, validator: Validator | None, known: Iterable[StoredSchedule] = ()
) -> ScheduleFile:
    """Take a file's entries from the cache, after validating those that neither it nor `known` has."""
    key = cache.key_of(content)
    rows = cache.read(home, "schedules")
    head: dict[str, Any] = next(rows, {"file": None, "zones": ""})
    same_zones = not head["zones"] or head["zones"] == cache.zones_mark()
    if head["file"] == key and same_zones:
        schedules = ScheduleFile({row[0]: StoredSchedule.from_row(row) for row in rows}, content)
        schedules.extras = head["extras"]
        return schedules
    schedules = parse_schedules(content, source)
    items = schedules.items.values()
    for item in items:
        item.shrink()
        if item.is_shared:
            item.clash = 'It has the key "on". Delete that, and share it with `ys schedule edit --on`.'
            item.is_shared = False
    zones = cache.zones_mark() if any(_names_zone(item.text) for item in items) else ""
    _reuse(schedules, (item.row() for item in known if item.has_verdict), same_zones=False)
    _reuse(schedules, rows, same_zones=head["zones"] == zones)
    if validator:
        _validate_elsewhere([item for item in items if not (item.has_verdict or item.clash)], validator)
    # Without a write, a new entry is validated only if it is used.
    if validator or not (zones and cache.zones_changed()):
        head = {"file": key, "zones": zones, "extras": schedules.extras}
        cache.write(home, "schedules", chain([head], (item.row() for item in items)))
    return schedules


def _names_zone(text: str) -> bool:
    return '"tz":' in text


def _reuse(schedules: ScheduleFile, rows: Iterable[list[Any]], same_zones: bool) -> None:
    """Give each entry the verdict of the row that has its id and text."""
    for id, _, clash, text, digest, verdict in rows:
        item = schedules.items.get(id)
        if item and item.text == text and not (clash or item.clash) and (same_zones or not _names_zone(text)):
            item.digest, item.verdict = digest, verdict


def _validate_elsewhere(items: list[StoredSchedule], validator: Validator) -> None:
    if not items:
        return
    verdicts = validator(validate_entry, [item.settings for item in items])
    upgraded = cache.code_changed()
    for item, verdict in zip(items, verdicts, strict=True):
        try:
            if upgraded and isinstance(verdict, str):  # the validator may accept what this process cannot run
                from_stored(Schedule, json.loads(verdict))
            item.verdict = item._shortened(verdict)
        except BadValue as error:
            item.verdict = [str(error)] * 2


def save_schedules(home: Home, schedules: ScheduleFile) -> None:
    """Replace schedules.json, its last good copy and its cache."""
    content = schedules.render()
    write_atomically(home.schedules, content)
    keep_good(home.good_schedules, content)
    with suppress(Refused, RecursionError):  # the next reader reports it
        _load(home, content, str(home.schedules), None, schedules.items.values())


def put_back(home: Home, content: bytes) -> None:
    """Undo a save. No content means that there was no file."""
    try:
        for path in (home.schedules, home.good_schedules):
            write_atomically(path, content or ScheduleFile().render())
    except OSError as error:
        raise Refused(
            f"The change could be neither finished nor undone: {error.strerror}. "
            "Make room on the disk, then see how it stands: ys schedule list"
        ) from None


def keep_good(copy: Path, content: bytes) -> None:
    """Bring a last good copy up to date, inside a database transaction. A full disk leaves the older one."""
    with suppress(OSError):
        if read_bounded(copy, len(content)) == content:
            return
    with suppress(OSError):
        if copy.is_symlink() and not copy.is_file():  # the write would replace the device that it links to
            copy.unlink()
        write_atomically(copy, content)


@contextmanager
def schedules_lock(home: Home) -> Iterator[None]:
    """Hold the lock under which one command at a time changes schedules.json."""
    import filelock

    home.prepare()
    lock = filelock.FileLock(home.schedules_lock, mode=0o600)
    try:
        lock.acquire(timeout=LOCK_WAIT, poll_interval=0.01)
    except filelock.Timeout:
        raise Refused(
            f"Another process has held {home.schedules_lock} for {LOCK_WAIT} seconds. "
            "Nothing was changed. End the ys command that is stuck, or try again."
        ) from None
    try:
        yield
    finally:
        lock.release()
