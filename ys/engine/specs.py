"""Turning a claimed entry into the RunSpec that its keeper gets."""

import os
import sys
from collections.abc import Mapping
from typing import Any

from ys.core.entry import Entry
from ys.core.enums import REQUESTED
from ys.core.job import CommandTarget, Job
from ys.core.times.parse import instant, rfc3339
from ys.engine.context import Context
from ys.engine.inspection import mark_of, owners_file
from ys.keeper.spec import RunSpec
from ys.service.sd_notify import SERVICE_VARIABLES
from ys.store import schedule_state
from ys.workspace.environment import environment, folder_of, full_path

_OF_ONE_RUN = (
    "YS_RUN_",
    "YS_SCHEDULE",
    "YS_DUE_",
    "YS_EVENT",
    "YS_LAST_SUCCESS_AT",
    "YS_ATTEMPT",
    "YS_AGENT",
    "YS_INPUT_",
    "YS_ENV_",
    "YS_ITEM",
)
_KEPT = (
    *("schedule_id", "name", "trigger", "created_at", "due_at", "key", "count"),
    *("kind", "subject", "serial", "lock", "work", "details"),
)


def base_environment() -> dict[str, str]:
    """Return this process's variables, less the service manager's and those of a run that started it."""
    return {
        name: value
        for name, value in os.environ.items()
        if name not in SERVICE_VARIABLES and not name.startswith(_OF_ONE_RUN)
    }


def _as_utf8(text: str) -> str:
    """Respell a path or variable for a keeper, which takes all text as UTF-8 whatever the locale."""
    return os.fsencode(text).decode(errors="surrogateescape")


def journal_head(entry: Entry) -> dict[str, Any]:
    """Return what it takes to rerun a claimed run, or to record it again should state.db be lost."""
    return {
        "entry": {name: getattr(entry, name) for name in _KEPT},
        "claim": {"boot": entry.memo.boot, "home": entry.memo.home},
        "job": entry.memo.job,
    } | ({"masks_output": True} if entry.device else {})


def run_variables(ctx: Context, entry: Entry) -> dict[str, str]:
    """Return the variables in which ys describes a run to its job."""
    schedule = ctx.schedule_of(entry)
    zone = schedule.zone(ctx.zone) if schedule else ctx.zone
    due = rfc3339(entry.due_at or entry.created_at, zone)
    succeeded_at = schedule_state.last_success(ctx.db, entry.schedule_id) if entry.schedule_id else None
    return {
        "YS_RUN_ID": entry.id,
        "YS_SCHEDULE": entry.name if entry.schedule_id else "",
        "YS_DUE_AT": due,
        "YS_DUE_DATE": due[:10],
        "YS_LAST_SUCCESS_AT": rfc3339(succeeded_at, zone) if succeeded_at else "",
        "YS_EVENT": entry.event or "",
    }


def spec_for(ctx: Context, entry: Entry, job: Job, base: Mapping[str, str]) -> RunSpec:
    """Build all that a keeper needs to run a claimed entry."""
    schedule = ctx.schedule_of(entry)
    zone = schedule.zone(ctx.zone) if schedule else ctx.zone
    until = schedule.timing.until if schedule and entry.trigger not in REQUESTED else None
    cwd = folder_of(job, ctx.config)
    argv = job.target.words() if isinstance(job.target, CommandTarget) else []
    worker = {
        "id": entry.id,
        "name": entry.name,
        "home": ctx.home.folder and _as_utf8(ctx.home.folder),
        "job": entry.memo.job,
        "cwd": cwd,
        "person": entry.memo.person,
        "approved": entry.memo.approved,
        "resume": entry.memo.resume,
    }
    if sys.getfilesystemencoding() != "utf-8":
        base = {_as_utf8(name): _as_utf8(value) for name, value in base.items()}
    return {
        "id": entry.id,
        "name": entry.name,
        "folder": _as_utf8(f"{ctx.home.runs}/{entry.id}"),
        "wake": _as_utf8(f"{ctx.home.wake}/{entry.id}"),
        "owners": _as_utf8(owners_file(ctx.home)),
        "mark": mark_of(entry),
        "entry": journal_head(entry)["entry"],
        "argv": argv,
        "stdin": job.stdin,
        "worker": worker if not argv or job.env_file or job.worktree else None,
        "cwd": cwd,
        "workspace": full_path(job.workspace) if job.workspace else None,
        "env": environment(job, base, cwd) | run_variables(ctx, entry),
        "timeout": job.time_limit,
        # The queue makes each attempt a run of its own.
        "attempts": [entry.memo.attempt] if entry.memo.attempt else list(range(1, job.attempts + 1)),
        "retry_delay": job.retry_delay,
        "retry_on": list(job.retry_on),
        "ok_exit": list(job.ok_exit),
        "masks_output": bool(entry.device),
        "keep_awake": job.keep_awake,
        "ping": job.ping,
        "ping_ok": job.ping_ok,
        "until": instant(until, zone) - int(ctx.skew) if until else None,
        "python": _as_utf8(sys.executable),
    }
