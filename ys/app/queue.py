"""Adding to the work queue, looking at it, and taking items off it."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from ys.app.schedules.changes import Changes, build_job, name_from_target
from ys.app.schedules.checks import check_job, resolve
from ys.app.session import Session, refuse_agent
from ys.core.entry import Entry
from ys.core.enums import ReasonCode, Status
from ys.core.fields import validated
from ys.core.job import CommandTarget, Job
from ys.core.schedule import NAME_LIMIT
from ys.core.times.parse import rfc3339
from ys.engine.context import Context
from ys.engine.inspection import current
from ys.engine.settle import cancel, reconcile
from ys.engine.work_queue import after_run
from ys.errors import BadValue, Refused
from ys.store import entries, queue
from ys.store.database import Db
from ys.store.queue import STATES, QueueItem
from ys.text import printable, quoted

OPEN = ("pending", "running")


class ItemView(NamedTuple):
    item: QueueItem
    job: Job
    run: Entry | None
    """Its newest."""

    @property
    def reason(self) -> str | None:
        return self.run.reason if self.run and self.item.state == "running" else self.item.reason

    def to_json(self, zone: ZoneInfo) -> dict[str, Any]:
        item, target = self.item, self.job.target
        waits = item.state == "pending" and item.eligible_at
        settings = self.job.model_dump(mode="json", exclude={"attempts"})
        if isinstance(target, CommandTarget):
            settings["target"] |= {"command": target.summary(), "argv": target.words()}
        return {
            "id": item.id,
            "name": item.name,
            "state": item.state,
            "reason": self.reason,
            "attempts": item.attempts,
            "max_attempts": self.job.attempts,
            "backoff": item.backoff,
            "created_at": rfc3339(item.created_at, zone),
            "eligible_at": rfc3339(item.eligible_at, zone) if waits else None,
            "run": item.entry_id,
            **settings,
        }


def add(session: Session, given: Changes, here: str, name: str | None, backoff: str) -> ItemView:
    refuse_agent()
    session.require_valid_config()
    if name is not None and not (name.strip() and len(name) <= NAME_LIMIT and printable(name) == name):
        raise BadValue(f"--name: {quoted(name)} is not one line of 1 to {NAME_LIMIT} characters.")
    job = build_job(resolve(session, given, None, here))
    findings = check_job(session, job)
    with session.writing() as ctx:
        name = (name or name_from_target(job)).strip()
        item = QueueItem(os.urandom(4).hex(), name, job.snapshot(), backoff, ctx.now)
        queue.add(ctx.db, item)
    for warning in findings.warnings:
        session.warn(warning)
    return _view(session, queue.get(session.db, item.id) or item)


def listed(session: Session, states: Sequence[str]) -> list[ItemView]:
    """Oldest first, and true also when a run has ended with no daemon to record it."""
    views = [_view(session, item) for item in queue.items(session.db, "running", *states)]
    return [view for view in views if view.item.state in states]


def remove(session: Session, references: Sequence[str]) -> list[ItemView]:
    """A run that has started goes on, and the next item waits for its end."""
    with _changing(session) as ctx:
        removed = _found(ctx.db, references)
        for item in removed:
            _delete(ctx, item)
    return [_view(session, item) for item in removed]


def clear(session: Session, item_ids: Sequence[str]) -> list[ItemView]:
    """Remove those of the items that are still there and not running."""
    wanted = set(item_ids)
    with _changing(session) as ctx:
        idle = queue.items(ctx.db, "pending", "completed", "dead")
        removed = [item for item in idle if item.id in wanted]
        for item in removed:
            _delete(ctx, item)
    return [_view(session, item) for item in removed]


def retry(session: Session, references: Sequence[str]) -> list[ItemView]:
    """A dead item gets all its attempts again, and one that waits out a delay waits no longer."""
    with _changing(session) as ctx:
        chosen = _found(ctx.db, references)
        for item in chosen:
            if item.state in ("running", "completed"):
                raise Refused(
                    f"Item {item.id} is {item.state}, so there is nothing to retry. "
                    "To do its work once more, add it again."
                )
            attempts = 0 if item.state == "dead" else item.attempts
            queue.update(ctx.db, item._replace(state="pending", attempts=attempts, eligible_at=0))
    return [_view(session, queue.get(session.db, item.id) or item) for item in chosen]


@contextmanager
def _changing(session: Session) -> Iterator[Context]:
    """A transaction in which a run that has ended unseen is recorded first."""
    refuse_agent()
    with session.writing() as ctx:
        runs = (entries.get(ctx.db, item.entry_id or "") for item in queue.items(ctx.db, "running"))
        reconcile(ctx, filter(None, runs))
        yield ctx


def _delete(ctx: Context, item: QueueItem) -> None:
    run = entries.get(ctx.db, item.entry_id or "")
    if run and run.status in (Status.QUEUED, Status.WAITING):
        cancel(ctx, run, ReasonCode.REMOVED, "its item was removed from the queue before it could start")
    queue.delete(ctx.db, item.id)


def _found(db: Db, references: Sequence[str]) -> list[QueueItem]:
    """By id, by a unique start of one, or by name."""
    items, found = queue.items(db, *STATES), {}
    for reference in references:
        typed = reference.casefold()
        matches = [item for item in items if item.name.casefold() == typed] or [
            item for item in items if typed and item.id.startswith(typed)
        ]
        if not matches:
            raise Refused(f"There is no item {quoted(reference)} in the queue. See: ys queue list --all")
        if len(matches) > 1:
            some = ", ".join(f"{item.id} ({item.state})" for item in matches[:5])
            raise Refused(f"{quoted(reference)} fits several items: {some}. Give the id of one.")
        found[matches[0].id] = matches[0]
    return list(found.values())


def _view(session: Session, item: QueueItem) -> ItemView:
    stored = entries.get(session.db, item.entry_id or "")
    run = current(session.home, stored) if stored else None
    if item.state == "running" and run and not run.is_open:
        item = after_run(item, run, run.ended_at or time.time())
    return ItemView(item, validated(Job, item.job), run)
