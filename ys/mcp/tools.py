"""The tools for schedules, and the table of all tools. A result is one JSON object."""

from datetime import datetime
from typing import Any, Literal

from ys.client import Client, Schedule
from ys.client.agent import AgentOutcome
from ys.errors import BadValue
from ys.mcp import run_tools
from ys.mcp.parameters import APPROVAL_NOTE, SCHEDULE, SETTINGS, TIMING, Json, Tool, clearable, text, typed
from ys.options import TARGET_KINDS
from ys.text import shorten

DEFAULT_HISTORY, LONGEST_HISTORY = 10, 50
LONGEST_ANSWER = 4000


def _create(client: Client, **options: Any) -> Json:
    return _outcome(client.for_agent.add(**options))


def _update(client: Client, schedule: str, if_revision: int | None = None, **options: Any) -> Json:
    if not options:
        raise BadValue("Say what to change: give at least one setting beside schedule.")
    targets = [name for name in TARGET_KINDS if name in options]
    if targets and all(options[name] is None for name in targets):
        cause = f"{targets[0]}: a schedule must run something."
        raise BadValue(cause, "Give another value instead of null.", option=targets[0])
    return _outcome(client.for_agent.edit(schedule, if_revision=if_revision, **options))


def _cancel(
    client: Client,
    schedule: str,
    enable: bool = False,
    permanent: bool = False,
    if_revision: int | None = None,
) -> Json:
    action: Literal["remove", "resume", "pause"] = "remove" if permanent else "resume" if enable else "pause"
    return _outcome(client.for_agent.switch(schedule, action, if_revision=if_revision))


def _amend(client: Client, proposal: str, **options: Any) -> Json:
    return _outcome(client.for_agent.amend(proposal, **options))


def _withdraw(client: Client, proposal: str) -> Json:
    return client.for_agent.withdraw(proposal).to_json()


def _outcome(outcome: AgentOutcome) -> Json:
    assert outcome.schedule
    if outcome.status == "removed":
        schedule: Json = {"id": outcome.schedule.id, "name": outcome.schedule.name}
    else:
        schedule = _schedule(outcome.schedule)
    return outcome.to_json() | {"schedule": schedule}


def _schedule(schedule: Schedule) -> Json:
    return {key: value for key, value in schedule.to_json().items() if key != "path"}


def _list(client: Client, schedule: str | None = None) -> Json:
    schedules = client.schedules() if schedule is None else [client.schedule(schedule, count=1)]
    return {
        "now": datetime.now(client.timezone()).isoformat(timespec="seconds"),
        "daemon_running": client.daemon_note() is None,
        "schedules": [_schedule(each) for each in schedules],
        "proposals": [each.to_json() for each in client.for_agent.pending()],
    }


def _history(client: Client, schedule: str, limit: int = DEFAULT_HISTORY) -> Json:
    found = client.schedule(schedule)
    entries = []
    for run in reversed(client.history(found.id, limit=min(limit, LONGEST_HISTORY))):
        answer = run.details.get("answer")
        entries.append(run.to_json() | ({"answer": shorten(answer, LONGEST_ANSWER)} if answer else {}))
    warnings = []
    if limit > LONGEST_HISTORY:
        warnings.append(f"limit is at most {LONGEST_HISTORY}, so only that many entries are given.")
    return {"id": found.id, "name": found.name, "entries": entries, "warnings": warnings}


def _preview(client: Client, **options: Any) -> Json:
    preview = client.preview(**options)
    return preview.to_json() | {"warnings": preview.notes}


_PROPOSAL = {"proposal": text("The proposal's id, as list_schedules gives it.")}
_REVISION = {"if_revision": typed("integer", "Fail unless the schedule's revision is still this one.")}

TOOLS = {
    "create_schedule": Tool(
        _create,
        "Schedule a command, agent prompt, workflow or smoke test on this computer. "
        "Give one thing to run, a timing or an event (after, watch), and cwd if it needs a folder. "
        "Write paths in full: they do not count from cwd." + APPROVAL_NOTE,
        {
            "name": text("A short, unique name. Default: made from what it runs."),
            **SETTINGS,
            "example": text(
                "Start from a ready-made agent task.", *(each.name for each in Client().examples())
            ),
            "paused": typed("boolean", "Save it switched off."),
            "replace": typed("boolean", "Replace a different schedule of the same name."),
        },
    ),
    "update_schedule": Tool(
        _update,
        "Change only the given settings of a schedule. null restores a setting's default, "
        "and a new timing replaces the old." + APPROVAL_NOTE,
        {
            **SCHEDULE,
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
        "What became of a schedule's latest due times, oldest first. get_run gives a run's output.",
        {
            **SCHEDULE,
            "limit": typed(
                "integer", f"How many: {DEFAULT_HISTORY}, and at most {LONGEST_HISTORY}.", minimum=1
            ),
        },
        ("schedule",),
        reads_only=True,
    ),
    "cancel_schedule": Tool(
        _cancel,
        "Pause a schedule, switch it on again, or delete it. A run that has started goes on." + APPROVAL_NOTE,
        {
            **SCHEDULE,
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
    "amend_proposal": Tool(
        _amend,
        "Change the settings of a proposed schedule that still waits for the user. It gets a new id.",
        {
            **_PROPOSAL,
            "name": text("A new name."),
            **{name: clearable(schema) for name, schema in SETTINGS.items()},
        },
        ("proposal",),
    ),
    "withdraw_proposal": Tool(
        _withdraw, "Take back a proposal that waits for the user.", _PROPOSAL, ("proposal",)
    ),
    **run_tools.TOOLS,
}
