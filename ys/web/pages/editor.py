"""The form for a new or an existing schedule: checking it as it is typed, reviewing it, and saving it."""

import shlex
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Response

from ys.client import Client, Preview, Saved
from ys.errors import BadValue, Error
from ys.options import ALSO_WHEN, OPTIONS, WHEN, as_flags
from ys.web import fields
from ys.web.caller import NO_FOLDER, Caller, Editor, Reader
from ys.web.fields import Field, Values
from ys.web.render import Form, done, fragment, page, recent, url
from ys.web.replies import error_json
from ys.web.revisions import as_seen, seen_in, seen_of

router = APIRouter()
_TIMING = {key for key, option in OPTIONS.items() if option.group in (WHEN, ALSO_WHEN)}
_SUGGESTED = 200


@router.get("/new")
def new(caller: Reader, example: str | None = None) -> Response:
    """Show an empty form, an example, or the fields that the address fills in."""
    options: dict[str, Any] = {"daily": "09:00"}
    if example:
        (found,) = caller.client.examples(example)
        options = {"name": found.name, "prompt": found.prompt, "allow_tool": found.allow_tool, **found.timing}
        with suppress(Error):  # with no agent installed, the form's check says so
            options = caller.client.add(example=example, cwd=None, dry_run=True).options()
    values = fields.values_of(options) | dict(caller.request.query_params)
    return page(caller, "editor.html", schedule=None, **form_values(caller, values))


@router.get("/schedules/{id}/edit")
def edit(caller: Reader, id: str) -> Response:
    """Show a schedule's form."""
    schedule = caller.client.schedule(id, count=1)
    values = fields.values_of(schedule.options()) | {"id": schedule.id}
    return page(
        caller, "editor.html", schedule=schedule, seen=seen_of(schedule), **form_values(caller, values)
    )


def form_values(caller: Caller, values: Values) -> dict[str, Any]:
    """Return what the template of a job's form needs."""
    client = caller.client
    suggestions = {
        "workflow": [each.id for each in recent(caller, client.workflows.list)],
        "agent": ("claude", "codex", "gemini", "opencode"),
        "workspace": recent(caller, client.tests.workspaces)[:_SUGGESTED],
        "on": _device_choices(client)[:_SUGGESTED] if client.fleet.is_member() else (),
    }
    return {
        "values": values,
        "suggestions": suggestions,
        "channels": client.channels.names(),
        **inputs_values(client, values),
    }


def _device_choices(client: Client) -> list[str]:
    """List the values that `on` can have in this fleet."""
    devices = [device for device in client.fleet.devices() if "run" in device.scopes]
    tags = sorted({f"tag:{tag}" for device in devices for tag in device.tags})
    return ["any", *(device.name for device in devices), *tags]


def inputs_values(client: Client, values: Values) -> dict[str, Any]:
    """Return the fields for the inputs of the chosen workflow or test, and the tests to choose from."""
    workspace = values.get("workspace") or values.get("cwd") or None
    tests = []
    if values.get("kind") == "test":
        with suppress(Error):
            tests = [test.id for test in client.tests.list(workspace)]
    return {"inputs": _input_fields(client, values, workspace), "tests": tests}


def _input_fields(client: Client, values: Values, workspace: str | None) -> list[Field]:
    try:
        if values.get("kind") == "workflow":
            workflow = values.get("workflow", "").strip()
            schedule = client.schedule(values["id"], count=1) if "id" in values else None
            keeps_it = schedule and schedule.options().get("workflow") == workflow
            pinned = schedule.pinned_sha256 if schedule and keeps_it else None
            declared = client.workflows.get(workflow, sha256=pinned).inputs
        elif values.get("kind") == "test":
            declared = client.tests.get(values.get("test", "").strip(), workspace).inputs
        else:
            return []
    except Error:  # while it cannot be read, what was typed is kept
        return [Field(f"input.{id}", id, control="lines") for id in fields.inputs_of(values)]
    return list(map(fields.input_field, declared))


def _changes(form: Values) -> dict[str, Any]:
    """Return the keywords of `Client.add`, or for a form with an `id` those of `Client.edit`."""
    options = fields.options_of(form)
    fields.require_target(form, options)
    if (when := form.get("when")) != "trigger" and when not in options:
        raise BadValue("Fill this in.", option=when)
    if when == "trigger" and not options.keys() & {"after", "watch", "on_start"}:
        raise BadValue(
            "Choose what starts it: another schedule, a file or the daemon's start.", option="after"
        )
    if "id" not in form:
        return options
    return fields.changes_between(fields.options_of(seen_in(form)), options)


def _save(client: Client, form: Values, changes: dict[str, Any], **more: Any) -> Saved:
    if "id" in form:
        changes = changes or {"name": client.schedule(form["id"]).name}  # an edit must give some setting
        return client.edit(form["id"], **changes, **more)
    return client.add(**NO_FOLDER | changes, **more)


@router.post("/editor/check")
def check(caller: Editor, form: Form) -> Response:
    """Show the next times, or what is wrong, for a form that may be half filled in."""
    client, errors = caller.client, []
    times: Saved | Preview | None = None
    try:
        times = _save(client, form, _changes(form), dry_run=True)
    except Error as error:
        errors.append(error)
        try:  # the timing may be good all the same
            timing = fields.options_of({**form, "kind": "", "env": "", "retry_on": "", "ok_exit": ""})
            if form.get("when") in timing:
                times = client.preview(count=3, **{key: timing[key] for key in timing.keys() & _TIMING})
        except Error as of_timing:
            errors.append(of_timing)
    # Until the review, a field that is still empty is no fault.
    shown = {error.option: error for error in errors if not _is_untouched(form, error)}
    html = fragment("parts/preview.html", times=times, errors=shown.values(), warnings=caller.warnings)
    html += fragment("parts/inputs.html", values=form, **inputs_values(client, form))
    return done(caller, html=html, errors=list(map(error_json, shown.values())))


def _is_untouched(form: Values, error: Error) -> bool:
    if error.option == "inputs":
        return not fields.inputs_of(form)
    is_required = error.option in (form.get("kind"), form.get("when"), "after")
    return is_required and not form.get(error.option or "", "").strip()


@router.post("/editor/review")
def review(caller: Editor, form: Form) -> Response:
    """Show what would be saved, and the command that would do the same."""
    changes = _changes(form)
    if "id" in form:
        with as_seen(caller, form["id"], form):
            saved = _save(caller.client, form, changes, dry_run=True)
        words = ["edit", form["id"], *as_flags(changes)] if changes else []
    else:
        saved = _save(caller.client, form, changes, dry_run=True)
        place = {} if form.get("kind") == "message" or "repo" in changes else {"cwd": saved.folder}
        words = ["add", *as_flags({"name": saved.name} | place | saved.options())]
    command = shlex.join(["ys", "schedule", *words]) if words else None
    html = fragment("parts/review.html", saved=saved, command=command, warnings=caller.warnings)
    return done(caller, html=html, open="review", warnings=[])


@router.post("/editor/save")
def save(caller: Editor, form: Form) -> Response:
    """Save the schedule, and open it."""
    changes = _changes(form)
    if "id" in form:
        with as_seen(caller, form["id"], form) as revision:
            saved = _save(caller.client, form, changes, if_revision=revision)
    else:  # under the name that was reviewed, so that a repeat adds no second one
        saved = _save(caller.client, form, {"name": form.get("reviewed_name")} | changes)
    return done(caller, f"Saved {saved.name}.", url("schedules", saved.id), warnings=[])
