"""What each tool does. A result is one JSON object."""

import os
from collections.abc import Callable
from itertools import islice
from typing import Any, NamedTuple

from ys.agents import EXAMPLES
from ys.app.approvals import proposals
from ys.app.schedules import add_edit, pause_resume
from ys.app.schedules.add_edit import Saved, with_example
from ys.app.schedules.preview import preview_timing
from ys.app.schedules.save import check_revision
from ys.app.schedules.views import View, all_views, entry_json, view_of
from ys.app.session import Session
from ys.core.times.parse import rfc3339
from ys.engine.inspection import current
from ys.errors import BadValue
from ys.mcp.parameters import SETTINGS, TARGETS, TIMING, Schema, clearable, text, typed
from ys.store import entries
from ys.store.daemon_lock import running_daemon, wake_daemon
from ys.store.proposals import Action, Proposal
from ys.text import shorten

Json = dict[str, Any]

HISTORY, LONGEST_HISTORY, LONGEST_ANSWER = 10, 50, 4000


class Tool(NamedTuple):
    call: Callable[[Session, Json], Json]
    description: str
    parameters: dict[str, Schema]
    required: tuple[str, ...] = ()
    reads_only: bool = False


def _create(session: Session, given: Json) -> Json:
    ask = proposals.must_ask(session)
    replace, enabled = given.pop("replace", False), not given.pop("paused", False)
    if "example" in given:
        given = with_example(session, given.pop("example"), given)
    saved = add_edit.add(session, given | {"enabled": enabled}, os.getcwd(), replace, dry_run=ask)
    return _saved(session, saved, ask, named="name" in given)


def _update(session: Session, given: Json) -> Json:
    ask = proposals.must_ask(session)
    reference, revision = given.pop("schedule"), given.pop("if_revision", None)
    if not given:
        raise BadValue("Say what to change: give at least one setting beside schedule.")
    targets = [name for name in TARGETS if name in given]
    if targets and all(given[name] is None for name in targets):
        raise BadValue(f"{targets[0]}: a schedule must run something. Give another value instead of null.")
    return _saved(session, add_edit.edit(session, reference, given, os.getcwd(), revision, ask), ask)


def _saved(session: Session, saved: Saved, ask: bool, named: bool = True) -> Json:
    view = saved.view
    if not saved.changed:
        return _outcome(session, "unchanged", view)
    if not ask:
        return _outcome(session, "created" if saved.new else "updated", view)
    action: Action = "create" if saved.new else "update"
    item = session.schedules.items.get(view.item.id)
    proposal = proposals.propose(session, action, item, view.item.usable(), named)
    return _proposed(session, proposal, proposals.proposed(session, proposal) or view)


def _cancel(session: Session, given: Json) -> Json:
    ask = proposals.must_ask(session)
    item, revision = session.schedules.find(given["schedule"]), given.get("if_revision")
    action: Action = "remove" if given.get("permanent") else "resume" if given.get("enable") else "pause"
    view = view_of(ctx := session.reading(), item)
    check_revision(ctx, item, revision)
    if action != "remove":
        schedule = item.usable()
        off = not schedule.enabled and not schedule.paused_until
        if off if action == "pause" else view.enabled and view.state.word != "blocked":
            return _outcome(session, "unchanged", view)
    if ask:
        return _proposed(session, proposals.propose(session, action, item), view)
    if action == "remove":
        return _outcome(session, "removed", pause_resume.remove(session, [item.id], revision)[0])
    if action == "resume":
        return _outcome(session, "resumed", pause_resume.resume(session, [item.id], if_revision=revision)[0])
    return _outcome(session, "paused", pause_resume.pause(session, [item.id], if_revision=revision)[0])


def _outcome(session: Session, status: str, view: View) -> Json:
    if status == "unchanged":
        session.daemon_synced = wake_daemon(session.home)
    note = session.daemon_note() or "The daemon has it."
    schedule = {"id": view.item.id, "name": view.item.name} if status == "removed" else _schedule(view, 3)
    return {"status": status, "daemon_synced": session.daemon_synced, "message": note, "schedule": schedule}


def _proposed(session: Session, proposal: Proposal, view: View) -> Json:
    message = "Nothing has changed yet. Ask the user to run `ys approve` in a terminal of their own."
    if not running_daemon(session.home):
        message += " No daemon is running, so they get no notification. To start one: ys daemon start"
    return {
        "status": "proposed",
        "daemon_synced": False,
        "message": message,
        "proposal": _proposal(proposal),
        "schedule": _schedule(view, 3),
    }


def _proposal(proposal: Proposal) -> Json:
    return {"id": proposal.id, "action": proposal.action, "name": proposal.name}


def _schedule(view: View, times: int) -> Json:
    return {key: value for key, value in view.to_json(times).items() if key != "path"}


def _list(session: Session, given: Json) -> Json:
    ctx = session.reading()
    views = [view_of(ctx, ctx.schedules.find(given["schedule"]))] if "schedule" in given else all_views(ctx)
    return {
        "now": rfc3339(ctx.now, ctx.zone),
        "daemon_running": running_daemon(session.home) is not None,
        "schedules": [_schedule(view, 1) for view in views],
        "proposals": [_proposal(each) for each in proposals.pending(ctx.db)],
    }


def _history(session: Session, given: Json) -> Json:
    item, limit = session.schedules.find(given["schedule"]), given.get("limit", HISTORY)
    if limit > LONGEST_HISTORY:
        session.warn(f"limit is at most {LONGEST_HISTORY}, so only that many entries are given.")
    zone = item.schedule.zone(session.zone) if item.schedule else session.zone
    history = []
    for stored in reversed(entries.of_schedule(session.db, item.id, min(limit, LONGEST_HISTORY))):
        entry = current(session.home, stored)
        answer = entry.details.get("answer")
        history.append(
            entry_json(entry, zone) | ({"answer": shorten(answer, LONGEST_ANSWER)} if answer else {})
        )
    return {"id": item.id, "name": item.name, "entries": history}


def _preview(session: Session, given: Json) -> Json:
    count, after = given.pop("count", 5), given.pop("after", None)
    preview = preview_timing(given, after)
    for note in preview.notes:
        session.warn(note)
    return preview.to_json(list(islice(preview.times, count)))


_WHICH = {"schedule": text("The schedule's name or id.")}
_REVISION = {"if_revision": typed("integer", "Fail unless the schedule's revision is still this one.")}
_ASKS = " If the result's status is 'proposed', nothing changes until the user runs `ys approve`."

TOOLS = {
    "create_schedule": Tool(
        _create,
        "Schedule a command, agent prompt, workflow or smoke test on this computer. "
        "Give one thing to run, one timing, and cwd if it needs a folder." + _ASKS,
        {
            "name": text("A short, unique name. Default: made from what it runs."),
            **SETTINGS,
            "example": text("Start from a ready-made agent task.", *(each.name for each in EXAMPLES)),
            "paused": typed("boolean", "Save it switched off."),
            "replace": typed("boolean", "Replace a different schedule of the same name."),
        },
    ),
    "update_schedule": Tool(
        _update,
        "Change only the given settings of a schedule. null restores a setting's default, "
        "and a new timing replaces the old." + _ASKS,
        {
            **_WHICH,
            "name": text("A new name."),
            **{name: clearable(schema) for name, schema in SETTINGS.items()},
            **_REVISION,
        },
        ("schedule",),
    ),
    "list_schedules": Tool(
        _list,
        "List the schedules, soonest first, with their settings, state and last outcome, "
        "and the proposals that wait for the user.",
        {"schedule": text("Only the schedule with this name or id.")},
        reads_only=True,
    ),
    "get_schedule_history": Tool(
        _history,
        "What became of a schedule's latest due times, oldest first. `ys run logs ID` prints a run's output.",
        {
            **_WHICH,
            "limit": typed("integer", f"How many: {HISTORY}, and at most {LONGEST_HISTORY}.", minimum=1),
        },
        ("schedule",),
        reads_only=True,
    ),
    "cancel_schedule": Tool(
        _cancel,
        "Pause a schedule, switch it on again, or delete it. A run that is going goes on." + _ASKS,
        {
            **_WHICH,
            "enable": typed("boolean", "Switch it on again instead of pausing it."),
            "permanent": typed("boolean", "Delete it. This wins over enable."),
            **_REVISION,
        },
        ("schedule",),
    ),
    "preview_schedule": Tool(
        _preview,
        "A timing in words and its next times, to check it with the user. Saves nothing.",
        {
            **TIMING,
            "after": text("A time that stands for now."),
            "count": typed("integer", "How many times. Default 5.", minimum=1, maximum=10_000),
        },
        reads_only=True,
    ),
}
