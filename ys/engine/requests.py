"""Adding entries to the history: `request_run` for every way that a run begins, `record` for the rest."""

from dataclasses import replace
from typing import Any

from ys.core.cursor import PlannedEntry
from ys.core.entry import NO_MEMO, Entry, Memo
from ys.core.enums import Status, Trigger
from ys.core.job import Job
from ys.core.schedule import Schedule
from ys.engine.context import Context
from ys.store import entries


def request_run(
    ctx: Context,
    job: Job,
    name: str,
    trigger: Trigger,
    *,
    due_at: int | None = None,
    key: str | None = None,
    serial: bool = False,
    memo: Memo = NO_MEMO,
    details: dict[str, Any] | None = None,
) -> Entry:
    """Queue a run, which `claims` starts once it is admitted.

    A schedule's run follows the schedule's edits until then. Any other keeps the job as it is now.
    """
    memo = memo if isinstance(job, Schedule) else memo._replace(job=job.snapshot())
    entry = _entry(ctx, job, name, trigger)
    entry = replace(entry, due_at=due_at, key=key, serial=serial, memo=memo, details=details or {})
    entries.add(ctx.db, entry)
    return entry


def record(ctx: Context, schedule: Schedule, name: str, planned: PlannedEntry) -> Entry:
    """Write the entry that `plan` has decided on."""
    if planned.status == Status.QUEUED:
        return request_run(ctx, schedule, name, planned.trigger, due_at=planned.due_at, serial=planned.serial)
    facts = {"behind": planned.behind, "at_least": not planned.exact}
    entry = _entry(ctx, schedule, name, planned.trigger).becomes(
        planned.status,
        planned.code,
        planned.reason,
        due_at=planned.due_at,
        count=planned.count,
        details={key: value for key, value in facts.items() if value},
    )
    entries.add(ctx.db, entry)
    return entry


def _entry(ctx: Context, job: Job, name: str, trigger: Trigger) -> Entry:
    schedule_id = job.id if isinstance(job, Schedule) else None
    what: dict[str, Any] = {
        "kind": job.target.kind,
        "subject": job.subject,
        "lock": job.lock,
        "work": job.work,
    }
    return Entry(entries.new_id(), schedule_id, name, trigger, Status.QUEUED, ctx.now, **what)
