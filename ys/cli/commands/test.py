"""`ys test`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from ys.cli.commands.definitions import files_argument, outline, run_options, start_run, validate_files
from ys.cli.common import here, json_option, open_session
from ys.cli.options import flag_options
from ys.cli.render.output import say, show, show_json

if TYPE_CHECKING:
    from ys.app.session import Session
    from ys.steps.smoke_tests import SmokeFile
    from ys.workspace.checkouts import Workspace

_STYLES = {
    "approved": "green",
    "new": "yellow",
    "changed": "yellow",
    "invalid": "red",
    "needs-newer-ys": "dim",
}


@click.group("test")
def group() -> None:
    """List, check and run smoke tests.

    A test is a YAML file in a workspace's .yardsort/tests/.
    """


def _summary(session: Session, workspace: Workspace, file: SmokeFile) -> dict[str, Any]:
    from ys.steps.format.definition import Invalid
    from ys.store import approvals

    approved = approvals.is_approved(session.db, workspace.project, file.id, file.sha256)
    facts = {"id": file.id, "name": None, "description": None, "version": None, "state": "invalid"}
    facts |= {"file": file.source, "sha256": file.sha256}
    if isinstance(parsed := file.parsed, Invalid):
        return facts | {"approved": False, "problems": parsed.problems}
    state = "changed" if approvals.last_approved(session.db, workspace.project, file.id) else "new"
    state = "needs-newer-ys" if not parsed.runnable else "approved" if approved else state
    head = {"name": parsed.name, "description": parsed.description, "version": parsed.version}
    return facts | head | {"state": state, "approved": approved, "problems": []}


@group.command("list")
@flag_options(["workspace"])
@json_option
def list_(workspace: str | None, as_json: bool) -> None:
    """List a workspace's tests, and whether each is approved."""
    from ys.cli.render.table import Column, Part, show_table
    from ys.steps import smoke_tests
    from ys.workspace.checkouts import find

    session, place = open_session(), find(workspace, here())
    tests = sorted(
        (_summary(session, place, file) for file in smoke_tests.files(place)), key=lambda test: test["id"]
    )
    for test in tests:
        if twin := next((each for each in tests if each["id"] == test["id"] and each is not test), None):
            test |= {"state": "invalid", "problems": [*test["problems"], f"{twin['file']} has the same id."]}
    if as_json:
        show_json(tests)
    elif not tests:
        say(f"No tests in {place.path}/{smoke_tests.FOLDER}.")
    else:
        show_table(
            [Column("ID"), Column("STATE"), Column("NAME", 10)],
            [
                [
                    Part(test["id"], "bold"),
                    Part(test["state"], _STYLES[test["state"]]),
                    test["problems"][0].removeprefix(f"{place.path}/") if test["problems"] else test["name"],
                ]
                for test in tests
            ],
        )


@group.command("show")
@click.argument("id")
@flag_options(["workspace"])
@json_option
def show_(id: str, workspace: str | None, as_json: bool) -> None:
    """Show all that a test does."""
    from ys.steps.display import listing
    from ys.steps.smoke_tests import find_test
    from ys.workspace.checkouts import find

    place = find(workspace, here())
    file = find_test(id, place)
    facts = _summary(open_session(), place, file)
    if as_json:
        show_json(facts | outline(file.definition) | {"content": file.content.decode("utf-8-sig")})
    else:
        show(f"{listing(file.definition)}\n\nfile: {file.source}\nstate: {facts['state']}")


@group.command()
@files_argument
@json_option
def validate(paths: tuple[str, ...], as_json: bool) -> None:
    """Print every problem in a test's file, as file:line:column: message."""
    from ys.steps.format.parse import parse_test

    validate_files(paths, parse_test, as_json)


@group.command()
@click.argument("test", metavar="ID")
@run_options
def run(key: str | None, wait: bool, as_json: bool, **values: Any) -> None:
    """Start a test now, and print the run's id.

    \b
    Example:
      ys test run login --input user=ada --wait
    """
    start_run(values, key, wait, as_json)
