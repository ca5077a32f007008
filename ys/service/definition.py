"""What a unit and a plist have in common: a command, and the variables that choose its home."""

import os
import re
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ys.errors import Refused
from ys.store import mac_folders
from ys.text import quoted

_XDG_DEFAULTS = {"XDG_CONFIG_HOME": ".config", "XDG_STATE_HOME": ".local/state"}
_UNWRITABLE = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")


class Definition(NamedTuple):
    argv: list[str]
    variables: dict[str, str]


class Advice(NamedTuple):
    trouble: str
    fix: str
    serious: bool = False
    """Whether the service will fail to start."""


def user_home(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())


def home_variables(home: str | None, env: Mapping[str, str]) -> dict[str, str]:
    if home is not None:
        return {"YS_HOME": os.path.abspath(home)}
    return {name: env[name] for name in _XDG_DEFAULTS if os.path.isabs(env.get(name, ""))}


def define(launcher: list[str], home: str | None, env: Mapping[str, str]) -> Definition:
    variables = home_variables(home, env)
    for text in (*launcher, *variables.values()):
        if _UNWRITABLE.search(text):
            raise Refused(
                f"A service file cannot hold the path {quoted(text)}, which has a control character "
                "or is not UTF-8. Rename the folder."
            )
    return Definition([*launcher, "daemon"], variables)


def same_home(one: Mapping[str, str], other: Mapping[str, str], env: Mapping[str, str]) -> bool:
    def folders(variables: Mapping[str, str]) -> list[str]:
        usual = [Path(variables.get(name) or user_home(env) / path) for name, path in _XDG_DEFAULTS.items()]
        if sys.platform == "darwin":
            usual = list(mac_folders.find({**variables, "HOME": str(user_home(env))}))
        return [os.path.realpath(variables.get("YS_HOME") or folder) for folder in usual]

    return bool(one.get("YS_HOME")) == bool(other.get("YS_HOME")) and folders(one) == folders(other)


def refuse_another_home(installed: Definition | None, home: str | None, env: Mapping[str, str]) -> None:
    """Pointing the service elsewhere would silently stop the schedules that it serves now."""
    if installed is None or same_home(installed.variables, home_variables(home, env), env):
        return
    if served := installed.variables.get("YS_HOME"):
        command = ["ys", "--home", served]
    else:
        kept = [f"{name}={value}" for name, value in installed.variables.items() if name in _XDG_DEFAULTS]
        unset = ["YS_HOME", *(name for name in _XDG_DEFAULTS if name in env)]
        command = ["env", *(word for name in unset for word in ("-u", name)), *kept, "ys"]
    raise Refused(
        f"The service already serves {quoted(served) if served else 'your usual home'}, and it serves one "
        "home only. Use `ys daemon start` for this one, "
        f"or first run `{shlex.join(command)} service uninstall`."
    )


def write(path: Path, text: str) -> None:
    """All or nothing, and through a link, as the file may be kept with the user's dotfiles."""
    target = path.resolve()
    if target.is_char_device():
        raise Refused(f"The service is masked: {path} is a link to {target}. Remove that link and try again.")
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_text(text, encoding="utf-8")
            draft.chmod(0o644)  # launchd rejects a file that the group can write
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise Refused(f"Cannot write {path}: {error.strerror}.") from None


def remove(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise Refused(f"Cannot remove {path}: {error.strerror}.") from None
