"""What `ys test` and `ys workflow` share: starting a run, validating files and describing a definition."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from ys.cli.common import F, here, json_option, key_option, open_client, open_session, wait_option
from ys.cli.options import changes_from, flag_options
from ys.cli.render.output import show, show_json, warn
from ys.errors import Refused

if TYPE_CHECKING:
    from ys.app.schedules.checks import Unread
    from ys.app.session import Session
    from ys.steps.format.definition import Definition

files_argument = click.argument(
    "paths", metavar="FILE...", nargs=-1, required=True, type=click.Path(readable=False)
)


def run_options(command: F) -> F:
    flags = flag_options(["input", "inputs-file", "workspace", "worktree", "env", "env-file", "timeout"])
    return flags(key_option(wait_option(json_option(command))))


def start_run(values: dict[str, Any], key: str | None, wait: bool, as_json: bool) -> None:
    from ys.app.runs.start import run_job
    from ys.app.schedules.changes import build_job, name_from_target
    from ys.app.schedules.checks import check_job, resolve
    from ys.app.workflows import refuse_deadlock
    from ys.cli.commands.run_wait import report_started
    from ys.core.entry import Memo
    from ys.core.job import WorkflowTarget
    from ys.store import entries

    session = open_session()
    changes = changes_from(values) | ({"notify": "never"} if wait else {})
    job = build_job(resolve(session, changes, None, here()))
    entry = entries.keyed(session.db, key, job) if key and key.isprintable() else None
    if entry is None:
        person = wait and sys.stdin.isatty()
        findings = check_job(session, job, attended=person)
        if wait and isinstance(job.target, WorkflowTarget):
            refuse_deadlock(session, job.target)
        approved = _approval(session, findings.unread, wait) if findings.unread else None
        for warning in [] if approved else findings.warnings:
            warn(warning)
        entry = run_job(
            session, job, name_from_target(job), key, wait, Memo(person=person, approved=approved)
        )
    report_started(open_client(), entry.id, wait, as_json)


def _approval(session: Session, unread: Unread, wait: bool) -> str | None:
    """The content approved for this run. With none, the run waits for `ys approve`."""
    from ys.app.approvals.tests import request_for
    from ys.cli.prompts import cannot_ask, review

    if cannot_ask():
        if wait:
            raise Refused(f"Nothing was started: {unread.reason}, in a terminal.")
        return None
    request = request_for(session, unread.workspace, unread.file)
    request.runs = [] if request.approved else request.runs  # ask_every_time: the answer is for this run only
    if not review(session, request):
        raise Refused("Nothing was started.")
    return unread.file.sha256


def validate_files(paths: Sequence[str], parse: Callable[[bytes, str], Definition], as_json: bool) -> None:
    from ys.steps.format.definition import Invalid
    from ys.steps.smoke_tests import read_file

    results: list[dict[str, Any]] = []
    for path in paths:
        id, problems = None, []
        try:
            definition = parse(read_file(path), path)
            id = definition.id
            if not definition.runnable:
                problems = [f"{path}:1:1: version {definition.version} of the format takes a newer ys."]
        except Invalid as invalid:
            problems = invalid.problems
        except Refused as refusal:
            problems = [f"{path}:1:1: {refusal}"]
        results.append({"file": path, "id": id, "valid": not problems, "problems": problems})
        if not as_json:
            show("\n".join(problems) or f"{path}: {id} is valid")
    if as_json:
        show_json(results if results[1:] else results[0])
    sys.exit(not all(result["valid"] for result in results))


def outline(definition: Definition) -> dict[str, Any]:
    steps = [
        {"id": step.id, "action": step.action, "phase": step.phase, "needs": step.needs}
        for step in definition.steps
    ]
    return {"timeout": definition.timeout, "inputs": list(map(asdict, definition.inputs)), "steps": steps}
