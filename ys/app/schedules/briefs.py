"""Each schedule in brief, for the list and the status, from the cache wherever that still holds.

Readers fill the cache, so no writer has to know of it. They do so only in a home that a daemon serves, so
that a backup or a copy stays as it is. A cached brief is used only for the stretch of time for which it
holds, and while all that it was worked out from is unchanged: the schedule's settings, its rows in state.db,
the config, the zones and the code. While every brief holds, the models are not even imported.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from zoneinfo import ZoneInfo

from ys.core.enums import State
from ys.store import cache, timeline
from ys.store.daemon_lock import running_daemon
from ys.store.database import Db, snapshot
from ys.store.home import Home
from ys.system.files import MIB, read_bounded, stamp

if TYPE_CHECKING:
    from ys.app.schedules.views import View
    from ys.app.session import Session
    from ys.engine.context import Context
    from ys.store.config import Loaded
    from ys.store.schedule_file import ScheduleFile

RECENT = 5
"""How many of a schedule's last entries are shown."""
_STATES = {state.value: state for state in State}
_SOURCES = (
    "app/schedules/briefs.py",
    "app/schedules/views.py",
    "engine/advance.py",
    "store/entries.py",
    "store/schedule_state.py",
    "store/timeline.py",
    "system/zone.py",
    "workspace/environment.py",
    "engine/chains.py",
)
_CODE = [stamp(Path(__file__).parents[2] / name) for name in _SOURCES]
"""The code that makes a brief, besides that which every cache file is tied to."""


class Brief(NamedTuple):
    """What the list and the status show of a schedule, apart from its history."""

    id: str
    name: str
    state: State
    revision: int | None
    kind: str | None
    on: str | None
    reason: str | None
    attention: bool
    enabled: bool
    when: str | None
    when_words: str | None
    listed_until: float | None
    own_zone: str | None
    summary: str | None
    folder: str | None
    on_start: bool
    on_event: bool
    healthy_since: float | None
    next_at: int | None
    next_in_own_zone: str | None
    next_in_local_zone: str | None
    due_times: list[int] | None = None
    """Those of the 24 hours from `next_at`, if they were few enough to keep."""

    def is_listed(self, now: float) -> bool:
        """Say whether lists show it. They leave a reminder out once it has been over for a day."""
        return self.listed_until is None or now < self.listed_until


class Validity(NamedTuple):
    """When a brief holds, as long as its schedule's settings and rows are unchanged."""

    start: float
    end: float
    workspace: str | None
    """A folder that must still exist."""


def _key(config: bytes, zone: ZoneInfo) -> str:
    """Hash what all briefs depend on."""
    setting = os.environ.get("TZ", "")
    zone_files = [stamp(Path(path)) for path in ("/etc/localtime", setting.lstrip(":")) if path[:1] == "/"]
    facts = [config, zone.key, zone_files, cache.zones_mark(), os.path.expanduser("~"), _CODE]
    return sha256(repr(facts).encode()).hexdigest()


def _settings_marks(schedules: ScheduleFile) -> dict[str, str]:
    """Hash, for each schedule whose brief can be cached, what that depends on in schedules.json.

    One that runs after others shows their names, and is refused in a cycle, so it depends on every entry.
    """
    items = schedules.items.values()
    whole = sha256(repr([(item.id, item.name, item.digest) for item in items]).encode()).hexdigest()[:24]
    local = (item for item in items if not (item.is_shared or item.clash))
    return {item.id: whole if item.after else item.digest for item in local}


def _row_marks(db: Db) -> dict[str, str]:
    """Hash, for each idle schedule, what its brief depends on in state.db."""
    return {schedule_id: sha256(rows).hexdigest()[:24] for schedule_id, rows in timeline.idle_states(db)}


def _holding(rows: list[list[Any]], marks: dict[str, str], now: float) -> Iterator[tuple[Brief, list[Any]]]:
    """Yield each cached brief that holds if its settings are unchanged, with its row of the cache."""
    for row in rows:
        mark, (start, end, workspace), values, _ = row
        unchanged = marks.get(values[0]) == mark and start <= now < end
        if unchanged and (not workspace or os.path.isdir(workspace)):
            values[2] = _STATES[values[2]]
            yield Brief._make(values), row


def _read(home: Home, key: str) -> dict[str, Any] | None:
    """Return the cached briefs, if they were worked out under this key."""
    cached: dict[str, Any] | None = next(cache.read(home, "briefs"), None)
    return cached if cached and cached["key"] == key else None


def all_briefs(ctx: Context, settings: Loaded) -> tuple[list[Brief], dict[str, View]]:
    """Return the briefs in the file's order, and by id the views of those that had to be worked out.

    The caller must hold a snapshot of state.db.
    """
    from ys.app.schedules.views import brief_of, validity_of, view_of

    items, marks = ctx.schedules.items, _row_marks(ctx.db)
    usable = bool(marks) and not (ctx.schedules.broken or settings.broken)
    key = _key(settings.content, ctx.zone) if usable else None
    cached = _read(ctx.home, key) if key else None
    settings_marks = _settings_marks(ctx.schedules) if key else {}
    holding = _holding(cached["rows"] if cached else [], marks, ctx.now)
    kept = [(brief, row) for brief, row in holding if row[-1] == settings_marks.get(brief.id)]
    briefs = {brief.id: brief for brief, _ in kept}
    rows = [row for _, row in kept]
    views = {}
    for item in items.values():
        if item.id in briefs:
            continue
        view = views[item.id] = view_of(ctx, item, idle=item.id in marks)
        validity = validity_of(view) if item.id in marks else None
        briefs[item.id] = brief_of(ctx, view, with_due_times=bool(validity))
        if validity:
            rows.append([marks[item.id], validity, briefs[item.id], settings_marks.get(item.id, "")])
    file = cache.key_of(ctx.schedules.content)
    is_news = len(rows) > len(kept) or bool(cached and cached["file"] != file)
    if key and is_news and not cache.zones_changed() and running_daemon(ctx.home):
        order = {schedule_id: place for place, schedule_id in enumerate(items)}
        rows.sort(key=lambda row: order[row[2][0]])
        document = {"key": key, "file": file, "count": len(items), "warns": bool(settings.warnings)}
        cache.write(ctx.home, "briefs", [document | {"rows": rows}])
    return [briefs[schedule_id] for schedule_id in items], views


def _files(home: Home) -> tuple[bytes, bytes] | None:
    """Read schedules.json and config.toml as they are, or return None if either cannot be read."""
    with suppress(OSError):
        config = read_bounded(home.settings, MIB) if os.path.lexists(home.settings) else b""
        return read_bounded(home.schedules, 64 * MIB), config
    return None


def _all_cached(session: Session) -> list[Brief] | None:
    """Return every brief from the cache, or None if there is one to work out or a warning to give."""
    if not (files := _files(session.home)):
        return None
    schedules, config = files
    cached = _read(session.home, _key(config, session.zone))
    if not cached or cached["warns"] or cached["file"] != cache.key_of(schedules):
        return None
    briefs = [brief for brief, _ in _holding(cached["rows"], _row_marks(session.db), time.time())]
    return briefs if len(briefs) == cached["count"] else None


def listing(session: Session) -> list[tuple[Brief, list[str]]]:
    """List each brief with the statuses of its last entries, newest first. The soonest schedule leads."""
    with snapshot(session.db):
        views: dict[str, View] = {}
        briefs = None if session.in_fleet else _all_cached(session)
        if briefs is None:
            briefs, views = all_briefs(session.reading(), session.settings)
        outcomes = timeline.last_outcomes(session.db, RECENT)
    outcomes |= {schedule_id: view.outcomes for schedule_id, view in views.items()}
    now = time.time()
    briefs.sort(key=lambda brief: brief.next_at or float("inf"))
    return [(brief, outcomes[brief.id]) for brief in briefs if brief.is_listed(now)]
