"""Printing a run's output, and staying until it is over."""

import sys
import time
from typing import NoReturn

from ys.app.runs.follow import follow, look_up
from ys.app.runs.history import whole_entry
from ys.app.session import Session
from ys.cli.common import open_client, open_session
from ys.cli.prompts import answer_question
from ys.cli.render.output import say, show, show_json, write_bytes
from ys.cli.render.runs import show_result
from ys.cli.render.words import MARKS, took
from ys.client import Client
from ys.core.entry import Entry
from ys.errors import Refused
from ys.keeper.output import Reader
from ys.store.daemon_lock import running_daemon


def report_started(client: Client, run_id: str, wait: bool, as_json: bool) -> None:
    """Print the id of a run that was just asked for, or with `wait` follow it to its end and exit."""
    session = open_session()
    if wait:
        stay(session, run_id, as_json)
    entry = look_up(session, run_id)
    if as_json:
        show_json(whole_entry(session, entry))
    else:
        show(entry.id)
    if entry.status == "refused":
        raise Refused(f"Run {entry.id} was refused: {entry.reason}")
    if entry.status in ("queued", "waiting") and entry.reason:
        say(f"It {entry.reason}." if entry.reason.startswith("waits") else entry.reason)


def stay(session: Session, run_id: str, as_json: bool, stream: bool = True) -> NoReturn:
    """With --json the output goes to stderr, as stdout is for the one document."""
    target = sys.stderr if as_json else sys.stdout
    said: set[str] = set()

    def watch(entry: Entry) -> None:
        if entry.status == "running":
            if entry.memo.person and sys.stdin.isatty():
                answer_question(open_client(), entry.id)
            return
        stalled = "" if running_daemon(session.home) else " No daemon is running. Start one: ys daemon start"
        line = f"Run {entry.id} is {entry.status}: {entry.reason or 'it waits its turn'}.{stalled}"
        if line not in said:
            said.add(line)
            say(line, "dim")

    try:
        write = (lambda data: write_bytes(data, target)) if stream else None
        entry = follow(session, run_id, write, watch, settle=stream)
    except KeyboardInterrupt:
        say(f"\nRun {run_id} goes on. To end it: ys run cancel {run_id}")
        sys.exit(130)
    if as_json:
        show_json(whole_entry(session, entry))
    elif stream and entry.details.get("result"):
        show("result:")
        show_result(entry.details["result"])
    (say if stream or as_json else show)(ending(entry), MARKS[entry.status].style)
    sys.exit(entry.status != "succeeded")


def ending(entry: Entry) -> str:
    duration = took(entry, time.time())
    reason = f": {entry.reason}" if entry.reason else ""
    facts = f"run {entry.id}, {duration}" if duration else f"run {entry.id}"
    return f"{MARKS[entry.status].text} {entry.name} {entry.status}{reason} ({facts})"


def print_output(session: Session, reference: str, keep_going: bool, as_json: bool) -> None:
    entry = look_up(session, reference)
    folder = session.home.runs / entry.id
    if not entry.is_open and not folder.exists():
        why = (
            "Its output has been pruned"
            if entry.attempts
            else f"It did not run ({entry.status}: {entry.reason})"
        )
        raise Refused(f"Run {entry.id} has no output. {why}.")
    kept: list[bytes] = []
    write = kept.append if as_json else write_bytes
    if keep_going:
        entry = follow(session, entry.id, write, settle=False)
    else:
        for chunk in Reader(str(folder)).fresh():
            write(chunk)
    if as_json:
        show_json({"id": entry.id, "status": entry.status, "output": b"".join(kept).decode(errors="replace")})
