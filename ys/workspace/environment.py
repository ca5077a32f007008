"""Where a job runs, and with what variables."""

import os
import pwd
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ys.core.job import Job
from ys.errors import Refused
from ys.store.config import Config
from ys.system.files import MIB, read_bounded_text
from ys.text import quoted

FILE_LIMIT = MIB
_OF_THE_RUN = (
    *("YS_RUN_ID", "YS_SCHEDULE", "YS_ATTEMPT", "YS_EVENT"),
    *("YS_DUE_AT", "YS_DUE_DATE", "YS_LAST_SUCCESS_AT"),
)


class Variable(NamedTuple):
    """A variable of an env file."""

    value: str
    written: str
    """Its whole assignment, as the env file has it."""


def full_path(written: str) -> str:
    """Make a stored path absolute. One written by hand may start with ~, or be relative to that."""
    if written.startswith("/"):
        return os.path.normpath(written)
    return os.path.normpath(os.path.join(os.path.expanduser("~"), os.path.expanduser(written)))


def folder_of(job: Job, config: Config) -> str:
    """Return the folder that a job runs in."""
    return full_path(job.cwd or job.workspace or config.default_cwd or "~")


def environment(job: Job, base: Mapping[str, str], folder: str) -> dict[str, str]:
    """Return the job's variables, all but those of its --env-file."""
    env = {"PATH": os.defpath, **base}
    if not env.keys() >= {"HOME", "USER", "LOGNAME"}:
        with suppress(KeyError):  # a container's user may have no name
            account = pwd.getpwuid(os.getuid())
            env = {"HOME": account.pw_dir, "USER": account.pw_name, "LOGNAME": account.pw_name} | env
    return env | {"PWD": folder} | ({} if job.path is None else {"PATH": job.path}) | job.env


@contextmanager
def _reading(path: str | Path, what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refused(f"{what} {quoted(path)} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise Refused(f"{what} {quoted(path)} is not UTF-8 text") from None


def read_text(path: str | Path, what: str, allow_pipe: bool = False) -> str:
    """Read a small text file, or raise Refused, which names it as `what`."""
    with _reading(path, what):
        return read_bounded_text(path, FILE_LIMIT, allow_pipe)


def read_variables(path: str | Path) -> dict[str, Variable]:
    """Read the last assignment to each variable of an env file."""
    from ys.system.env_file import read_bindings

    with _reading(path, "the env file"):
        bindings = read_bindings(path)
    variables = {}
    for binding in bindings:
        written = binding.original.string
        is_no_assignment = binding.key and (binding.value is None or "=" in binding.key)
        if binding.error or "\0" in written or is_no_assignment:
            line = binding.original.line + written[: len(written) - len(written.lstrip())].count("\n")
            raise Refused(f"line {line} of the env file {quoted(path)} is not NAME=VALUE")
        if binding.key and binding.value is not None:
            variables[binding.key] = Variable(binding.value, written.lstrip())
    return variables


def read_env_file(path: str | Path) -> dict[str, str]:
    """Read the variables of an env file. Nothing is expanded: a `$` in a password is not a variable."""
    return {name: variable.value for name, variable in read_variables(path).items()}


def env_file_variables(job: Job) -> dict[str, str]:
    """Read the variables of a job's --env-file, if it has one."""
    return read_env_file(full_path(job.env_file)) if job.env_file else {}


def with_env_file(
    job: Job, env: Mapping[str, str], from_file: Mapping[str, str] | None = None
) -> dict[str, str]:
    """Add the --env-file, read now unless given. It yields to --env and to the run's own variables."""
    if not job.env_file:
        return dict(env)
    own = {name: env[name] for name in _OF_THE_RUN if name in env}
    if from_file is None:
        from_file = env_file_variables(job)
    return {**env, **from_file, **job.env, **own}
