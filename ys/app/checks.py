"""The checks made before a job is saved. Its runner makes them again at each time."""

import os
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from ys.app.changes import Changes, located, names_target
from ys.app.session import Session
from ys.core.errors import Refused
from ys.core.job import CommandTarget, Job
from ys.core.text import did_you_mean, quoted
from ys.service.privacy import protected_folder
from ys.system.programs import CannotStart, check_folder, locate
from ys.work.place import environment, folder_of, with_env_file

_SECRET = re.compile(
    r"TOKEN|SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|(^|_)(API_?|PRIVATE_?)?KEY($|_)|_PASS$", re.I
)


class Findings(NamedTuple):
    """What does not stop a job from being saved."""

    warnings: list[str]
    problem: tuple[str, str] | None = None
    """The state and reason that its schedule starts with, if that needs attention."""


def resolve(session: Session, changes: Changes, base: Job | None, here: str) -> dict[str, Any]:
    """Fill in what depends on where the request is made: full paths, and the PATH."""
    resolved = located(changes, here)
    if names_target(changes):
        resolved.setdefault("path", os.environ.get("PATH"))
    return resolved


def check_job(session: Session, job: Job) -> Findings:
    """Raise Refused for whatever would stop a run."""
    _check_channels(session, job)
    folder = folder_of(job, session.config)
    warnings = [warning for warning in [protected_folder(folder)] if warning]
    try:
        _check_runnable(session, job, folder)
    except (CannotStart, Refused) as error:
        if not any(condition.startswith("path:") for condition in job.wait_for):
            raise Refused(_sentence(error)) from None
        warnings.append(
            f"{_sentence(error)} Runs wait for their conditions first, so this may be mended by then."
        )
    return Findings(warnings)


def _check_runnable(session: Session, job: Job, folder: str) -> None:
    try:
        check_folder(folder)
    except CannotStart as error:
        raise Refused(f"{error}. Make it, or give another with --cwd") from None
    env = with_env_file(job, environment(job, os.environ, folder))
    if isinstance(job.target, CommandTarget):
        program = job.target.words()[0]
        try:
            locate(program, folder, env["PATH"])
        except CannotStart as error:
            line = " " in program and not job.target.shell
            fix = "For a shell line, use --command" if line else "Check the name, or give its full path"
            raise Refused(f"{error}. {fix}") from None


def _check_channels(session: Session, job: Job) -> None:
    known = session.config.channel_names
    for name in job.notify_to:
        if name not in known:
            shown = "A URL" if "://" in name else quoted(name)
            hint = did_you_mean(name, known) or f" Name it under [channels] in {session.home.settings}."
            raise Refused(f"--notify-to: {shown} is not a configured channel.{hint}")


def secret_warnings(names: Iterable[str]) -> list[str]:
    return [
        f"{name} looks like a secret, and is stored in schedules.json. --env-file keeps it out."
        for name in names
        if _SECRET.search(name)
    ]


def _sentence(error: Exception) -> str:
    text = str(error)
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "?")) else ".")
