"""Starting a schedule from a ready-made agent task."""

import os
from typing import Any

from ys.app.changes import Changes, flag
from ys.app.session import Session
from ys.core.errors import BadValue
from ys.core.times.reading import KINDS
from ys.work.agents import example
from ys.work.prompting import choose_agent


def with_example(session: Session, name: str, changes: Changes) -> dict[str, Any]:
    """The example's settings, less those that `changes` has its own for."""
    chosen = example(name)
    for key in ("argv", "command", "workflow", "test"):
        if changes.get(key) is not None:
            raise BadValue(f"--example and {flag(key)} each say what to run. Give only one.")
    path = (changes.get("env") or {}).get("PATH") or os.environ.get("PATH", os.defpath)
    agent = choose_agent(changes.get("agent"), session.config, path)
    settings: dict[str, Any] = {"name": chosen.name, "agent": agent, "allow_tool": chosen.tools_for(agent)}
    if changes.get("prompt_file") is None:
        settings["prompt"] = chosen.prompt
    if all(changes.get(key) is None for key in (*KINDS, "in", "on_start")):
        settings |= chosen.timing
    return {**settings, **changes}
