"""Agent tasks: one non-interactive run of an agent CLI, judged by the agent's own report."""

from ys.agents.catalog import BUILT_IN, check, choose
from ys.agents.examples import EXAMPLES, Example, example
from ys.agents.origin import started_by_ys
from ys.agents.running import run
from ys.agents.task import Task

__all__ = ["BUILT_IN", "EXAMPLES", "Example", "Task", "check", "choose", "example", "run", "started_by_ys"]
