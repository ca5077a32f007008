"""How a claimed run stands in reality, which the database may not know yet."""

import json
import os
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from ys.core.entry import Entry
from ys.keeper import journal
from ys.keeper.journal import owner
from ys.store.home import Home
from ys.system import processes
from ys.system.boot import boot_id
from ys.text import printable

TAKE_LIMIT = 5.0
"""The seconds that a runner has to take a claimed run."""
NOT_TAKEN = "ys could not start a runner for it; see daemon.log"


class RunInspection(NamedTuple):
    entry: Entry
    facts: dict[str, Any]
    """The runner's journal. Empty while no runner has taken the run."""
    runner: str | None = None
    """The identity of its runner, while that lives."""
    orphaned: bool = False
    """Whether the job's processes live on without their runner."""
    stalled: bool = False
    """Whether it is known not to have started, though it should have by now."""


def current(home: Home, entry: Entry) -> Entry:
    """Return the entry as it really stands."""
    if entry.status != "running":
        return entry
    seen = inspect_run(home, entry)
    return replace(entry, status="queued", reason=NOT_TAKEN, started_at=None) if seen.stalled else seen.entry


def inspect_run(home: Home, entry: Entry) -> RunInspection:
    """Look at a claimed run's folder, runner and processes."""
    folder = f"{home.runs}/{entry.id}"
    # In the order in which a run passes them, so that one that moves on meanwhile is still found.
    prepared, pid = journal.is_prepared(folder), owner(owners_file(home), entry.id)
    facts, locked = journal.read(folder) or ({}, False)
    entry = replace(
        entry,
        started_at=facts.get("started_at", entry.started_at),
        attempts=facts.get("attempts", entry.attempts),
    )
    if "end" in facts:
        return RunInspection(_ended(home, entry, facts), facts)
    entry = replace(entry, details=entry.details | _progress(home, entry))
    if original := _copied_from(home, entry):
        return RunInspection(_unseen(entry, f"it belongs to {original}, of which this home is a copy"), facts)
    if locked or (pid and not prepared):
        runner = facts.get("runner") or (processes.identity(pid) if pid else None)
        return RunInspection(replace(entry, reason=facts.get("note")), facts, runner)
    if entry.memo.get("boot") != boot_id():
        # Even a run that is still prepared may have started: the take is not flushed to disk.
        return RunInspection(_unseen(entry, "the computer restarted before its end was recorded"), facts)
    if prepared and not facts:
        return RunInspection(
            entry, facts, stalled=time.monotonic() - entry.memo.get("claimed_at", 0) > TAKE_LIMIT
        )
    if "home" not in entry.memo:  # claimed by ys 0.1, which neither prepares a run nor names its home
        if not facts and abs(time.time() - (entry.started_at or 0)) <= TAKE_LIMIT:
            return RunInspection(entry, facts)
        if "runner" in facts and processes.send(facts["runner"], 0):
            return RunInspection(_unseen(entry, "it belongs to the home of which this one is a copy"), facts)
    cause = "its runner was killed" if facts else "its folder was deleted"
    if processes.family([facts.get("process")], f"YS_RUN_ID={entry.id}"):
        return RunInspection(replace(entry, reason=f"{cause}, and its processes go on"), facts, orphaned=True)
    return RunInspection(_unseen(entry, f"{cause}, so its end was not seen"), facts)


def owners_file(home: Home) -> str:
    return f"{home.state}/runs.lock"


def _copied_from(home: Home, entry: Entry) -> str | None:
    """The folder of the home that claimed the run, if that is another one that is still there."""
    claimed_in: str | None = entry.memo.get("home")
    if claimed_in and os.path.exists(claimed_in) and not os.path.samefile(claimed_in, home.state):
        return claimed_in
    return None


def _unseen(entry: Entry, reason: str) -> Entry:
    status, reason = entry.memo.get("stop") or ("interrupted", reason)
    return replace(entry, status=status, reason=reason)


def _ended(home: Home, entry: Entry, facts: dict[str, Any]) -> Entry:
    end = facts["end"]
    status, reason = end["status"], end["reason"] and printable(end["reason"])
    if status in ("cancelled", "waiting", "queued") and "stop" in entry.memo:
        status, reason = entry.memo["stop"]
    ran = "attempts" in facts and status not in ("refused", "waiting")
    outcome = {name: end.get(name) for name in ("retry", "retry_after", "last_lines")}
    return replace(
        entry,
        status=status,
        reason=reason,
        exit_code=end.get("exit_code"),
        started_at=entry.started_at if ran else None,
        ended_at=facts["ended_at"] if ran else None,
        attempts=entry.attempts if ran else 0,
        details=entry.details | _progress(home, entry) | end.get("details", {}),
        memo=entry.memo | outcome,
    )


def _progress(home: Home, entry: Entry) -> dict[str, Any]:
    """The details that the worker has written so far."""
    with suppress(OSError, ValueError), open(f"{home.runs}/{entry.id}/progress.json", "rb") as file:
        return dict(json.load(file))
    return {}


def withdraw(home: Home, entry: Entry, status: str, reason: str) -> bool:
    """Take a prepared run so that no runner can, and end it as given. False if a runner came first."""
    taken = journal.take(f"{home.runs}/{entry.id}", {})
    if taken is None:
        return False
    taken.note({"end": {"status": status, "reason": reason}, "ended_at": time.time()})
    taken.close()
    return True
