"""Showing a test to the person at the terminal, and asking for its approval."""

import difflib
import os
import sys
from collections.abc import Iterator

import click

from ys.app import approvals
from ys.app.approvals import Request
from ys.app.session import Session
from ys.cli.output import say
from ys.work.steps.listing import listing, visible

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def cannot_ask() -> str | None:
    """Why nobody here can approve anything."""
    if "YS_RUN_ID" in os.environ:
        return "Nothing can be approved from inside a run (YS_RUN_ID is set). Run `ys approve` yourself."
    if not sys.stdin.isatty():
        return "Approving needs a terminal, where you read the steps first. Run `ys approve` in one."
    from ys.work.agents import started_by_ys

    return "An agent that ys started cannot approve anything." if started_by_ys() else None


def review(session: Session, request: Request) -> bool:
    """Say whether it was approved."""
    file = request.file
    say(f"The test {file.id} of {request.workspace.project}", "bold")
    say(f"{file.source}\n", "dim")
    say(listing(file.definition) + "\n")
    if request.approved:
        say("You have approved this content before.")
    elif request.last is None:
        say("No content of this test has been approved before.")
    else:
        say("Changes since you last approved it:", "bold")
        for line in _changes(request.last, file.content):
            say(line, _COLOURS.get(line[:1]))
    if request.schedules:
        say(f"Scheduled as: {', '.join(schedule.name for schedule in request.schedules)}")
    for run in request.runs:
        say(f"Run {run.id} of {run.name} waits for it.")
    if not click.confirm(f"Its steps run with all your rights. Approve {file.id}?", err=True):
        say("Not approved.")
        return False
    released = approvals.approve(session, request)
    say(f"Approved {file.id}." + "".join(f" Run {run.id} is released." for run in released), "green")
    return True


def _changes(old: bytes, new: bytes) -> Iterator[str]:
    before, after = (
        each.decode("utf-8-sig", "replace").replace("\r\n", "\n").removesuffix("\n").split("\n")
        for each in (old, new)
    )
    if before == after:
        yield "Only its line endings or its byte order mark."
    yield from map(visible, difflib.unified_diff(before, after, "approved", "now", lineterm=""))
