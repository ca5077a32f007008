"""Noticing a system crontab, which has a user column, when it is imported as a personal one."""

import os
import pwd
import re
import shutil
from functools import lru_cache

from ys.core.crontab import COMMON_USERS, Job
from ys.core.crontab_names import PREPARING, WRAPPER
from ys.core.text import quoted

_USER_AND_COMMAND = re.compile(r"([A-Za-z_][\w.@-]*\$?)[ \t]+([^\s&|;<>#-]\S*)")
_SHELL_WORD = re.compile(r"for|while|until|case|eval|trap|ulimit|unset|read|type|wait|exit|echo|printf")
_SCRIPT = re.compile(r".*/s?bin/[^/]+|.*\.(?:sh|bash|py|pl|rb|php)|\w+=.*|[({].*")
_SERVICE_USERS = {"backup", "git", "list", "mail", "man", "munin", "mysql", "news", "postgres", "sync"}


def user_column_notes(jobs: list[Job]) -> list[str]:
    """Note the first line of each word that stands where a program should, and looks like a user."""
    likely: dict[str, int] = {}
    possible: dict[str, int] = {}
    every_line = True
    for job in jobs:
        found, path = _USER_AND_COMMAND.match(job.settings["target"]["command"]), job.settings["path"]
        if not found or _is_common_command(found[1]):
            every_line = False
            continue
        user, program = found.groups()
        is_account = user in COMMON_USERS | _SERVICE_USERS or _has_account(user)
        if _on_path(user, path):  # such as git or backup, which may be both
            if is_account and (program.startswith("/") or program in ("cd", "test", "[")):
                likely.setdefault(user, job.line)
            every_line &= is_account
        elif (
            is_account or _is_common_command(program) or _SCRIPT.fullmatch(program) or _on_path(program, path)
        ):
            likely.setdefault(user, job.line)
        else:
            possible.setdefault(user, job.line)
    notes = [
        f"line {line}: {quoted(user)} looks like a user column. If it is, import with --system."
        for user, line in likely.items()
        if user not in COMMON_USERS  # the reader has noted those
    ]
    return notes + [
        f"line {line}: {quoted(user)} is not on its PATH. If it is a user column, import with --system."
        for user, line in possible.items()
        if every_line and user not in likely
    ]


def _is_common_command(word: str) -> bool:
    return any(pattern.fullmatch(word) for pattern in (PREPARING, WRAPPER, _SHELL_WORD))


@lru_cache(maxsize=1024)
def _has_account(name: str) -> bool:
    try:
        pwd.getpwnam(name)
    except KeyError:
        return False
    return True


def _on_path(program: str, path: str) -> bool:
    return shutil.which(os.path.expanduser(program), path=path) is not None
