"""Removing a stored workflow that nothing is going to run."""

from collections.abc import Iterator
from typing import Any

from ys.app.runs.follow import look_up
from ys.app.session import Session, refuse_agent
from ys.core.enums import OPEN
from ys.errors import BadValue, Conflict, Refused
from ys.steps import library
from ys.store import entries, queue, workflows
from ys.store.home import Home
from ys.text import quoted

_USERS_SHOWN = 5


def remove_workflow(session: Session, id: str) -> list[int]:
    """Remove every version of a workflow, and return their numbers. Its runs stay in the history."""
    refuse_agent()
    home, name = session.home, id.partition("@")[0]
    if name != id:
        raise BadValue("A single version cannot be removed.", f"To remove them all, give {quoted(name)}.")
    if id in library.BUILT_IN:
        raise Refused(f"{quoted(id)} is a built-in workflow, which cannot be removed.")
    with workflows.locked(home):
        numbers = list(library.known_versions(home, id))
        if users := list(_users(session, id)):
            more = f" and {len(users) - _USERS_SHOWN:,} more" if len(users) > _USERS_SHOWN else ""
            raise Conflict(
                f"The workflow {quoted(id)} is in use by {', '.join(users[:_USERS_SHOWN])}{more}.",
                "Remove, change or cancel what uses it first.",
            )
        workflows.remove(home, id)
    for other in library.ids(home):
        if id in _children(home, other, None):
            session.warn(f"The workflow {quoted(other)} runs it, and is refused until it is stored again.")
    return numbers


def _users(session: Session, id: str) -> Iterator[str]:
    """Name the schedules, queue items and open runs that would run a workflow, also as a child."""
    for item in session.schedules.items.values():
        if _runs(session.home, item.raw, id):
            yield f"the schedule {quoted(item.name)}"
    for work in queue.items(session.db, "pending", "running"):
        if _runs(session.home, work.job, id):
            yield f"the queue item {work.id}"
    for status in OPEN:
        for entry in entries.with_status(session.db, status):
            if _runs(session.home, entry.memo.job, id) and look_up(session, entry.id).is_open:
                yield f"run {entry.id}"


def _runs(home: Home, job: Any, id: str) -> bool:
    """Say whether a job as it is written, valid or not, runs a workflow."""
    target = job.get("target") if isinstance(job, dict) else None
    if not isinstance(target, dict) or not isinstance(top := target.get("workflow"), str):
        return False
    if isinstance(pins := target.get("pins"), dict) and top in pins:
        own = library.versions(home, id).values()  # a shared schedule may bring another of the same id
        return isinstance(pins.get(id), dict) and pins[id].get("sha256") in own
    version = target.get("version")
    pending, seen = _children(home, top, version if isinstance(version, int) else None), {top}
    while pending:
        if (child := pending.pop()) not in seen:
            seen.add(child)
            pending += _children(home, child, None)
    return id in seen


def _children(home: Home, id: str, version: int | None) -> list[str]:
    try:
        return library.load(home, id, version).definition.child_workflows
    except Refused:
        return []
