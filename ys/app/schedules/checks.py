"""Completing and checking a job before it is saved. Its keeper checks it again at each time."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from ys.app.fleet.sharing import in_own_clone, is_for_this_device_alone
from ys.app.schedules.changes import Changes, located, names_target, workflow_reference
from ys.app.schedules.triggers import check_triggers, leader_ids
from ys.app.schedules.warnings import (
    env_file_warnings,
    job_warnings,
    script_warnings,
    step_warnings,
    unknown_first_word,
)
from ys.app.schedules.workspace import choose_workspace_and_cwd
from ys.app.session import Session
from ys.core.enums import State
from ys.core.events import uses_event
from ys.core.job import CommandTarget, Job, PromptTarget, SmokeTarget, WorkflowTarget
from ys.core.masking import looks_secret
from ys.core.schedule import Schedule
from ys.core.times.phrases import with_reminder_clock
from ys.errors import BadValue, Refused, option_name
from ys.options import normalized
from ys.store.approvals import archived
from ys.system.programs import CannotStart, check_folder, check_script, locate
from ys.text import did_you_mean, quoted
from ys.workspace import checkouts
from ys.workspace.checkouts import Blocked, Workspace
from ys.workspace.environment import environment, folder_of, read_text, with_env_file
from ys.workspace.git import git

if TYPE_CHECKING:
    from ys.steps.smoke_tests import SmokeFile


class Unread(NamedTuple):
    """A test that a person has to approve before it runs."""

    workspace: Workspace
    file: SmokeFile
    reason: str


class Findings(NamedTuple):
    """What the checks found that does not stop a job from being saved."""

    concerns: list[str]
    """What may go wrong, other than a wait for approval."""
    problem: tuple[State, str] | None = None
    """The state and reason that its schedule starts with, if that needs attention."""
    unread: Unread | None = None
    if_unread: str = "A run will wait"

    @property
    def warnings(self) -> list[str]:
        return [f"{self.if_unread}: {self.unread.reason}.", *self.concerns] if self.unread else self.concerns


def resolve(session: Session, changes: Changes, base: Job | None, here: str) -> dict[str, Any]:
    """Fill in what depends on where and when the request is made: paths, the workspace, pins, the agent."""
    changes = normalized(changes)
    if (inputs_file := changes.pop("inputs_file", None)) is not None:
        changes["inputs"] = _read_inputs(inputs_file) | (changes.get("inputs") or {})
    resolved = located(changes, here)
    if changes.get("after"):
        resolved["after"] = leader_ids(session.schedules, changes["after"], changes.get("name"))
    is_reminder = changes.get("message") if names_target(changes) else base and base.target.kind == "message"
    if is_reminder and changes.get("at"):
        resolved["at"] = with_reminder_clock(changes["at"])
    if names_target(changes) and not is_reminder:
        resolved.setdefault("path", os.environ.get("PATH"))
    had_repo = isinstance(base, Schedule) and base.repo
    if not changes.get("repo", had_repo):
        if had_repo:  # these pointed into its clone
            resolved = dict.fromkeys(("cwd", "workspace", "worktree")) | resolved
        earlier = None if had_repo else base
        resolved |= choose_workspace_and_cwd(changes, resolved, earlier, here, session.config)
    elif key := next((key for key in ("cwd", "workspace") if changes.get(key)), None):
        cause = f"{option_name(key)} does not go with {option_name('repo')}, which gives each run a worktree."
        raise BadValue(cause, option=key)
    elif repo := changes.get("repo"):
        resolved.setdefault("worktree", (base and base.worktree) or "HEAD")
        resolved["repo"] = os.path.join(here, repo) if repo.startswith(".") else repo
    reference = workflow_reference(changes.get("workflow") or "")
    if "version" in reference and not changes.get("pins"):
        from ys.steps.library import pins_for

        pins = pins_for(session.home, reference["workflow"], reference["version"])
        resolved["pins"] = {id: pin.to_json() for id, pin in pins.items()}
    if changes.keys() & {"prompt", "prompt_file", "agent"}:
        from ys.agents.prompts import resolve_agent

        path = resolved.get("path") or (base and base.path) or os.environ.get("PATH", os.defpath)
        path = (changes.get("env") or {}).get("PATH") or path
        resolved = resolve_agent(resolved, base, session.config, path)
    return resolved


def _read_inputs(path: str) -> dict[str, Any]:
    place = f"{option_name('inputs_file')}:"
    try:
        inputs = json.loads(read_text(os.path.expanduser(path), place, allow_pipe=True))
    except Refused as error:
        raise BadValue(f"{error}.", option="inputs_file") from None
    except (ValueError, RecursionError) as error:
        raise BadValue(f"{place} {quoted(path)} is not valid JSON: {error}.", option="inputs_file") from None
    if not isinstance(inputs, dict):
        message = f'{place} {quoted(path)} must hold one JSON object, as in {{"id": "value"}}.'
        raise BadValue(message, option="inputs_file")
    return inputs


def check_job(session: Session, job: Job, attended: bool = False) -> Findings:
    """Raise Refused for whatever would stop a run. `attended`: a person is there to answer questions."""
    if not (isinstance(job, Schedule) and job.on):
        return _check_here(session, job, attended)
    try:  # each device checks for itself before it claims a time, so one schedule has no one problem
        findings = Findings([]) if job.repo else _check_here(session, in_own_clone(session, job), attended)
        return findings._replace(problem=None, if_unread="A device runs it only once it is approved there")
    except Refused as refusal:
        if is_for_this_device_alone(session.home, job):
            raise
        return Findings([f"It could not run on this device. {refusal}"])


def _check_here(session: Session, job: Job, attended: bool) -> Findings:
    check_channels(session, job.notify_to, "notify_to")
    if job.target.kind == "message":
        return Findings(list(check_triggers(session, job)) if isinstance(job, Schedule) else [])
    folder = folder_of(job, session.config)
    try:
        findings = check_runnable(session, job, folder, attended)
    except (CannotStart, Refused) as error:
        if not any(condition.startswith("path:") for condition in job.wait_for):
            raise _refusal(error) from None
        findings = Findings(
            [f"{_sentence(error)} Runs wait for their conditions first, so this may be fixed by then."]
        )
    findings.concerns.extend(job_warnings(job, folder) + env_file_warnings(job.env_file))
    findings.concerns.extend(check_triggers(session, job) if isinstance(job, Schedule) else ())
    return findings


def check_runnable(session: Session, job: Job, folder: str, attended: bool) -> Findings:
    """Raise CannotStart or Refused unless a job could start on this device now."""
    try:
        check_folder(folder)
    except CannotStart as error:
        raise Refused(
            f"{error}.", f"Make it, or give another with {option_name('cwd')}", option="cwd"
        ) from None
    target = job.target
    env = with_env_file(job, environment(job, os.environ, folder))
    in_commit = None
    if job.workspace or job.worktree or job.subject:
        workspace = checkouts.of_job(job, session.config)
        if workspace.path in archived(session.db):
            restore = f"ys workspace restore {shlex.quote(workspace.path)}"
            raise Refused(
                f"the workspace {quoted(workspace.path)} is archived.", f"`{restore}` brings it back"
            )
        commit = workspace.commit_of(job.worktree) if job.worktree else None
        if job.subject:
            return _check_steps(session, job, workspace, commit, env, attended)
        if commit:
            in_commit = partial(_require_committed, job, workspace, commit)
            in_commit(folder)
    if isinstance(target, PromptTarget):
        from ys.agents.prompts import check_prompt

        check_prompt(target, session.config, env)
        return Findings([])
    assert isinstance(target, CommandTarget)
    program = target.words()[0]
    if in_commit and "/" in program and not program.startswith(("/", "../")):
        in_commit(os.path.join(folder, program))
        return Findings([])
    try:
        file = locate(program, folder, env["PATH"])
    except CannotStart as error:
        fix = "Check the name, or give its full path"
        if " " in program and not target.shell:
            fix = f"For a shell line, use {option_name('command')}"
        raise Refused(f"{error}.", fix, option="shell" if target.command else "argv") from None
    check_script(os.path.normpath(file), folder, env["PATH"])
    warnings = [unknown_first_word(target, folder, env), *script_warnings(target, folder, env["PATH"])]
    return Findings(list(filter(None, warnings)))


def _require_committed(job: Job, workspace: Workspace, commit: str, path: str) -> None:
    if (within := workspace.subfolder(path)) in (None, "."):
        return
    if not git(workspace.path, "--literal-pathspecs", "ls-tree", commit, "--", within or ""):
        raise Refused(
            f"{quoted(within)} is not committed in {quoted(job.worktree)}, "
            f"so {option_name('worktree')} would lack it",
            option="worktree",
        )


def _check_steps(
    session: Session, job: Job, workspace: Workspace, commit: str | None, env: dict[str, str], attended: bool
) -> Findings:
    from ys.steps.format.definition import shell_lines
    from ys.steps.resolver import Resolver
    from ys.steps.runtime.checks import check

    target = job.target
    site = Resolver(session.home, session.config, job, workspace, commit, env, attended)
    env_file = workspace.settings(session.config).env_file
    warnings = env_file_warnings(env_file and os.path.join(workspace.project, os.path.expanduser(env_file)))
    takes_events = isinstance(job, Schedule) and job.takes_events
    later = [key for key, value in job.inputs.items() if takes_events and uses_event(value)]
    if isinstance(target, WorkflowTarget):
        workflow = site.workflow(target.workflow)
        check(workflow, target.inputs, site, later)
        return Findings([*warnings, *step_warnings(shell_lines(workflow), env["PATH"])])
    assert isinstance(target, SmokeTarget)
    file = site.file(target.test)
    check(file.definition, target.inputs, site, later)
    if not (reason := site.why_it_waits(file)):
        return Findings(warnings)
    problem = (State.NEEDS_APPROVAL, reason) if site.unapproved(file) else None
    return Findings(warnings, problem, Unread(workspace, file, reason))


def check_channels(session: Session, names: Iterable[str], key: str) -> None:
    """Raise Refused for a name, given in the option `key`, that is not a channel's."""
    known = session.config.channel_names
    for name in names:
        if name not in known:
            shown = "A URL" if "://" in name else quoted(name)
            hint = did_you_mean(name, known) or f" Name it under [channels] in {session.home.settings}."
            raise Refused(
                f"{option_name(key)}: {shown} is not a configured channel.",
                hint.strip(),
                option=key,
            )


def secret_warnings(names: Iterable[str]) -> list[str]:
    """Warn of each variable whose name suggests a secret."""
    return [
        f"{name} looks like a secret, and is stored in schedules.json. "
        f"{option_name('env_file')} keeps it out."
        for name in names
        if looks_secret(name)
    ]


def _sentence(error: Exception) -> str:
    text = str(error)
    text = text if text.startswith(("ys ", "git ", "gh ")) else text[:1].upper() + text[1:]
    return text + ("" if text.endswith((".", "?")) else ".")


def _refusal(error: CannotStart | Refused) -> Refused:
    """Restate a failed check in whole sentences, keeping its cause, fix and option apart."""
    if not isinstance(error, Refused):
        return Refused(_sentence(error))
    kind = Blocked if isinstance(error, Blocked) else Refused
    text = _sentence(error)
    cut = len(error.message) if error.fix else len(text)
    return kind(text[:cut], text[cut:].removeprefix(" ") or None, option=error.option)
