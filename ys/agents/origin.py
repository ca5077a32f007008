"""Finding out whether this process works for an agent that ys started."""

import os

from ys.system import processes

NAME, VALUE = "YS_AGENT", "1"


def started_by_ys() -> bool:
    """Look for the agent's mark here and in ancestors, as an agent may give its MCP servers few variables."""
    if os.environ.get(NAME) == VALUE:
        return True
    marked = processes.TABLE.marked(f"{NAME}={VALUE}")
    parents = {process.pid: process.parent for process in processes.TABLE.processes()}
    pid = os.getppid()
    while pid and pid not in marked:
        pid = parents.pop(pid, 0)
    return pid in marked
