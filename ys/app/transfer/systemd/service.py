"""Reading what a service runs, where, and with which variables."""

import glob
import os
import re
from contextlib import suppress
from itertools import islice
from typing import Any

from ys.app.transfer.systemd.commands import CommandReader, shell_line, target_of
from ys.app.transfer.systemd.specifiers import Specifiers
from ys.core.unit_file import Unit, time_span, unquoted, written_words
from ys.errors import BadValue, Refused
from ys.text import compact, quoted, shorten
from ys.workspace.environment import Variable, full_path, read_variables

_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_PLAIN_TYPES = ("oneshot", "simple", "exec", "idle")
_DAEMON_TYPES = ("forking", "dbus", "notify", "notify-reload")


def read_service(unit: Unit, specifiers: Specifiers, is_system: bool, notes: list[str]) -> dict[str, Any]:
    """Give the settings of a job that does what the service does."""
    if root := unit.last("Service", "RootDirectory") or unit.last("Service", "RootImage"):
        with root.blamed():
            raise BadValue("ys cannot run a job under another root, where its paths mean other files.")
    user = unit.last("Service", "User")
    if user or is_system:
        notes.append(f"systemd runs it as {quoted(user.value if user else 'root')}; ys will run it as you.")
    env, env_file = _environment(unit, specifiers), _env_file(unit, specifiers, notes)
    if env_file:
        with suppress(Refused):  # the import reports a file that cannot be read
            variables = read_variables(env_file)
            notes += _read_otherwise(variables)
            for name in sorted(env.keys() & variables.keys()):
                notes.append(
                    f"Environment's {quoted(name)} is left out, as the EnvironmentFile overrides it."
                )
                del env[name]
    reader = CommandReader(specifiers, env, notes)
    before = reader.read(unit.all("Service", "ExecStartPre"))
    main = reader.read(unit.all("Service", "ExecStart"))
    after = reader.read(unit.all("Service", "ExecStartPost"))
    if not main:
        raise BadValue(f"{unit.name} has no ExecStart in [Service], so there is nothing to run.")
    condition = reader.read(unit.all("Service", "ExecCondition"))
    settings: dict[str, Any] = {
        "target": target_of(before + main + after),
        "cwd": _folder(unit, specifiers, notes) or ("/" if user or is_system else full_path("~")),
        "path": env.pop("PATH", _PATH),
        "env": env,
        "env_file": env_file,
        "timeout": _timeout(unit, notes),
        "only_if": condition and shell_line(condition),
    }
    if len(before + main + after) == 1:  # among several, an early one's code would end the line as a success
        settings["ok_exit"] = _ok_exit(unit, notes)
    return {key: value for key, value in settings.items() if value}


def _ok_exit(unit: Unit, notes: list[str]) -> list[int]:
    words = [word for each in unit.all("Service", "SuccessExitStatus") for word in each.value.split()]
    codes = [word for word in words if re.fullmatch(r"[0-9]{1,3}", word)]
    notes += [
        f"SuccessExitStatus {quoted(each)} is left out: ys takes only numbers."
        for each in words
        if each not in codes
    ]
    return sorted({int(code) for code in codes} - {0})


def _environment(unit: Unit, specifiers: Specifiers) -> dict[str, str]:
    env = {}
    for setting in unit.all("Service", "Environment"):
        with setting.blamed():
            for number, word in enumerate(written_words(setting.value), 1):
                name, equals, value = specifiers.fill(unquoted(word)).partition("=")
                if not (equals and name.isidentifier()):  # not shown, as it may be half of a secret
                    raise BadValue(
                        f"word {number} is not NAME=value.", 'Quote a value with spaces: "NAME=a b".'
                    )
                env[name] = value
    return env


def _env_file(unit: Unit, specifiers: Specifiers, notes: list[str]) -> str | None:
    files: list[str] = []
    for setting in unit.all("Service", "EnvironmentFile"):
        with setting.blamed():
            path = _full_path(specifiers.fill(setting.value.removeprefix("-")))
            found = list(islice(glob.iglob(path), 2))
            if not found and setting.value.startswith("-"):
                notes.append(
                    f"the optional EnvironmentFile {quoted(path)} is left out, as it does not exist."
                )
                continue
            files += found or [path]
            if len(set(files)) > 1:
                raise BadValue("it has several env files, and a schedule has one.", "Join them into one.")
    return files[0] if files else None


def _read_otherwise(variables: dict[str, Variable]) -> list[str]:
    """Note where systemd differs from both ys and a shell. Where a shell differs too, the checks warn."""
    commented = [name for name, each in variables.items() if each.written.count("#") > each.value.count("#")]
    exported = [name for name, each in variables.items() if re.match(r"export\s+[^\s=]", each.written)]
    differences = [
        (commented, "a # after the value as a comment, and systemd as a part of it. Quote it, or move it."),
        (exported, "a line that starts with export, which systemd ignores."),
    ]
    return [
        f"for {shorten(', '.join(map(quoted, names)), 200)} in the EnvironmentFile, ys reads {difference}"
        for names, difference in differences
        if names
    ]


def _folder(unit: Unit, specifiers: Specifiers, notes: list[str]) -> str | None:
    if not (setting := unit.last("Service", "WorkingDirectory")):
        return None
    with setting.blamed():
        written = specifiers.fill(setting.value.removeprefix("-"))
        folder = full_path("~") if written == "~" else _full_path(written)
    if setting.value.startswith("-") and not os.path.isdir(folder):
        notes.append(f"the optional WorkingDirectory {quoted(folder)} is left out, as it does not exist.")
        return None
    return folder


def _full_path(path: str) -> str:
    if not path.startswith("/"):
        raise BadValue(
            f"{quoted(path)} is not a full path.", "Write it with no quotes, and %h for your home."
        )
    return os.path.normpath(path)


def _timeout(unit: Unit, notes: list[str]) -> str | None:
    """Find the limit on the whole run, which for a oneshot service is the one on its start."""
    setting = unit.last("Service", "Type")
    kind = setting.value if setting else "simple"
    if setting and kind not in _PLAIN_TYPES + _DAEMON_TYPES:
        with setting.blamed():
            raise BadValue(f"{quoted(kind)} is not a type of service.", "A timer's is usually oneshot.")
    if kind in _DAEMON_TYPES:
        notes.append(f"Type {quoted(kind)} is not carried over. A run ends when its command does.")
    keys = ("TimeoutStartSec", "TimeoutSec") if kind == "oneshot" else ("RuntimeMaxSec",)
    limit = unit.last("Service", *keys)
    seconds = time_span(limit) if limit and limit.value != "infinity" else 0
    return compact(seconds) if seconds else None
