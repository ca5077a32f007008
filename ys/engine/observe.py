"""How a claimed run stands in reality, which the database may not know yet."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from ys.core.entry import Entry
from ys.core.text import printable
from ys.runner import journal
from ys.store.home import Home
from ys.system import processes
from ys.system.boot import boot_id


class Sighting(NamedTuple):
    entry: Entry
    facts: dict[str, Any]
    """The runner's journal. Empty while no runner has taken the run."""
    orphaned: bool = False
    """Whether the job's processes live on without their runner."""


def current(home: Home, entry: Entry) -> Entry:
    return sight(home, entry).entry if entry.status == "running" else entry


def sight(home: Home, entry: Entry) -> Sighting:
    found = journal.read(f"{home.runs}/{entry.id}")
    facts: dict[str, Any] = found[0] if found else {}
    entry = replace(
        entry,
        started_at=facts.get("started_at", entry.started_at),
        attempts=facts.get("attempts", entry.attempts),
    )
    if "end" in facts:
        return Sighting(_ended(home, entry, facts), facts)
    entry = replace(entry, details=entry.details | _progress(home, entry))
    if found and found[1]:
        return Sighting(replace(entry, reason=facts.get("note")), facts)
    if entry.memo.get("boot") != boot_id():
        # Even an untaken claim may have started: the take is not flushed to disk.
        return Sighting(_unseen(entry, "the computer restarted before its end was recorded"), facts)
    if not found:
        return Sighting(entry, facts)
    if processes.family([facts.get("process")], f"YS_RUN_ID={entry.id}"):
        return Sighting(replace(entry, reason="its runner was killed, and its processes go on"), facts, True)
    return Sighting(_unseen(entry, "its runner was killed, so its end was not seen"), facts)


def _unseen(entry: Entry, reason: str) -> Entry:
    status, reason = entry.memo.get("stop") or ("interrupted", reason)
    return replace(entry, status=status, reason=reason)


def _ended(home: Home, entry: Entry, facts: dict[str, Any]) -> Entry:
    end = facts["end"]
    status, reason = end["status"], end["reason"] and printable(end["reason"])
    if status in ("cancelled", "waiting") and "stop" in entry.memo:
        status, reason = entry.memo["stop"]
    ran = "attempts" in facts and status not in ("refused", "waiting")
    return replace(
        entry,
        status=status,
        reason=reason,
        exit_code=end.get("exit_code"),
        started_at=entry.started_at if ran else None,
        ended_at=facts["ended_at"] if ran else None,
        attempts=entry.attempts if ran else 0,
        details=entry.details | _progress(home, entry) | end.get("details", {}),
        memo=entry.memo | {"retry": end.get("retry", False), "retry_after": end.get("retry_after")},
    )


def _progress(home: Home, entry: Entry) -> dict[str, Any]:
    """The details that the worker has written so far."""
    with suppress(OSError, ValueError), open(f"{home.runs}/{entry.id}/progress.json", "rb") as file:
        return dict(json.load(file))
    return {}
