"""Where a job runs, and with what variables."""

import os
import pwd
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ys.core.errors import Refused
from ys.core.job import Job
from ys.core.text import quoted
from ys.store.config import Config

FILE_LIMIT = 1024 * 1024


def full_path(written: str) -> str:
    """A stored path. One written by hand may start with ~, or be relative to the home folder."""
    if written.startswith("/"):
        return os.path.normpath(written)
    return os.path.normpath(os.path.join(os.path.expanduser("~"), os.path.expanduser(written)))


def folder_of(job: Job, config: Config) -> str:
    return full_path(job.cwd or job.workspace or config.default_cwd or "~")


def environment(job: Job, base: Mapping[str, str], folder: str) -> dict[str, str]:
    """The job's variables, all but those of its --env-file."""
    env = {"PATH": os.defpath, **base}
    if not env.keys() >= {"HOME", "USER", "LOGNAME"}:
        with suppress(KeyError):  # a container's user may have no name
            account = pwd.getpwuid(os.getuid())
            env = {"HOME": account.pw_dir, "USER": account.pw_name, "LOGNAME": account.pw_name} | env
    return env | {"PWD": folder} | ({} if job.path is None else {"PATH": job.path}) | job.env


def read_text(path: str | Path, what: str) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(FILE_LIMIT + 1)
    except OSError as error:
        raise Refused(f"{what} {quoted(path)} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise Refused(f"{what} {quoted(path)} is not UTF-8 text") from None
    if len(text) > FILE_LIMIT:
        raise Refused(f"{what} {quoted(path)} is larger than the limit of 1 MiB")
    return text


def read_env_file(path: str | Path) -> dict[str, str]:
    """Values are taken as written: a `$` in a password is not a variable."""
    import io

    from dotenv.parser import parse_stream

    variables = {}
    for binding in parse_stream(io.StringIO(read_text(path, "the env file"))):
        written = binding.original.string
        if (
            binding.error
            or "\0" in written
            or (binding.key and (binding.value is None or "=" in binding.key))
        ):
            line = binding.original.line + written[: len(written) - len(written.lstrip())].count("\n")
            raise Refused(f"line {line} of the env file {quoted(path)} is not NAME=VALUE")
        if binding.key and binding.value is not None:
            variables[binding.key] = binding.value
    return variables


def with_env_file(job: Job, env: Mapping[str, str]) -> dict[str, str]:
    """Add the --env-file, which yields to --env and to the run's own variables."""
    if not job.env_file:
        return dict(env)
    own = {name: env[name] for name in ("YS_RUN_ID", "YS_SCHEDULE", "YS_DUE_AT", "YS_ATTEMPT") if name in env}
    return {**env, **read_env_file(full_path(job.env_file)), **job.env, **own}
