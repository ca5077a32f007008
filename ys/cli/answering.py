"""Putting a run's questions to the person who waits for it."""

import select
import sys
from pathlib import Path

import click

from ys.app.session import Session
from ys.cli.output import say
from ys.work import questions

_VERDICTS = dict.fromkeys(("pass", "p", "yes", "y"), True) | dict.fromkeys(("fail", "f", "no", "n"), False)


def answer_question(session: Session, run_id: str) -> None:
    if not (found := questions.oldest_open(session.home.runs / run_id)):
        return
    asked, question = found
    if "prompt" in question:
        _manual_step(asked, question["prompt"])
        return
    from ys.app.approvals import request_for
    from ys.cli.review import cannot_ask, review
    from ys.work.suite import SmokeFile
    from ys.work.workspaces import around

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
