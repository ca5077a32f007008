"""From a claimed entry to the order that its runner gets."""

import os
import sys
from collections.abc import Mapping

from ys.core.entry import Entry
from ys.core.job import CommandTarget, Job
from ys.core.times.typed import instant, rfc3339
from ys.engine.turn import Turn
from ys.runner.order import Order
from ys.service.sd_notify import SERVICE_VARIABLES
from ys.work.place import environment, folder_of, full_path

_OF_ONE_RUN = (
    "YS_RUN_",
    "YS_SCHEDULE",
    "YS_DUE_AT",
    "YS_ATTEMPT",
    "YS_AGENT",
    "YS_INPUT_",
    "YS_ENV_",
    "YS_ITEM",
)


def base_environment() -> dict[str, str]:
    """This process's variables, less the service manager's and those of a run that started it."""
    return {
        name: value
        for name, value in os.environ.items()
        if name not in SERVICE_VARIABLES and not name.startswith(_OF_ONE_RUN)
    }


def order_for(turn: Turn, entry: Entry, job: Job, base: Mapping[str, str]) -> Order:
    schedule = turn.schedule_of(entry)
    zone = schedule.zone(turn.zone) if schedule else turn.zone
    until = schedule.timing.until if schedule and entry.trigger != "manual" else None
    cwd = folder_of(job, turn.config)
    own = {"YS_RUN_ID": entry.id, "YS_SCHEDULE": entry.name if entry.schedule_id else ""}
    own["YS_DUE_AT"] = rfc3339(entry.due_at or entry.created_at, zone)
    argv = job.target.words() if isinstance(job.target, CommandTarget) else []
    worker = {
        "id": entry.id,
        "name": entry.name,
        "home": turn.home.folder,
        "job": entry.memo["job"],
        "cwd": cwd,
        "person": entry.memo.get("person", False),
        "approved": entry.memo.get("approved"),
    }
    kept = (
        "schedule_id",
        "name",
        "trigger",
        "created_at",
        "due_at",
        "kind",
        "subject",
        "serial",
        "lock",
        "work",
    )
    return {
        "id": entry.id,
        "name": entry.name,
        "folder": f"{turn.home.runs}/{entry.id}",
        "wake": f"{turn.home.wake}/{entry.id}",
        "entry": {name: getattr(entry, name) for name in kept},
        "argv": argv,
        "stdin": job.stdin,
        "worker": worker if not argv or job.env_file or job.worktree else None,
        "cwd": cwd,
        "workspace": full_path(job.workspace) if job.workspace else None,
        "env": environment(job, base, cwd) | own,
        "timeout": job.time_limit,
        # The queue makes each attempt a run of its own.
        "attempts": [entry.memo["attempt"]] if "attempt" in entry.memo else list(range(1, job.attempts + 1)),
        "retry_delay": job.retry_delay,
        "retry_on": list(job.retry_on),
        "keep_awake": job.keep_awake,
        "ping": job.ping,
        "until": instant(until, zone) if until else None,
        "python": sys.executable,
    }
