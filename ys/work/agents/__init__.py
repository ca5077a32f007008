"""Agent tasks: one non-interactive run of an agent CLI, judged by the agent's own report."""

from ys.work.agents.catalog import BUILT_IN, Custom, check, choose
from ys.work.agents.examples import EXAMPLES, Example, example
from ys.work.agents.origin import started_by_ys
from ys.work.agents.running import run
from ys.work.agents.task import Task

__all__ = [
    "BUILT_IN",
    "EXAMPLES",
    "Custom",
    "Example",
    "Task",
    "check",
    "choose",
    "example",
    "run",
    "started_by_ys",
]
