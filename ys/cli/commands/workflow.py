"""`ys workflow`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import click

from ys.cli.commands.definitions import files_argument, outline, run_options, start_run, validate_files
from ys.cli.common import json_option, open_session
from ys.cli.render.output import say, show, show_json
from ys.errors import Refused
from ys.text import quoted

if TYPE_CHECKING:
    from ys.app.session import Session
    from ys.steps.library import Version

_workflow_argument = click.argument("workflow", metavar="ID[@N]")


@click.group("workflow")
def group() -> None:
    """Store, draw and run workflows.

    ID is the newest version, and ID@N is version N. For the history: ys run list --workflow ID
    """


def _load(session: Session, typed: str, otherwise: int | None = None) -> Version:
    from ys.app.schedules.changes import workflow_reference
    from ys.steps.library import load

    reference = workflow_reference(typed)
    return load(session.home, reference["workflow"], reference.get("version", otherwise))


@group.command()
@click.argument("path", metavar="FILE", type=click.Path(readable=False))
@json_option
def add(path: str, as_json: bool) -> None:
    """Validate a file and store it as its workflow's next version. Nothing runs."""
    from ys.app import workflows

    session = open_session()
    version, new = workflows.add(session, path)
    if as_json:
        show_json(workflows.summary(session, version.id, version.number) | {"new": new})
    else:
        verb = "Added" if new else "Already stored as"
        show(f"{verb} {version.id}@{version.number} (SHA-256 {version.sha256})")


@group.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the workflows, each at its newest version."""
    from ys.app.workflows import summary
    from ys.cli.render.table import Column, Part, show_table
    from ys.steps.library import ids

    session = open_session()
    found = [summary(session, id) for id in ids(session.home)]
    if as_json:
        show_json(found)
        return
    show_table(
        [Column("ID"), Column("VERSION"), Column("NAME", 10)],
        [
            [
                Part(each["id"], "bold"),
                "built in" if each["built_in"] else str(each["version"]),
                Part(each["problem"], "red") if each["problem"] else each["name"],
            ]
            for each in found
        ],
    )


@group.command("show")
@_workflow_argument
@json_option
def show_(workflow: str, as_json: bool) -> None:
    """Show all that a workflow does, and its versions."""
    from ys.app.workflows import summary
    from ys.steps.display import listing
    from ys.steps.library import versions

    session = open_session()
    version = _load(session, workflow)
    known = versions(session.home, version.id)
    if as_json:
        more = {"content": version.content.decode("utf-8-sig")}
        history = {"versions": [{"version": number, "sha256": digest} for number, digest in known.items()]}
        show_json(summary(session, version.id, version.number) | outline(version.definition) | more | history)
        return
    show(f"{listing(version.definition)}\n\nversions:")
    for number, digest in known.items():
        show(f"{'*' if number == version.number else ' '} {number}  {digest}")


@group.command()
@files_argument
@json_option
def validate(paths: tuple[str, ...], as_json: bool) -> None:
    """Print every problem in a workflow's file, as file:line:column: message."""
    from ys.app import workflows

    validate_files(paths, partial(workflows.validate, open_session()), as_json)


@group.command()
@_workflow_argument
@click.option("--run", "reference", metavar="RUN", help="Show how each step of this run went.")
@click.option("--mermaid", "as_mermaid", is_flag=True, help="Print it as a Mermaid flowchart.")
@json_option
def graph(workflow: str, reference: str | None, as_mermaid: bool, as_json: bool) -> None:
    """Draw the steps, and what each needs."""
    from ys.app.runs.follow import look_up
    from ys.cli.render.table import on_terminal, terminal_width
    from ys.steps.display import draw, mermaid

    session = open_session()
    entry = look_up(session, reference) if reference else None
    ran, steps = (entry.details.get("version"), entry.details.get("steps")) if entry else (None, None)
    if entry and (entry.kind, entry.subject) != ("workflow", workflow.partition("@")[0]):
        raise Refused(f"Run {entry.id} is not of {quoted(workflow)}. See: ys run list --workflow ID")
    version = _load(session, workflow, ran)
    if entry and ran not in (None, version.number):
        raise Refused(f"Run {entry.id} is of {version.id}@{ran}. Leave out the @{version.number}.")
    if as_json:
        went = {step["id"]: step for step in steps or []}
        nodes = [step | went.get(step["id"], {}) for step in outline(version.definition)["steps"]]
        show_json({"id": version.id, "version": version.number, "run": entry and entry.id, "steps": nodes})
    elif as_mermaid:
        show(mermaid(version.definition, steps))
    else:
        show(draw(version.definition, steps, terminal_width() if on_terminal() else None))
    if entry and not steps:
        say(f"Run {entry.id} has started no step: it is {entry.status}.")


@group.command()
@_workflow_argument
@run_options
def run(key: str | None, wait: bool, as_json: bool, **values: Any) -> None:
    """Start a workflow now, and print the run's id.

    \b
    Example:
      ys workflow run code-review --input reviewer=claude --wait
    """
    start_run(values, key, wait, as_json)
