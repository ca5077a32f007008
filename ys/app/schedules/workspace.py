"""Choosing a job's workspace and folder from its `workspace`, `cwd` and `worktree` options."""

import os
from typing import Any

from ys.app.schedules.changes import Changes, names_target
from ys.core.job import Job
from ys.errors import Refused, option_name
from ys.store.config import Config
from ys.text import quoted
from ys.workspace import checkouts
from ys.workspace.checkouts import Workspace
from ys.workspace.environment import folder_of, full_path


def choose_workspace_and_cwd(
    options: Changes, changes: Changes, base: Job | None, here: str, config: Config
) -> dict[str, Any]:
    """Return the workspace and folder to add to `changes`, which are `options` with absolute paths."""
    if names_target(changes):
        has_steps = any(changes.get(key) is not None for key in ("test", "workflow"))
    else:
        has_steps = bool(base and base.subject)
    needs_one = has_steps or changes.get("worktree", base and base.worktree)
    has_one = changes.get("workspace", base and base.workspace)
    old_folder = folder_of(base, config) if base else None
    cwd = changes.get("cwd")
    if (typed := changes.get("workspace")) is not None:
        workspace = _named(typed, here, old_folder, cwd)
        if cwd:
            cwd = _within(workspace, cwd, options["cwd"])
        elif base and old_folder and "cwd" not in changes:
            cwd = _carried_over(workspace, base, old_folder)
    elif (cwd and (needs_one or has_one)) or (needs_one and not has_one):
        cwd = cwd or old_folder or here
        workspace = _holding(cwd, has_one)
    elif has_steps and base and base.workspace and names_target(changes):
        return {"cwd": base.workspace}
    else:
        return {}
    # Steps run at the top of their workspace, wherever in it the command was typed.
    return {"workspace": workspace.path, "cwd": workspace.path if has_steps or not cwd else cwd}


def _holding(cwd: str, current: str | None) -> Workspace:
    """Find the workspace that holds `cwd`. If the `current` one is not on this device, go by its path."""
    if current and not os.path.isdir(path := full_path(current)):
        absent = Workspace(path, "")
        if absent.subfolder(cwd) is not None:
            return absent
    return checkouts.around(cwd)[0]


def _named(typed: str, here: str, old_folder: str | None, cwd: str | None) -> Workspace:
    """Find the workspace by name. Outside any repository, look from the job's folder."""
    start = cwd or old_folder
    if start and not os.path.isdir(os.path.join(here, typed)) and not checkouts.around(here)[0].in_git:
        here = start if checkouts.around(start)[0].in_git else here
    return checkouts.find(typed, here)


def _within(workspace: Workspace, cwd: str, typed: str) -> str:
    """Find `cwd` in the workspace. A relative one that leads out of it from here is read from its top."""
    for folder in (cwd, os.path.normpath(os.path.join(workspace.path, os.path.expanduser(typed)))):
        if workspace.subfolder(folder) is not None:
            return folder
    raise Refused(
        f"{option_name('cwd')} {quoted(cwd)} is outside the workspace {quoted(workspace.path)}.",
        "Give a folder inside it, or leave one of the two out.",
        option="cwd",
    )


def _carried_over(workspace: Workspace, base: Job, old_folder: str) -> str | None:
    """Find the job's subfolder in the new workspace, if it has one."""
    old = Workspace(full_path(base.workspace), "") if base.workspace else checkouts.around(old_folder)[0]
    folder = os.path.normpath(os.path.join(workspace.path, old.subfolder(old_folder) or "."))
    return folder if os.path.isdir(folder) else None
