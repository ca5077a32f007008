"""What needs attention, each with the command that mends it."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ys import __version__
from ys.app.channels import last_failure
from ys.app.schedules.views import View
from ys.app.status.timeline import Row
from ys.core.durations import compact
from ys.core.entry import Entry
from ys.core.health import LONG_DELAY, long_run
from ys.engine.alerts import command
from ys.engine.context import Context
from ys.store import approvals, entries, proposals, queue
from ys.store.daemon_lock import DaemonInfo
from ys.workspace.environment import full_path

_RESTART = ("ys daemon stop", "ys daemon start")


class Concern(NamedTuple):
    kind: str
    """`daemon`, `file`, `schedule`, `run`, `proposal` or `channel`."""
    subject: str
    problem: str
    fix: tuple[str, ...]
    """Commands, to be run in this order."""


def of_daemon(
    ctx: Context,
    daemon: DaemonInfo | None,
    answers: bool | None,
    rows: Sequence[Row],
    open_entries: Sequence[Entry],
) -> Iterator[Concern]:
    if daemon is None:
        held = any(entry.status != "running" and not entry.awaits_approval for entry in open_entries)
        if held or any(map(_will_fire, rows)) or queue.earliest(ctx.db) is not None:
            yield Concern("daemon", "daemon", "none is running, so nothing fires", ("ys daemon start",))
    elif answers is False:
        yield Concern("daemon", "daemon", f"it does not answer; its log is {ctx.home.log}", _RESTART)
    elif daemon.version not in (None, __version__):
        yield Concern("daemon", "daemon", f"it is ys {daemon.version}, and this is {__version__}", _RESTART)


def _will_fire(row: Row) -> bool:
    cursor = row.view.cursor
    at_start = cursor and cursor.timing.on_start and row.view.enabled and row.view.state.word != "expired"
    return bool(row.next_at or at_start)


def of_files(ctx: Context, broken_config: str | None, damaged: bool) -> Iterator[Concern]:
    home = ctx.home
    if ctx.schedules.broken:
        fix = "ys doctor --restore" if ctx.schedules.content else _edit(home.schedules)
        yield Concern("file", home.schedules.name, ctx.schedules.broken.rpartition(" Mend it")[0], (fix,))
    if broken_config:
        yield Concern("file", home.settings.name, broken_config, (_edit(home.settings),))
    if damaged:
        problem = f"{home.database} is damaged, so no history is shown. A starting daemon sets it aside."
        yield Concern("file", home.database.name, problem, _RESTART)


def _edit(path: Path) -> str:
    return f"{os.environ.get('VISUAL') or os.environ.get('EDITOR') or 'vi'} {shlex.quote(str(path))}"


def of_schedules(ctx: Context, rows: Sequence[Row]) -> Iterator[Concern]:
    archived = approvals.archived(ctx.db)
    for view in (row.view for row in rows if row.view.state.attention):
        workspace = view.item.schedule and view.item.schedule.workspace
        fix: tuple[str, ...] = (_mend(ctx, view),)
        if view.state.word == "refused" and workspace and full_path(workspace) in archived:
            fix = (f"ys workspace restore {shlex.quote(workspace)}", *fix)
        if view.state.word == "off" and view.cursor and not view.cursor.halted:  # paused, and silent too long
            fix = (*fix, command("run --wait", view.item.name))
        problem = view.state.reason or view.state.word
        if fix[0].startswith("ys run cancel"):  # it may only be slow
            problem += f". If run {fix[0].split()[-1]} hangs, end it"
        yield Concern("schedule", view.item.name, problem, fix)


def _mend(ctx: Context, view: View) -> str:
    name, word = view.item.name, view.state.word
    if view.item.schedule is None:
        return _edit(ctx.home.schedules)
    if word == "needs-approval":
        return f"ys approve {'-- ' if name.startswith('-') else ''}{shlex.quote(name)}"
    if word == "no-workspace":
        return command("edit --workspace local", name)
    if word == "blocked" and not (view.cursor and view.cursor.blocked):  # by a pin, which no resume mends
        return "ys workflow add FILE"
    if word in ("off", "blocked") or not view.cursor:
        return command("resume", name)
    if word == "running":
        open_entries = entries.open_entries(ctx.db, view.item.id)
        if run := long_run(open_entries, view.recent):
            return f"ys run cancel {run.id}"
        return _make_way(view.state.reason) or f"ys run show {open_entries[0].id}"
    return command("run --wait", name)  # a run that gets going ends a refusal, and a success ends a silence


def _make_way(reason: str | None) -> str | None:
    """The command that ends the first of the runs that a held one is said to be behind."""
    ahead = re.search(r"behind .*?\brun ([0-9a-f]{12})\b", reason or "")
    return f"ys run cancel {ahead[1]}" if ahead else None


def of_runs(ctx: Context, open_entries: Sequence[Entry]) -> Iterator[Concern]:
    """Those that no schedule's state speaks for."""
    for entry in open_entries:
        if entry.schedule_id in ctx.schedules.items:
            continue
        if entry.awaits_approval:
            yield Concern(
                "run", entry.name, entry.reason or "it waits for approval", (f"ys approve {entry.id}",)
            )
        elif entry.status == "queued" and (held := ctx.now - entry.created_at) >= LONG_DELAY:
            problem = f"run {entry.id} has been held for {compact(held, 2)}: it {entry.reason or 'waits'}"
            yield Concern("run", entry.name, problem, (_make_way(entry.reason) or f"ys run show {entry.id}",))


def of_proposals(ctx: Context) -> Iterator[Concern]:
    for each in proposals.pending(ctx.db):
        problem = f"an agent proposes to {each.action} this schedule"
        yield Concern("proposal", each.name, problem, (f"ys approve {each.id}",))


def of_channels(ctx: Context) -> Iterator[Concern]:
    """The built-in desktop is left out: a server has none, and nothing is wrong with that."""
    for name in ctx.config.channels:
        if last := last_failure(ctx.db, name):
            problem = f"messages cannot be delivered: {last.error}"
            yield Concern("channel", name, problem, (f"ys notify test {shlex.quote(name)}",))
