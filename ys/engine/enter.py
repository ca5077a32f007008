"""Writing a new entry."""

from typing import Any

from ys.core.entry import Entry, Trigger
from ys.core.job import Job
from ys.core.schedule import Schedule
from ys.engine.turn import Turn
from ys.store import entries


def enter(turn: Turn, job: Job, name: str, trigger: Trigger, status: str = "queued", **facts: Any) -> Entry:
    entry = Entry(
        id=entries.new_id(),
        schedule_id=job.id if isinstance(job, Schedule) else None,
        name=name,
        trigger=trigger,
        status=status,
        created_at=turn.now,
        kind=job.target.kind,
        subject=job.subject,
        lock=job.lock,
        work=job.work,
        **facts,
    )
    entries.add(turn.db, entry)
    return entry
