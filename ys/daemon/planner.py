"""Choosing which schedules to plan, and in what order."""

import logging
import sqlite3
import time
from collections.abc import Iterable
from typing import NamedTuple

from ys.core.durations import DAY, MINUTE
from ys.core.plan import next_start
from ys.daemon.agenda import Agenda
from ys.engine.advance import advance, drop
from ys.engine.telling import command, tell, tell_once
from ys.engine.turn import Turn
from ys.store import outbox, tracks
from ys.store.book import Item
from ys.store.outbox import Message
from ys.system.boot import boot_id

log = logging.getLogger("ys")

KEPT_WHILE_ABSENT = 30 * DAY
_LOOK_AGAIN = 5
_BATCH = 0.03
"""Seconds of planning after which what has been claimed is committed and started."""


class Planned(NamedTuple):
    wake_at: float | None = None
    deferred: bool = False


class Planner:
    """Its memory changes only in `committed`, so a failed transaction loses nothing."""

    def __init__(self) -> None:
        self.agenda = Agenda()
        self.deferred: set[str] = set()
        self.pending: dict[str, float] = {}
        """The schedules to plan, each with the time that it is due."""
        self._starting: set[str] = set()
        self._invalid: list[str] = []
        self._absent: dict[str, float] = {}

    def look_at(self, turn: Turn, ids: Iterable[str], starting: bool = False) -> None:
        for schedule_id in ids:
            item, track = turn.book.items.get(schedule_id), tracks.load(turn.db, schedule_id)
            due = (
                next_start(item.schedule, track.cursor, turn.at) if item and item.schedule and track else None
            )
            self.pending[schedule_id] = due or turn.now
            if item and item.problem:
                self._invalid.append(schedule_id)
            if starting:
                self._starting.add(schedule_id)

    def plan_some(self, turn: Turn) -> dict[str, Planned]:
        """Times that are on time come first, so that a long gap holds up no other schedule."""
        self.pending |= self.agenda.take_due(turn.now)

        def rank(schedule_id: str) -> tuple[int, float]:
            due = self.pending[schedule_id]
            return 2 if due > turn.now else int(due < turn.now - MINUTE), due

        items = (turn.book.items.get(schedule_id) for schedule_id in self._invalid)
        _tell_of_invalid(turn, (item for item in items if item and item.problem))
        planned: dict[str, Planned] = {}
        self._absent = tracks.absent(turn.db) if self.pending else {}
        order = sorted(self.pending, key=rank)
        deadline = time.monotonic() + _BATCH
        for schedule_id in order:
            if planned and (time.monotonic() > deadline or rank(schedule_id)[0] != rank(order[0])[0]):
                break
            planned[schedule_id] = self._guarded(turn, schedule_id)
        return planned

    def committed(self, planned: dict[str, Planned]) -> None:
        self._invalid.clear()
        for schedule_id, (wake_at, deferred) in planned.items():
            del self.pending[schedule_id]
            self._starting.discard(schedule_id)
            self.agenda.set(schedule_id, wake_at)
            (self.deferred.add if deferred else self.deferred.discard)(schedule_id)

    def _guarded(self, turn: Turn, schedule_id: str) -> Planned:
        """A fault in one schedule stops no other."""
        turn.db.execute("SAVEPOINT schedule")
        try:
            planned = self._plan(turn, schedule_id)
        except (sqlite3.Error, OSError):
            raise
        except Exception as error:
            log.exception("cannot plan schedule %s", schedule_id)
            turn.db.execute("ROLLBACK TO schedule")
            body = f"ys met a fault of its own: {error!r}\nys schedule show {schedule_id}"
            tell_once(turn, "fault", Message(schedule_id, "A schedule cannot be planned", body))
            planned = Planned(turn.now + MINUTE)
        turn.db.execute("RELEASE schedule")
        return planned

    def _plan(self, turn: Turn, schedule_id: str) -> Planned:
        item = turn.book.items.get(schedule_id)
        if item is None:
            return Planned() if turn.book.broken else self._keep_while_absent(turn, schedule_id)
        if schedule_id in self._absent:
            tracks.mark_absent(turn.db, schedule_id, None)
        if item.problem:
            return Planned()
        if problem := tracks.problem(turn.db, schedule_id):
            body = f"{problem}\nUpgrade ys, or go on from now:\n{command('resume', item.name)}"
            tell_once(turn, "invalid", Message(item.id, f"{item.name} cannot run", body), item.schedule)
            return Planned(turn.now + _LOOK_AGAIN)
        outbox.forget(turn.db, schedule_id, "invalid")
        result = advance(turn, item, boot_id() if schedule_id in self._starting else None)
        outbox.forget(turn.db, schedule_id, "fault")
        return Planned(result.wake_at, result.held_behind is not None)

    def _keep_while_absent(self, turn: Turn, schedule_id: str) -> Planned:
        """A sync tool or `git stash` may take an entry away and bring it back."""
        since = self._absent.get(schedule_id)
        if since is None and tracks.load(turn.db, schedule_id):
            tracks.mark_absent(turn.db, schedule_id, since := turn.now)
        if since is None or turn.now >= since + KEPT_WHILE_ABSENT:
            drop(turn, schedule_id)
            return Planned()
        return Planned(since + KEPT_WHILE_ABSENT)


def _tell_of_invalid(turn: Turn, items: Iterable[Item]) -> None:
    """Those found together share a message, as when a newer ys has written them all."""
    by_route: dict[tuple[str, ...], list[Item]] = {}
    for item in items:
        settings = item.raw if isinstance(item.raw, dict) else {}
        if settings.get("notify") != "never" and outbox.first_time(turn.db, item.id, "invalid"):
            chosen = settings.get("notify_to")
            by_route.setdefault(tuple(map(str, chosen)) if isinstance(chosen, list) else (), []).append(item)
    for route, found in by_route.items():
        who = found[0].name if len(found) == 1 else f"{len(found)} schedules"
        body = "".join(f"{item.name}: {item.problem}\n" for item in found[:5]) + "ys doctor"
        tell(turn, Message(found[0].id, f"{who} cannot run", body), route)
