"""Asking the person at the terminal: to approve a test, or to answer a run's question."""

import difflib
import os
import select
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from ys.app.approvals import tests
from ys.app.approvals.tests import Request
from ys.app.session import Session
from ys.cli.render.output import say
from ys.steps.display import listing, visible
from ys.worker import questions

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def cannot_ask() -> str | None:
    """Why nobody here can approve anything."""
    if "YS_RUN_ID" in os.environ:
        return "Nothing can be approved from inside a run (YS_RUN_ID is set). Run `ys approve` yourself."
    if not sys.stdin.isatty():
        return "Approving needs a terminal, where you read the steps first. Run `ys approve` in one."
    from ys.agents import started_by_ys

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
    released = tests.approve(session, request)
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


_VERDICTS = dict.fromkeys(("pass", "p", "yes", "y"), True) | dict.fromkeys(("fail", "f", "no", "n"), False)


def answer_question(session: Session, run_id: str) -> None:
    if not (found := questions.oldest_open(session.home.runs / run_id)):
        return
    asked, question = found
    if "prompt" in question:
        _manual_step(asked, question["prompt"])
        return
    from ys.app.approvals.tests import request_for
    from ys.steps.smoke_tests import SmokeFile
    from ys.workspace.checkouts import around

    file = SmokeFile(question["source"], bytes.fromhex(question["content"]))
    request = request_for(session, around(question["workspace"])[0], file)
    request.runs = [] if request.approved else request.runs  # ask_every_time: the answer is for this run only
    approved = False
    try:
        approved = not cannot_ask() and review(session, request)
    finally:  # also at Ctrl-C, which is no yes
        questions.answer(asked, approved)


def _manual_step(asked: Path, prompt: str) -> None:
    say(prompt, "bold")
    while True:
        click.echo("pass or fail, then a note if you like: ", nl=False, err=True)
        while not select.select([sys.stdin], [], [], 0.1)[0]:
            if not asked.exists():
                say("\nThe step no longer waits for an answer.")
                return
        if not (line := sys.stdin.readline()):
            questions.answer(asked, False, "the terminal gave no answer")
            return
        word, _, note = line.strip().partition(" ")
        if (passed := _VERDICTS.get(word.lower().rstrip(",:."))) is not None:
            questions.answer(asked, passed, note.strip())
            return
