"""How everything stands, for `ys status`. It changes nothing, and a broken file is only a finding."""

import sqlite3
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple
from zoneinfo import ZoneInfo

from ys.app.schedules.views import View, view_of
from ys.app.status import attention as attention
from ys.app.status.attention import Concern
from ys.app.status.timeline import Row, rows_of
from ys.core.entry import Entry
from ys.core.enums import FAILURES, Status
from ys.engine.context import Context
from ys.engine.inspection import current
from ys.store import database, entries, timeline
from ys.store.config import load_config
from ys.store.daemon_lock import DaemonInfo, running_daemon, wake_daemon
from ys.store.home import Home
from ys.store.schedule_file import load_schedules
from ys.system.zone import local_zone
from ys.text import DAY, HOUR

ANSWER_WAIT = 5.0


class Going(NamedTuple):
    entry: Entry
    queued_behind: int


class Failure(NamedTuple):
    entry: Entry
    """The last of them."""
    times: int
    recovered: bool
    """Whether its schedule has succeeded since."""


@dataclass(frozen=True)
class Overview:
    now: float
    zone: ZoneInfo
    step: int
    """The seconds in a cell of the timeline."""
    daemon: DaemonInfo | None
    answers: bool | None
    concerns: list[Concern]
    warnings: Sequence[str]
    going: list[Going]
    failures: list[Failure]
    rows: list[Row]
    """Those in trouble first, and then the soonest."""


def daemon_answers(home: Home) -> bool | None:
    """None where there is none to ask, or it is another user's."""
    if not running_daemon(home) or home.foreign_folder():
        return None
    return wake_daemon(home, ANSWER_WAIT)


def overview(home: Home, answers: bool | None, step: int = HOUR) -> Overview:
    try:
        with closing(database.open_for_reading(home)) as db:
            return _gather(home, db, answers, step)
    except sqlite3.DatabaseError as error:
        if not database.is_damage(error):
            raise
    with closing(database.empty(home)) as db:
        return _gather(home, db, answers, step, damaged=True)


def _gather(home: Home, db: database.Db, answers: bool | None, step: int, damaged: bool = False) -> Overview:
    settings, daemon = load_config(home), running_daemon(home)
    db.execute("BEGIN")  # one snapshot, or a run that ends meanwhile could show twice or not at all
    ctx = Context(home, db, settings.config, load_schedules(home), local_zone(), time.time())
    views = {item.id: view_of(ctx, item) for item in ctx.schedules.items.values()}
    live = [current(home, entry) for entry in entries.foremost(db)]
    going = [entry for entry in live if entry.is_open]
    failures = _failures(ctx, views, live)
    failing = {failure.entry.schedule_id for failure in failures if not failure.recovered}

    def order(row: Row) -> tuple[bool, bool, float]:
        return not row.view.state.attention, row.view.item.id not in failing, row.next_at or float("inf")

    rows = sorted(rows_of(ctx, list(views.values()), live, step), key=order)
    concerns = [
        *attention.of_daemon(ctx, daemon, answers, rows, going),
        *attention.of_files(ctx, settings.broken, damaged),
        *attention.of_channels(ctx),
        *attention.of_proposals(ctx),
        *attention.of_runs(ctx, going),
        *attention.of_schedules(ctx, rows),
    ]
    return Overview(
        now=ctx.now,
        zone=ctx.zone,
        step=step,
        daemon=daemon,
        answers=answers if daemon else None,
        concerns=concerns,
        warnings=settings.warnings,
        going=_going(ctx, live),
        failures=failures,
        rows=rows,
    )


def _going(ctx: Context, live: Sequence[Entry]) -> list[Going]:
    """Running first. A schedule's backlog is counted on its first entry."""
    behind = Counter(timeline.open_counts(ctx.db)) - Counter(entry.schedule_id or "" for entry in live)
    going = [Going(entry, behind.pop(entry.schedule_id or "", 0)) for entry in live if entry.is_open]
    return sorted(going, key=lambda each: each.entry.status != Status.RUNNING)


def _failures(ctx: Context, views: dict[str, View], live: Sequence[Entry]) -> list[Failure]:
    """One for each job: those still failing first, and then the newest."""
    since = int(ctx.now) - DAY
    found = [(entries.find(ctx.db, run_id), times) for run_id, times in timeline.failures(ctx.db, since)]
    found += [
        (entry, 1)  # it ended while no daemon was there to record it
        for entry in live
        if entry.status in (*FAILURES, Status.REFUSED) and (entry.ended_at or ctx.now) >= since
    ]
    failures: dict[str, Failure] = {}
    for entry, times in found:
        job, view = entry.schedule_id or entry.name, views.get(entry.schedule_id or "")
        recovered = bool(view and view.health and view.health.since > ended(entry))
        failures[job] = Failure(entry, times + (failures[job].times if job in failures else 0), recovered)
    return sorted(failures.values(), key=lambda failure: (failure.recovered, -ended(failure.entry)))


def ended(entry: Entry) -> float:
    return entry.ended_at or entry.started_at or entry.created_at
