"""The work queue: one item at a time, oldest first, each attempt a run of its own."""

from ys.core.durations import LONGEST_RETRY_DELAY, retry_wait
from ys.core.entry import Entry
from ys.core.fields import validated
from ys.core.job import Job
from ys.engine.enter import enter
from ys.engine.turn import Turn
from ys.store import queue


def feed(turn: Turn) -> float | None:
    """Make a run of the next item if the queue is idle. Otherwise return when one becomes eligible."""
    if queue.items(turn.db, "running"):
        return None
    item = queue.next_eligible(turn.db, turn.now, LONGEST_RETRY_DELAY)
    if item is None:
        return queue.earliest(turn.db)
    attempt = item.attempts + 1
    memo = {"job": item.job, "attempt": attempt}
    entry = enter(turn, validated(Job, item.job), item.name, "queue", memo=memo, details={"item": item.id})
    queue.update(turn.db, item._replace(state="running", attempts=attempt, entry_id=entry.id, reason=None))
    return None


def run_ended(turn: Turn, entry: Entry) -> bool:
    """Move the run's item on, and say whether it will be tried again."""
    item = next((item for item in queue.items(turn.db, "running") if item.entry_id == entry.id), None)
    if item is None or entry.is_open:
        return False
    job = validated(Job, item.job)
    again = item.attempts < job.attempts and (entry.status == "interrupted" or bool(entry.memo.get("retry")))
    if again:
        wait = retry_wait(job.retry_delay, item.attempts if item.backoff == "exponential" else 1)
        eligible_at = (entry.ended_at or turn.now) + max(wait, entry.memo.get("retry_after") or 0)
        item = item._replace(state="pending", eligible_at=eligible_at)
    else:
        item = item._replace(state="completed" if entry.status == "succeeded" else "dead")
    queue.update(turn.db, item._replace(reason=entry.reason))
    return again
