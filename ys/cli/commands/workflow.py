"""`ys workflow`."""

from typing import Any

import click

from ys.cli.commands.definitions import files_argument, report_validations, run_options
from ys.cli.common import json_option, open_client
from ys.cli.options import changes_from
from ys.cli.render.output import report, say, show_json
from ys.text import plural

_workflow_argument = click.argument("workflow", metavar="ID[@N]")


@click.group("workflow")
def group() -> None:
    """Store, draw and run workflows.

    ID is the newest version, and ID@N is version N. For the history: ys run list --workflow ID
    """


@group.command()
@click.argument("path", metavar="FILE", type=click.Path(readable=False))
@json_option
def add(path: str, as_json: bool) -> None:
    """Validate a file and store it as its workflow's next version. A FILE of - is stdin."""
    stored = open_client().workflows.add(path)
    verb = "Added" if stored.new else "Already stored as"
    report(stored, as_json, f"{verb} {stored.id}@{stored.version} (SHA-256 {stored.sha256})")


@group.command()
@click.argument("id", default="my-workflow")
def new(id: str) -> None:
    """Print a commented file to start from."""
    click.echo(open_client().workflows.new(id), nl=False)


@group.command()
@click.argument("id")
@json_option
def remove(id: str, as_json: bool) -> None:
    """Remove every version of a workflow that no schedule uses. Its history stays."""
    removed = open_client().workflows.remove(id)
    report(removed, as_json, f"Removed {removed.id} ({plural(len(removed.versions), 'version')})")


@group.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the workflows, each at its newest version."""
    from ys.cli.render.table import Column, Part, show_table

    found = open_client().workflows.list()
    if as_json:
        show_json(found)
        return
    show_table(
        [Column("ID"), Column("VERSION"), Column("NAME", 10)],
        [
            [
                Part(each.id, "bold"),
                "built in" if each.built_in else str(each.version),
                Part(each.problem, "red") if each.problem else each.name or "",
            ]
            for each in found
        ],
    )


@group.command("show")
@_workflow_argument
@json_option
def show_(workflow: str, as_json: bool) -> None:
    """Show all that a workflow does, and its versions."""
    found = open_client().workflows.get(workflow)
    lines = [f"{found.listing}\n\nversions:"]
    for each in found.versions:
        mark = "*" if each["version"] == found.version else " "
        lines.append(f"{mark} {each['version']}  {each['sha256']}")
    report(found, as_json, "\n".join(lines))


@group.command()
@files_argument
@json_option
def validate(paths: tuple[str, ...], as_json: bool) -> None:
    """Print every problem in a workflow's file, as file:line:column: message.

    A FILE of - is stdin. A step that can never run gets a warning.
    """
    report_validations(list(map(open_client().workflows.validate, paths)), as_json)


@group.command()
@_workflow_argument
@click.option("--run", "reference", metavar="RUN", help="Show how each step of this run went.")
@click.option("--mermaid", "as_mermaid", is_flag=True, help="Print it as a Mermaid flowchart.")
@json_option
def graph(workflow: str, reference: str | None, as_mermaid: bool, as_json: bool) -> None:
    """Draw the steps, and what each needs."""
    from ys.cli.render.table import on_terminal, terminal_width

    drawn = open_client().workflows.graph(
        workflow,
        run=reference,
        style=None if as_json else "mermaid" if as_mermaid else "text",
        width=terminal_width() if on_terminal() else None,
    )
    report(drawn, as_json, drawn.drawing)
    if drawn.not_started:
        say(f"Run {drawn.run} has started no step: it is {drawn.not_started}.")


@group.command()
@_workflow_argument
@run_options
def run(key: str | None, wait: bool, as_json: bool, **values: Any) -> None:
    """Start a workflow now, and print the run's id.

    \b
    Example:
      ys workflow run code-review --input reviewer=claude --wait
    """
    from ys.cli.ask_inputs import input_asker
    from ys.cli.commands.run_wait import report_started

    client = open_client()
    started = client.workflows.run(key=key, attended=wait, ask=input_asker(as_json), **changes_from(values))
    report_started(client, started.id, wait, as_json)
