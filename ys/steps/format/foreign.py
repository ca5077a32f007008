"""Recognising a workflow that was written for another product."""

from ys.steps.format.definition import Problem
from ys.steps.format.document import Node
from ys.text import quoted

_KEYS = ("apiVersion", "jobs")
_ACTIONS = ("start_session", "wait_session", "send_to_session")


def foreign_format(root: Node) -> Problem | None:
    """Return the one problem to report if the file has a key or an action that marks another format."""
    steps = root.get("steps")
    listed = steps.value if steps and isinstance(steps.value, list) else []
    marks = [root.keys[key] for key in _KEYS if key in root.keys]
    marks += [action for step in listed if (action := step.get("action")) and action.value in _ACTIONS]
    if not marks:
        return None
    return marks[0].problem(
        f"{quoted(marks[0].value)} belongs to another product's workflow format, which ys does not read. "
        'For a table of equivalents, see "From other formats" in `man ys-workflow-file`. '
        "For a file to start from: ys workflow new"
    )
