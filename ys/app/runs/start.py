"""Starting a run now, and cancelling one."""

import os
from collections.abc import Sequence
from typing import Any

from ys.app.fleet.reading import absence
from ys.app.fleet.sharing import require_scope
from ys.app.runs.follow import follow, look_up, refuse_deadlock
from ys.app.schedules.save import sync_state
from ys.app.session import Session, retried
from ys.core.entry import NO_MEMO, Entry, Memo
from ys.core.enums import EVENTS, ReasonCode, Status, Trigger
from ys.core.events import uses_event, why_unfit
from ys.core.fields import from_stored
from ys.core.job import Job
from ys.core.plan import Verdict, in_the_way, overlap
from ys.core.schedule import Schedule
from ys.engine.claims import claim_admitted
from ys.engine.context import Context
from ys.engine.effects import stop
from ys.engine.inspection import current
from ys.engine.requests import request_run
from ys.engine.settle import cancel, reconcile, replace_runs
from ys.errors import BadValue, Conflict, NotFound, Refused, option_name
from ys.keeper import journal
from ys.store import entries, queue, shared
from ys.store.daemon_lock import running_daemon
from ys.store.home import EVENT_FILE
from ys.text import printable, quoted

_NEEDS_DAEMON = "\nOnly the daemon can keep a run waiting. Start it: ys daemon start"


def run_schedule(
    session: Session, reference: str, key: str | None = None, wait: bool = False, event: str | None = None
) -> Entry:
    """Start a schedule's run now, under its overlap rule. `wait` says that the caller will wait for it."""
    schedule = session.schedules.find(reference).usable()
    if event is None and _needs_event(schedule):
        cause = f"{quoted(schedule.name)} takes an input from its event, and a run by hand has none."
        raise BadValue(cause, f"Give one with {option_name('event')}.", option="event")
    return run_job(session, schedule, schedule.name, key, wait, **_event_facts(schedule, event))


def _needs_event(schedule: Schedule) -> bool:
    """Say whether its event goes into an input, and no due time ever runs it without one."""
    timing = schedule.timing
    only_by_events = timing.polls or (timing.listens and not timing.has_timetable)
    return only_by_events and uses_event(schedule.inputs)


def _event_facts(
    job: Job, event: str | bytes | None, details: dict[str, Any] | None = None
) -> dict[str, Any]:
    """Return what `request_run` needs for an event. A job that takes batches gets a single one as a list."""
    if isinstance(event, str):
        batched = isinstance(job, Schedule) and job.timing.batch
        if unfit := why_unfit(event, batched):
            raise BadValue(f"{option_name('event')}: {unfit}.", option="event")
        if batched:
            event = os.fsencode(f"{event}\n")
            details = (details or {}) | {"batch": True}
    return {"event": event, "details": details}


def rerun(
    session: Session, reference: str, wait: bool = False, failed: bool = False, key: str | None = None
) -> Entry:
    """Start a run's schedule, or else its own job, again with the same due time, event and inputs.

    With `failed`, a workflow keeps the steps that succeeded.
    """
    old = look_up(session, reference)
    if old.is_poll or (old.trigger in EVENTS and old.event is None):
        raise Refused(f"Run {old.id} has no event to run for: it is only the record of a look.")
    event: str | bytes | None = old.event
    if (old.event or "").endswith(f"/{old.id}/{EVENT_FILE}"):
        event = entries.event_file(session.db, old.id)
        if event is None:
            raise NotFound(f"The event of run {old.id} has been pruned with its output.")
    ran = _job_that_ran(session, old)
    item = session.schedules.items.get(old.schedule_id or "")
    job = item.usable() if item else ran
    if job and key and key.isprintable() and (earlier := entries.keyed(session.db, key, job)):
        return earlier
    if failed:
        from ys.app.runs.resume import check_resumable

        check_resumable(session, old, ran, job)
    if job is None:
        raise NotFound(f"What run {old.id} ran is no longer known, and it has no schedule.")
    inputs = ran.inputs if ran and ran.subject and ran.subject == job.subject else None
    details: dict[str, Any] = {"rerun_of": old.id}
    if "batch" in old.details:
        details["batch"] = True
    if failed:
        details["resumed"] = True
    return run_job(
        session,
        job,
        old.name,
        key,
        wait=wait,
        memo=Memo(inputs=inputs, resume=old.id if failed else None),
        due_at=old.due_at or int(old.created_at),
        **_event_facts(job, event, details),
    )


def _job_that_ran(session: Session, entry: Entry) -> Job | None:
    facts, _ = journal.read(f"{session.home.runs}/{entry.id}") or ({}, False)
    item = queue.get(session.db, entry.details.get("item", ""))
    stored = facts.get("job") or entry.memo.job or (item and item.job)
    return from_stored(Job, stored) if stored else None


def check_key(key: str | None) -> None:
    """Refuse a key that cannot be stored."""
    if key is not None and (not key or len(key) > 1000 or printable(key) != key):
        cause = f"{option_name('key')} must be one line of text, of 1 to 1,000 characters."
        raise BadValue(cause, option="key")


@retried
def run_job(
    session: Session,
    /,
    job: Job,
    name: str,
    key: str | None = None,
    wait: bool = False,
    memo: Memo = NO_MEMO,
    **facts: Any,
) -> Entry:
    """Start a run by hand, with or without a daemon. A `key` that was used before gives the earlier run.

    `facts` go to `request_run`.
    """
    check_key(key)
    is_shared = isinstance(job, Schedule) and job.on  # then a daemon claims it, here or elsewhere
    session.connect_for(shared=is_shared)
    alone = not (is_shared or running_daemon(session.home))
    if alone and not (key and entries.keyed(session.db, key, job)):
        _require_conditions(session, job, name)
    with session.writing() as ctx:
        if isinstance(job, Schedule):  # as it is now, inside the transaction
            item = ctx.schedules.find(job.id if job.id in ctx.schedules.items else name)
            job, name = item.usable(), item.name
            require_scope(ctx, item, "run")
            sync_state(ctx, item)
        if earlier := key and entries.keyed(ctx.db, key, job):
            return earlier
        replaced = _apply_overlap_rule(ctx, job, alone)
        serial = isinstance(job, Schedule) and job.if_running != "allow"
        memo = memo._replace(awaited_by=os.environ.get("YS_RUN_ID") if wait else None)
        entry = request_run(ctx, job, name, Trigger.MANUAL, key=key, serial=serial, memo=memo, **facts)
        if wait and not replaced:
            refuse_deadlock(ctx.db, ctx.config, entry)
        if alone and not replaced:
            claim_alone(ctx, entry)
    if alone and replaced:
        _claim_after(session, entry, replaced)
    if isinstance(job, Schedule) and is_shared and (waits := absence(session.reading(), job)):
        session.warn(f"The run {waits}.")
    return entry


def _apply_overlap_rule(ctx: Context, job: Job, alone: bool) -> list[Entry]:
    """Apply the overlap rule to a run by hand: refuse it, or return the runs that are cancelled for it."""
    schedule_id = job.id if isinstance(job, Schedule) else None
    running = entries.with_status(ctx.db, Status.RUNNING) if alone else []
    reconcile(ctx, running or entries.open_entries(ctx.db, schedule_id, job.work))
    stored = entries.open_entries(ctx.db, schedule_id, job.work)
    open_entries = [each for each in stored if not each.device or current(ctx.home, each).is_open]
    if not open_entries:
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
    if ctx.is_shared(entry.schedule_id):
        return
    claim_admitted(ctx, cleared=[entry.id], only=entry.id)
    stored = entries.get(ctx.db, entry.id)
    if stored and stored.status == Status.QUEUED:
        ahead = entries.open_entries(ctx.db, entry.schedule_id)
        why = stored.reason or f"waits behind run {ahead[0].id}"
        raise Refused(f"{quoted(entry.name)} cannot start now: it {why}.", _NEEDS_DAEMON)


@retried
def cancel_run(session: Session, reference: str, abandon: bool = False) -> Entry:
    """Cancel a run, and return it once it has ended. With `abandon`, do not wait for another device."""
    found = look_up(session, reference)
    run_id, is_shared = found.id, shared.holds(session.db, found.schedule_id)
    if is_shared and found.status == Status.RUNNING and not found.memo.remote:  # it needs no link
        stop(session.home, found)
        return follow(session, run_id)
    session.connect_for(shared=is_shared)
    with session.writing() as ctx:
        reconcile(ctx, [entries.find(ctx.db, run_id)])
        entry = entries.find(ctx.db, run_id)
        if not entry.is_open:
            raise Refused(f"Run {entry.id} is already over: {entry.status}.")
        cancel(ctx, entry, ReasonCode.CANCELLED, "cancelled by the user")
        if abandon and entry.status == Status.RUNNING and entry.memo.remote:
            from ys.fleet.rules import abandon_run

            abandon_run(ctx, entries.find(ctx.db, run_id))
    if entry.reason_code == ReasonCode.UNREACHABLE and not abandon:
        fix = f"To free its schedule now: ys run cancel {run_id} --abandon"
        raise Refused(f"Run {run_id} is stopped when its device is back: {entry.reason}.", fix)
    return follow(session, entry.id)


def _require_conditions(session: Session, job: Job, name: str) -> None:
    if job.wait_for:
        from ys.daemon.conditions import first_unmet

        if unmet := first_unmet(job, session.config, {"YS_SCHEDULE": name}):
            raise Refused(f"The run would have to wait for {unmet}.", _NEEDS_DAEMON)


def _claim_after(session: Session, entry: Entry, replaced: Sequence[Entry]) -> None:
    """With no daemon, wait for the replaced runs to end, and then start the entry or else skip it."""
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
