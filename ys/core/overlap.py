"""What happens to a time that comes while a run is going."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ys.core.entry import Entry
from ys.core.schedule import Schedule

QUEUE_LIMIT = 100


class Verdict(NamedTuple):
    action: Literal["run", "skip", "hold"]
    reason: str | None = None
    behind: Entry | None = None
    cancel: tuple[str, ...] = ()


def overlap(schedule: Schedule, going: Sequence[Entry]) -> Verdict:
    """`going` holds the schedule's open entries, and others of its test or workflow, oldest first."""
    own = [entry for entry in going if entry.schedule_id == schedule.id]
    if not own:  # one time waits its turn behind the runs of others, which admission sees to
        return Verdict("run")
    if unread := next((entry for entry in own if entry.awaits_approval), None):
        return Verdict("skip", f"run {unread.id} is waiting for approval", unread)
    match schedule.if_running:
        case "skip":
            return Verdict("skip", in_the_way(own[0], schedule), own[0])
        case "defer":
            return Verdict("hold", in_the_way(own[0], schedule), own[0])
        case "replace":
            return Verdict("run", cancel=tuple(entry.id for entry in own))
    if sum(entry.status != "running" for entry in own) >= QUEUE_LIMIT:
        return Verdict("skip", f"{QUEUE_LIMIT} runs are already waiting", going[0])
    return Verdict("run")


def in_the_way(entry: Entry, schedule: Schedule) -> str:
    """Word why an open entry keeps a run of the schedule from starting."""
    whose = "" if entry.schedule_id == schedule.id else f" of {entry.name}"
    return f"run {entry.id}{whose} is still {entry.status}"
