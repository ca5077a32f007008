"""What lets a job run, but probably not as its author means. No warning shows a variable's value."""

import os
import re
import shlex
import stat
from collections.abc import Iterator

from ys.app.shell_line import background_warning
from ys.core.errors import Refused
from ys.core.job import Job
from ys.core.shell import assigned_value, commands, expands
from ys.core.text import quoted
from ys.service.privacy import privacy_warnings
from ys.work.place import Variable, full_path, read_variables

_NAMES_SHOWN = 20
_EXPANDED = (
    "a shell would expand the $, ` or ~ in {names}, and ys does not. Write the value out in full, "
    "or put it in single quotes if it is meant as it stands."
)
_SINGLE_QUOTES = (
    "a shell would read another value for {names}. Write NAME='value' in single quotes, "
    "with no escapes and no spaces around the =. A line break may stand inside them."
)
_DOUBLE_QUOTES = (
    'a shell would read another value for {names}. Write NAME="value" in double quotes, '
    r"with \\ for each backslash, \" for a quote, and no other escapes."
)


def job_warnings(job: Job, folder: str, check_variables: bool = True) -> list[str]:
    """List the warnings that follow from the job's own settings. It starts no process, so it is quick."""
    path = job.env.get("PATH") or job.path or os.environ.get("PATH", os.defpath)
    warnings = [background_warning(job.target.words(), path)] if job.target.kind == "command" else []
    for kind, _, line in (condition.partition(":") for condition in job.wait_for):
        if kind == "command" and (warning := background_warning(["/bin/sh", "-c", line], path)):
            warnings.append(f"In its --wait-for command: {warning}")
    warnings += _unexpanded(job) if check_variables else ()
    return [*filter(None, warnings), *privacy_warnings(folder, _arguments(job))]


def _unexpanded(job: Job) -> Iterator[str]:
    """A stored value has lost its quotes, so only what is surely meant for a shell is named."""
    variables = ({"PATH": job.path} if job.path else {}) | job.env
    for name, value in variables.items():
        used = set(re.findall(r"\$\{?(\w+)", value)) & {"HOME", "PATH", "USER", "LOGNAME", "PWD", *variables}
        if used or re.search(r"(?:^|:)~/", value):
            yield (
                f"Nothing expands the $ or ~ in the variable {quoted(name)}. "
                "Write its value out in full with --env."
            )


def _arguments(job: Job) -> Iterator[str]:
    """Yield each word that may name a file or a host."""
    if job.target.kind == "command":
        yield from job.target.argv
        for command in commands(job.target.command or ""):
            yield from (*command.words, *command.files)
    prompt_file = job.target.prompt_file if job.target.kind == "prompt" else None
    yield from map(full_path, filter(None, (job.env_file, prompt_file)))
    yield from filter(None, (job.ping, *job.wait_for))


def env_file_warnings(env_file: str | None) -> list[str]:
    """Warn if others can read the file, and of the variables to which a shell would give another value."""
    if not env_file:
        return []
    path = full_path(env_file)
    try:
        variables, mode = read_variables(path), os.stat(path).st_mode
    except (Refused, OSError):
        return []  # the checks report that
    warnings = []
    if stat.S_ISREG(mode) and mode & 0o066:
        warnings.append(
            f"Other users have access to the env file {quoted(path)}, which can hold secrets. "
            f"Run: chmod 600 {shlex.quote(path)}"
        )
    names: dict[str, list[str]] = {}
    for name, variable in variables.items():
        if advice := _spelling_advice(variable):
            names.setdefault(advice, []).append(quoted(name))
    for advice, about in names.items():
        more = f" and {len(about) - _NAMES_SHOWN:,} more" if len(about) > _NAMES_SHOWN else ""
        warnings.append(
            f"In the env file {quoted(path)}, {advice.format(names=', '.join(about[:_NAMES_SHOWN]) + more)}"
        )
    return warnings


def _spelling_advice(variable: Variable) -> str | None:
    left, _, written = variable.written.partition("=")
    in_shell = assigned_value(written)
    if in_shell == variable.value and left == left.rstrip():
        return None
    if in_shell is None and expands(written):
        return _EXPANDED
    # Between single quotes, dotenv takes a backslash before another or before the quote for an escape.
    meant = variable.value if in_shell is None else in_shell
    return _DOUBLE_QUOTES if re.search(r"'|\\\\|\\\Z", meant) else _SINGLE_QUOTES
