"""Starting a run now, and cancelling one."""

import os
from collections.abc import Sequence

from ys.app.runs.follow import follow, refuse_deadlock
from ys.app.schedules.save import sync_state
from ys.app.session import Session
from ys.core.entry import NO_MEMO, Entry, Memo
from ys.core.enums import ReasonCode, Status, Trigger
from ys.core.job import Job
from ys.core.plan import Verdict, in_the_way, overlap
from ys.core.schedule import Schedule
from ys.engine.claims import claim_admitted
from ys.engine.context import Context
from ys.engine.requests import request_run
from ys.engine.settle import cancel, reconcile, replace_runs
from ys.errors import BadValue, Conflict, Refused, option_name
from ys.store import entries
from ys.store.daemon_lock import running_daemon
from ys.text import printable, quoted

_NEEDS_DAEMON = "\nOnly the daemon can keep a run waiting. Start it: ys daemon start"


def run_schedule(session: Session, reference: str, key: str | None = None, wait: bool = False) -> Entry:
    """Start a schedule's run now, under its overlap rule. `wait` says that the caller will wait for it."""
    schedule = session.schedules.find(reference).usable()
    return run_job(session, schedule, schedule.name, key, wait)


def run_job(
    session: Session, job: Job, name: str, key: str | None = None, wait: bool = False, memo: Memo = NO_MEMO
) -> Entry:
    """Start a run by hand, with or without a daemon. A `key` that was used before gives the earlier run."""
    if key is not None and (not key or len(key) > 1000 or printable(key) != key):
        cause = f"{option_name('key')} must be one line of text, of 1 to 1,000 characters."
        raise BadValue(cause, option="key")
    alone = not running_daemon(session.home)
    if alone and not (key and entries.keyed(session.db, key, job)):
        _require_conditions(session, job, name)
    with session.writing() as ctx:
        if isinstance(job, Schedule):  # as it is now, inside the transaction
            item = ctx.schedules.find(job.id if job.id in ctx.schedules.items else name)
            job, name = item.usable(), item.name
            sync_state(ctx, item)
        if earlier := key and entries.keyed(ctx.db, key, job):
            return earlier
        replaced = _apply_overlap_rule(ctx, job, alone)
        serial = isinstance(job, Schedule) and job.if_running != "allow"
        memo = memo._replace(awaited_by=os.environ.get("YS_RUN_ID") if wait else None)
        entry = request_run(ctx, job, name, Trigger.MANUAL, key=key, serial=serial, memo=memo)
        if wait and not replaced:
            refuse_deadlock(ctx.db, ctx.config, entry)
        if alone and not replaced:
            claim_alone(ctx, entry)
    if alone and replaced:
        _claim_after(session, entry, replaced)
    return entry


def _apply_overlap_rule(ctx: Context, job: Job, alone: bool) -> list[Entry]:
    """Apply the overlap rule to a run by hand: refuse it, or return the runs that are cancelled for it."""
    schedule_id = job.id if isinstance(job, Schedule) else None
    running = entries.with_status(ctx.db, Status.RUNNING) if alone else []
    reconcile(ctx, running or entries.open_entries(ctx.db, schedule_id, job.work))
    if not (open_entries := entries.open_entries(ctx.db, schedule_id, job.work)):
        return []
    if not isinstance(job, Schedule):
        blocker = open_entries[0].id
        raise Conflict(
            f"Run {blocker} of {job.work} is still running.", f"Wait for it: ys run wait {blocker}"
        )
    verdict = overlap(job, open_entries)
    others = [entry for entry in open_entries if entry.schedule_id != job.id]
    if others and job.if_running != "queue":  # whoever asks by hand can ask again
        verdict = Verdict("skip", in_the_way(others[0], job), others[0])
    if verdict.behind and verdict.action != "run":
        blocker = verdict.behind.id
        raise Conflict(
            f"{quoted(job.name)} was not started: {verdict.reason}.",
            f"\nWait for it with `ys run wait {blocker}`, or end it with `ys run cancel {blocker}`.",
        )
    replaced = [entry for entry in open_entries if entry.id in verdict.cancel]
    replace_runs(ctx, replaced)
    return replaced


def claim_alone(ctx: Context, entry: Entry) -> None:
    """Start a queued entry at once, as no daemon is there to do it, or refuse."""
    claim_admitted(ctx, cleared=[entry.id], only=entry.id)
    stored = entries.get(ctx.db, entry.id)
    if stored and stored.status == Status.QUEUED:
        ahead = entries.open_entries(ctx.db, entry.schedule_id)
        why = stored.reason or f"waits behind run {ahead[0].id}"
        raise Refused(f"{quoted(entry.name)} cannot start now: it {why}.", _NEEDS_DAEMON)


def cancel_run(session: Session, reference: str) -> Entry:
    """Cancel a run, and return it once it has ended."""
    run_id = entries.find(session.db, reference).id
    with session.writing() as ctx:
        reconcile(ctx, [entries.find(ctx.db, run_id)])
        entry = entries.find(ctx.db, run_id)
        if not entry.is_open:
            raise Refused(f"Run {entry.id} is already over: {entry.status}.")
        cancel(ctx, entry, ReasonCode.CANCELLED, "cancelled by the user")
    return follow(session, entry.id)


def _require_conditions(session: Session, job: Job, name: str) -> None:
    if job.wait_for:
        from ys.daemon.conditions import first_unmet

        if unmet := first_unmet(job, session.config, {"YS_SCHEDULE": name}):
            raise Refused(f"The run would have to wait for {unmet}.", _NEEDS_DAEMON)


def _claim_after(session: Session, entry: Entry, replaced: Sequence[Entry]) -> None:
    for each in replaced:
        follow(session, each.id)
    try:
        with session.writing() as ctx:
            claim_alone(ctx, entry)
    except Refused:
        with session.writing() as ctx:
            reason = "it could not start, and no daemon was running to keep it waiting"
            cancel(ctx, entry, ReasonCode.CANNOT_START, reason, Status.SKIPPED)
        raise
