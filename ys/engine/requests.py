"""Writing a new entry."""

from typing import Any

from ys.core.entry import Entry, Trigger
from ys.core.job import Job
from ys.core.schedule import Schedule
from ys.engine.context import Context
from ys.store import entries


def create_entry(
    ctx: Context, job: Job, name: str, trigger: Trigger, status: str = "queued", **facts: Any
) -> Entry:
    entry = Entry(
        id=entries.new_id(),
        schedule_id=job.id if isinstance(job, Schedule) else None,
        name=name,
        trigger=trigger,
        status=status,
        created_at=ctx.now,
        kind=job.target.kind,
        subject=job.subject,
        lock=job.lock,
        work=job.work,
        **facts,
    )
    entries.add(ctx.db, entry)
    return entry
