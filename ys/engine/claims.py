"""Claiming the queued runs that may start."""

import time
from collections.abc import Collection
from dataclasses import replace

from ys.core.admission import admit
from ys.core.entry import Entry
from ys.core.job import Job
from ys.core.text import quoted
from ys.engine.settle import finish
from ys.engine.turn import Turn
from ys.store import entries, tracks, workspaces
from ys.store.retention import delete_output
from ys.system.boot import boot_id
from ys.work.place import full_path


def claim_admitted(
    turn: Turn, cleared: Collection[str] = (), only: str | None = None, refresh: bool = False
) -> None:
    """`cleared` names the entries whose conditions were just seen to hold.

    `only` leaves all other entries alone. `refresh` brings the held ones' reasons up to date.
    """
    while entries.any_queued(turn.db) and _round(turn, cleared, only, refresh):
        pass


def _round(turn: Turn, cleared: Collection[str], only: str | None, refresh: bool) -> bool:
    """Say whether an entry was refused, which may have made room for another."""
    open_entries, jobs = [], {}
    for entry in entries.contenders(turn.db, limited=turn.config.max_running > 0):
        if entry.status == "queued" and only not in (None, entry.id):
            continue
        if entry.status == "queued" and (job := turn.job_of(entry)):
            jobs[entry.id] = job
            if (entry.lock, entry.work, entry.kind) != (job.lock, job.work, job.target.kind):  # edited since
                entry = replace(
                    entry, lock=job.lock, work=job.work, kind=job.target.kind, subject=job.subject
                )
        open_entries.append(entry)

    def ready(entry: Entry) -> bool:
        return entry.id in cleared or entry.id not in jobs or not jobs[entry.id].wait_for

    refused = False
    for entry, hold in admit(open_entries, turn.config.max_running, turn.config.max_agents, ready):
        if hold:
            if hold != entry.reason and (refresh or not entry.reason):
                entries.update(turn.db, replace(entry, reason=hold))
        elif not ready(entry):
            _wait(turn, entry, jobs[entry.id])
        elif refusal := _refusal(turn, entry, jobs.get(entry.id)):
            finish(turn, refusal)
            refused = True
        else:
            _claim(turn, entry, jobs[entry.id])
    return refused


def _wait(turn: Turn, entry: Entry, job: Job) -> None:
    memo = entry.memo | {"waits_since": time.monotonic(), "boot": boot_id()}
    reason = f"waits for {', '.join(job.wait_for)}"
    entries.update(turn.db, replace(entry, status="waiting", reason=reason, memo=memo))


def _refusal(turn: Turn, entry: Entry, job: Job | None) -> Entry | None:
    """The checks that need the store. The runner makes those that need the disk, which may hang."""
    if job is None:
        return replace(entry, status="refused", reason="its entry in schedules.json cannot be used")
    if not job.workspace:
        return None
    track = tracks.load(turn.db, entry.schedule_id) if entry.schedule_id else None
    if track and track.standing.problem == "no-workspace":
        return replace(
            entry, status="refused", reason=track.standing.reason, details={"state": "no-workspace"}
        )
    if full_path(job.workspace) in workspaces.archived(turn.db):
        return replace(entry, status="refused", reason=f"the workspace {quoted(job.workspace)} is archived")
    return None


def _claim(turn: Turn, entry: Entry, job: Job) -> None:
    memo = {name: value for name, value in entry.memo.items() if name != "waits_since"}
    memo |= {"job": job.snapshot(), "boot": boot_id()}
    entry = replace(entry, status="running", reason=None, started_at=turn.now, memo=memo)
    entries.update(turn.db, entry)
    turn.starts.append((entry, job))


def release(turn: Turn, entry: Entry, approved: str | None = None) -> None:
    """Put a waiting entry back in the queue: its conditions hold, or its test has been approved."""
    memo = dict(entry.memo)
    if entry.awaits_approval:
        delete_output(turn.home, [entry.id])  # its runner got no further than the checks
        memo["approved"] = approved
        if entry.schedule_id:
            memo.pop("job", None)
    details = {name: value for name, value in entry.details.items() if name != "approval"}
    entries.update(turn.db, replace(entry, status="queued", reason=None, memo=memo, details=details))
