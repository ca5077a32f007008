"""Workflows: the list, registering one, its page with the graph, and running it."""

import json
import os
from typing import Any

from fastapi import APIRouter, Response

from ys.client.tests import Outlined
from ys.errors import BadValue, Conflict, Error, Refused
from ys.text import quoted
from ys.web import layout
from ys.web.caller import Editor, Reader
from ys.web.fields import Values, input_field, inputs_of
from ys.web.pages.runs import flattened, step_status
from ys.web.render import Form, done, fragment, page, paged, recent, url

router = APIRouter()


@router.get("/workflows")
def workflows(caller: Reader, p: int = 1) -> Response:
    """List the workflows, each with its last runs."""
    listed = paged(recent(caller, caller.client.workflows.list), p, 25)
    last = {each.id: recent(caller, caller.client.runs, workflow=each.id, limit=5) for each in listed.items}
    return page(caller, "workflows.html", workflows=listed, last=last)


@router.get("/new-workflow")
def new(caller: Reader, like: str | None = None) -> Response:
    """Show the editor: empty, with a workflow to change, or with `starter` a commented file."""
    workflows = caller.client.workflows
    content = ""
    if like == "starter":
        content = workflows.new()
    elif like:
        content = workflows.get(like).content
    return page(caller, "new_workflow.html", content=content)


@router.post("/new-workflow/check")
def check(caller: Editor, form: Form) -> Response:
    """Show a file's problems by line, or else what would be registered."""
    content, workflows = form.get("content", ""), caller.client.workflows
    validation = workflows.validate(content=content) if content.strip() else None
    workflow = workflows.add(content=content, dry_run=True) if validation and validation.valid else None
    html = fragment("parts/validation.html", validation=validation, workflow=workflow)
    return done(caller, html=html, warnings=[])


@router.post("/new-workflow")
def register(caller: Editor, form: Form) -> Response:
    """Store the workflow, if it is the one that was reviewed."""
    content, workflows = form.get("content", ""), caller.client.workflows
    if workflows.add(content=content, dry_run=True).sha256 != form.get("sha256"):
        raise Refused("The text has changed since it was checked.", "Read the review again.")
    stored = workflows.add(content=content)
    return done(caller, f"Registered {stored.id}@{stored.version}.", url("workflows", stored.id))


@router.get("/workflows/{reference}")
def workflow(
    caller: Reader, reference: str, run: str | None = None, step: str | None = None, sha256: str | None = None
) -> Response:
    """Show a workflow with its graph, a `run` laid over that, and one `step` in full."""
    client, mismatch = caller.client, None
    try:
        graph = client.workflows.graph(reference, run=run, sha256=sha256, style=None)
    except Error as error:
        graph, mismatch = client.workflows.graph(reference, sha256=sha256, style=None), error.message
    found = client.workflows.get(f"{graph.id}@{graph.version}", sha256=graph.sha256)
    report = client.get_run(graph.run) if graph.run else None
    steps: list[dict[str, Any]] = [
        each | {"status": step_status(report, each)} if report and "status" in each else each
        for each in graph.steps
    ]
    history = client.runs(workflow=graph.id, limit=15)
    chosen = next((each for each in steps if each["id"] == step), None)
    return page(
        caller,
        "workflow.html",
        workflow=found,
        reference=reference,
        graph=graph,
        picture=layout.lay_out(steps, graph.edges),
        size=(layout.WIDTH, layout.HEIGHT),
        run=report,
        mismatch=mismatch,
        step=chosen,
        below=list(flattened(report, chosen.get("steps"))) if report and chosen else [],
        statuses={each["id"]: each.get("status") for each in steps},
        history=history,
        place=next((each.workspace for each in history if each.workspace), os.path.expanduser("~")),
        **start_values(found),
        workspaces=recent(caller, client.tests.workspaces),
    )


def start_values(found: Outlined) -> dict[str, Any]:
    """Return what the form that runs a workflow or a test needs."""
    defaults = {each["id"]: each["default"] for each in found.inputs}
    return {"inputs": list(map(input_field, found.inputs)), "defaults": defaults}


def run_options(form: Values) -> dict[str, Any]:
    """Read the form that runs a workflow or a test: its inputs, as fields or as JSON, and where."""
    inputs: Any = inputs_of(form)
    if form.get("as") == "json":
        try:
            inputs = json.loads(form.get("json", "").strip() or "{}")
        except (ValueError, RecursionError) as error:
            raise BadValue(f"It is not JSON: {error}.", option="json") from None
        if not isinstance(inputs, dict):
            raise BadValue("It must be an object, with a key for each input.", option="json")
    places = {key: form[key].strip() for key in ("workspace", "worktree") if form.get(key, "").strip()}
    return {"inputs": inputs, "key": form.get("key"), **places}


@router.post("/workflows/{reference}/run")
def start(caller: Editor, reference: str, form: Form) -> Response:
    """Start a workflow, and lay the run over its graph."""
    run = caller.client.workflows.run(reference, **run_options(form))
    return done(caller, go=url("workflows", reference, run=run.id))


@router.post("/workflows/{id}/remove")
def remove(caller: Editor, id: str, form: Form) -> Response:
    """Remove every version of a workflow, unless one was added since the page showed it."""
    newest = next((each for each in caller.client.workflows.list() if each.id == id), None)
    if newest and newest.sha256 != form.get("newest"):
        raise Conflict(
            f"Version {newest.version} of {quoted(id)} was added meanwhile, so nothing was removed."
        )
    return done(caller, f"Removed {caller.client.workflows.remove(id).id}.", "/workflows")
