"""The usual home on macOS, which must not depend on variables that a shell has and launchd has not.

It is in Application Support. But platformdirs follows the XDG variables on macOS too, so a home may be stored
where they lead. Such a home stays there, and `folders.json` in Application Support leads everyone to it.
"""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ys.system.files import write_atomically

_RECORD = "folders.json"
_STORED = ("schedules.json", "config.toml", "workflows", "state.db", "secrets.env")


class Folders(NamedTuple):
    """A home's config and state folders."""

    config: Path
    state: Path


def find(env: Mapping[str, str]) -> Folders:
    """Return the folders of the usual home, for a process with these variables."""
    usual = _library(env)
    if recorded := _recorded(usual):
        return recorded
    config, state = (
        Path(env[name], "ys") if os.path.isabs(env.get(name, "")) else usual
        for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME")
    )
    stored = any(os.path.exists(folder / name) for folder in {config, state} - {usual} for name in _STORED)
    return Folders(config, state) if stored else Folders(usual, usual)


def other_schedules(config: Path, env: Mapping[str, str]) -> Path | None:
    """Return the schedules.json in Application Support, if there is one though the config folder differs."""
    other = _library(env) / "schedules.json"
    return other if os.path.exists(other) and config.resolve() != other.parent.resolve() else None


def record(folders: Folders, env: Mapping[str, str]) -> None:
    """Lead processes without the XDG variables to `folders`, unless that would hide schedules from them."""
    usual = _library(env)
    if folders != (usual, usual) and not _recorded(usual) and not other_schedules(folders.config, env):
        usual.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(usual / _RECORD, json.dumps(folders._asdict(), default=str).encode())


def _library(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home(), "Library/Application Support/ys")


def _recorded(usual: Path) -> Folders | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        paths = json.loads((usual / _RECORD).read_bytes())
        return Folders(Path(paths["config"]), Path(paths["state"]))
    return None
