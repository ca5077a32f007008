"""Starting a run now, and cancelling one."""

import os
from collections.abc import Sequence
from typing import Any

from ys.app.runs.follow import follow, refuse_deadlock
from ys.app.schedules.save import sync_state
from ys.app.session import Session
from ys.core.entry import Entry
from ys.core.job import Job
from ys.core.plan import Verdict, in_the_way, overlap
from ys.core.schedule import Schedule
from ys.engine.alerts import REPLACED
from ys.engine.claims import claim_admitted
from ys.engine.context import Context
from ys.engine.requests import create_entry
from ys.engine.settle import cancel, reconcile
from ys.errors import BadValue, Refused
from ys.store import entries
from ys.store.daemon_lock import running_daemon
from ys.text import printable, quoted

_NEEDS_DAEMON = "Only the daemon can keep a run waiting. Start it: ys daemon start"


def run_schedule(session: Session, reference: str, key: str | None = None, wait: bool = False) -> Entry:
    """Start a schedule's run now, under its overlap rule. `wait` says that the caller will wait for it."""
    found = session.schedules.find(reference).usable()
    alone = not running_daemon(session.home)
    if alone and not _repeat(session.reading(), key, found):
        _require_conditions(session, found)
    with session.writing() as ctx:
        item = ctx.schedules.find(found.id if found.id in ctx.schedules.items else reference)
        schedule = item.usable()
        if earlier := _repeat(ctx, key, schedule):
            return earlier
        sync_state(ctx, item)
        open_entries = _still_going(ctx, item.id, schedule.work, alone)
        verdict = overlap(schedule, open_entries)
        others = [entry for entry in open_entries if entry.schedule_id != schedule.id]
        if others and schedule.if_running != "queue":  # whoever asks by hand can ask again
            verdict = Verdict("skip", in_the_way(others[0], schedule), others[0])
        if verdict.behind and verdict.action != "run":
            blocker = verdict.behind.id
            raise Refused(
                f"{quoted(item.name)} was not started: {verdict.reason}.\n"
                f"Wait for it with `ys run wait {blocker}`, or end it with `ys run cancel {blocker}`."
            )
        replaced = [entry for entry in open_entries if entry.id in verdict.cancel]
        for each in replaced:
            cancel(ctx, each, REPLACED)
        memo = {"awaited_by": caller} if wait and (caller := os.environ.get("YS_RUN_ID")) else {}
        serial = schedule.if_running != "allow"
        entry = create_entry(ctx, schedule, item.name, "manual", key=key, serial=serial, memo=memo)
        if wait and not replaced:
            refuse_deadlock(ctx.db, ctx.config, entry)
        if alone and not replaced:
            claim_alone(ctx, entry)
    if alone and replaced:
        _claim_after(session, entry, replaced)
    return entry


def run_job(session: Session, job: Job, name: str, key: str | None = None, **memo: Any) -> Entry:
    """Start a run that belongs to no schedule."""
    alone = not running_daemon(session.home)
    with session.writing() as ctx:
        if earlier := _repeat(ctx, key, job):
            return earlier
        if open_entries := _still_going(ctx, None, job.work, alone):
            raise Refused(
                f"Run {open_entries[0].id} of {job.work} is still going. Wait for it: ys run wait {open_entries[0].id}"
            )
        entry = create_entry(ctx, job, name, "manual", key=key, memo={"job": job.snapshot(), **memo})
        if alone:
            claim_alone(ctx, entry)
    return entry


def claim_alone(ctx: Context, entry: Entry) -> None:
    """With no daemon, start a queued entry at once, or refuse."""
    claim_admitted(ctx, cleared=[entry.id], only=entry.id)
    held = entries.get(ctx.db, entry.id)
    if held and held.status == "queued":
        ahead = entries.open_entries(ctx.db, entry.schedule_id)
        why = held.reason or f"waits behind run {ahead[0].id}"
        raise Refused(f"{quoted(entry.name)} cannot start now: it {why}.\n{_NEEDS_DAEMON}")


def cancel_run(session: Session, reference: str) -> Entry:
    """Return once the run has ended."""
    run_id = entries.find(session.db, reference).id
    with session.writing() as ctx:
        reconcile(ctx, [entries.find(ctx.db, run_id)])
        entry = entries.find(ctx.db, run_id)
        if not entry.is_open:
            raise Refused(f"Run {entry.id} is already over: {entry.status}.")
        cancel(ctx, entry, "cancelled by the user")
    return follow(session, entry.id)


def _repeat(ctx: Context, key: str | None, job: Job) -> Entry | None:
    if key is not None and (not key or len(key) > 1000 or printable(key) != key):
        raise BadValue("--key must be one line of text, of 1 to 1,000 characters.")
    return entries.keyed(ctx.db, key, job) if key else None


def _still_going(ctx: Context, schedule_id: str | None, work: str | None, alone: bool) -> list[Entry]:
    reconcile(
        ctx,
        entries.with_status(ctx.db, "running") if alone else entries.open_entries(ctx.db, schedule_id, work),
    )
    return entries.open_entries(ctx.db, schedule_id, work)


def _require_conditions(session: Session, job: Schedule) -> None:
    if job.wait_for:
        from ys.daemon.conditions import first_unmet

        if unmet := first_unmet(job, session.config, {"YS_SCHEDULE": job.name}):
            raise Refused(f"The run would have to wait for {unmet}.\n{_NEEDS_DAEMON}")


def _claim_after(session: Session, entry: Entry, replaced: Sequence[Entry]) -> None:
    for each in replaced:
        follow(session, each.id)
    try:
        with session.writing() as ctx:
            claim_alone(ctx, entry)
    except Refused:
        with session.writing() as ctx:
            cancel(ctx, entry, "it could not start, and no daemon was running to keep it waiting", "skipped")
        raise
