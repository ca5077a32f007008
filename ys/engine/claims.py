"""Claiming the queued runs that may start."""

import os
import time
from collections.abc import Collection
from dataclasses import replace

from ys.core.admission import admit
from ys.core.durations import compact
from ys.core.entry import Entry
from ys.core.job import Job
from ys.engine.context import Context
from ys.engine.settle import STALLED_RETRY, finish, stall
from ys.engine.specs import journal_head
from ys.keeper import journal
from ys.store import approvals, entries, schedule_state
from ys.store.retention import delete_output
from ys.system.boot import boot_id
from ys.text import quoted
from ys.workspace.environment import full_path

ABSENT = "waits for its schedule to be in schedules.json again"


def claim_admitted(
    ctx: Context, cleared: Collection[str] = (), only: str | None = None, refresh: bool = False
) -> None:
    """`cleared` names the entries whose conditions were just seen to hold.

    `only` leaves all other entries alone. `refresh` brings the held ones' reasons up to date.
    """
    while entries.any_queued(ctx.db) and _round(ctx, cleared, only, refresh):
        pass


def _round(ctx: Context, cleared: Collection[str], only: str | None, refresh: bool) -> bool:
    """Say whether an entry was refused, which may have made room for another."""
    open_entries, jobs = [], {}
    for entry in entries.contenders(ctx.db, limited=ctx.config.max_running > 0):
        if entry.status == "queued" and only not in (None, entry.id):
            continue
        if entry.status == "queued" and _set_aside(ctx, entry):
            continue
        if entry.status == "queued" and (job := ctx.job_of(entry)):
            jobs[entry.id] = job
            if (entry.lock, entry.work, entry.kind) != (job.lock, job.work, job.target.kind):  # edited since
                entry = replace(
                    entry, lock=job.lock, work=job.work, kind=job.target.kind, subject=job.subject
                )
        open_entries.append(entry)

    def ready(entry: Entry) -> bool:
        return entry.id in cleared or entry.id not in jobs or not jobs[entry.id].wait_for

    refused = False
    for entry, hold in admit(open_entries, ctx.config.max_running, ctx.config.max_agents, ready):
        if hold:
            if hold != entry.reason and (refresh or not entry.reason):
                entries.update(ctx.db, replace(entry, reason=hold))
        elif not ready(entry):
            _wait(ctx, entry, jobs[entry.id])
        elif refusal := _too_late(ctx, entry) or _refusal(ctx, entry, jobs.get(entry.id)):
            finish(ctx, refusal, ping=refusal.status == "refused")
            refused = True
        else:
            _claim(ctx, entry, jobs[entry.id])
    return refused


def _set_aside(ctx: Context, entry: Entry) -> bool:
    """Say whether a queued entry is left out for now, and so holds up no other."""
    if ctx.is_absent(entry):
        if entry.reason != ABSENT:
            entries.update(ctx.db, replace(entry, reason=ABSENT))
        return True
    return 0 < float(entry.memo.get("retry_at", 0)) - time.monotonic() <= STALLED_RETRY


def _too_late(ctx: Context, entry: Entry) -> Entry | None:
    """The missed rule, for a time that ys could not start when it was due."""
    schedule = ctx.schedule_of(entry)
    if not (entry.is_stalled_time and schedule and schedule.if_missed == "skip"):
        return None
    if int(ctx.now - entry.memo["stalled_at"]) <= schedule.grace:
        return None
    return replace(
        entry, status="missed", reason=f"{entry.reason}, past the grace of {compact(schedule.grace)}"
    )


def _wait(ctx: Context, entry: Entry, job: Job) -> None:
    memo = entry.memo | {"waits_since": time.monotonic(), "boot": boot_id()}
    reason = f"waits for {', '.join(job.wait_for)}"
    entries.update(ctx.db, replace(entry, status="waiting", reason=reason, memo=memo))


def _refusal(ctx: Context, entry: Entry, job: Job | None) -> Entry | None:
    """The checks that need the store. The runner makes those that need the disk, which may hang."""
    if job is None:
        what = "its job in state.db" if "job" in entry.memo else "its entry in schedules.json"
        return replace(entry, status="refused", reason=f"{what} cannot be used")
    if not job.workspace:
        return None
    saved = schedule_state.load(ctx.db, entry.schedule_id) if entry.schedule_id else None
    if saved and saved.health.problem == "no-workspace":
        return replace(entry, status="refused", reason=saved.health.reason, details={"state": "no-workspace"})
    if full_path(job.workspace) in approvals.archived(ctx.db):
        return replace(entry, status="refused", reason=f"the workspace {quoted(job.workspace)} is archived")
    return None


def _claim(ctx: Context, entry: Entry, job: Job) -> None:
    """Mark the entry as running, and prepare the folder without which no runner starts it."""
    memo = {name: value for name, value in entry.memo.items() if name != "waits_since"}
    memo |= {"job": job.snapshot(), "boot": boot_id(), "claimed_at": time.monotonic()}
    memo["home"] = os.path.realpath(ctx.home.state)
    claimed = replace(entry, status="running", reason=None, started_at=ctx.now, memo=memo)
    folder = f"{ctx.home.runs}/{entry.id}"
    if "stalled_at" in memo:
        delete_output(ctx.home, [entry.id])
    try:
        if not os.path.exists(folder):  # else state.db has been restored, and the journal says how it went
            journal.prepare(folder, journal_head(claimed))
            ctx.starts.append((claimed, job))
    except OSError as error:
        cause = f"ys could not write in {ctx.home.runs}: {error.strerror}"
        if entry.reason != cause:
            stall(ctx, replace(entry, reason=cause), ctx.now, lasting=True)
        return
    entries.update(ctx.db, claimed)


def release(ctx: Context, entry: Entry, approved: str | None = None) -> None:
    """Put a waiting entry back in the queue: its conditions hold, or its test has been approved."""
    memo = dict(entry.memo)
    if entry.awaits_approval:
        delete_output(ctx.home, [entry.id])  # its runner got no further than the checks
        memo["approved"] = approved
        if entry.schedule_id:
            memo.pop("job", None)
    details = {name: value for name, value in entry.details.items() if name != "approval"}
    entries.update(ctx.db, replace(entry, status="queued", reason=None, memo=memo, details=details))
