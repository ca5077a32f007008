"""Running a job whose target is a prompt."""

import shlex
import threading
import time

from ys import agents
from ys.agents.prompts import Write, custom_agents, task_of_target
from ys.agents.slots import POLL, AgentSlot
from ys.core.job import PromptTarget
from ys.core.result import RunResult
from ys.worker.assignment import WorkerSpec


def run_prompt(task: WorkerSpec, write: Write, stop: threading.Event) -> RunResult:
    target, config = task.job.target, task.config
    assert isinstance(target, PromptTarget)
    asked = task_of_target(target, config, task.env)
    with AgentSlot(task.home.state, config.max_agents) as slot:
        if not slot.take():
            write(f"[ys: {slot.waiting}]\n".encode())
            while not (stop.is_set() or slot.take()):
                time.sleep(POLL)  # stop.wait() could deadlock with the signal handler that sets it
        outcome = agents.run(asked, custom_agents(config), task.cwd, task.env, write, stop)
    if task.job.worktree and (resume := outcome.details["resume"]):
        # A clean worktree is removed, and some agents find a conversation only from its folder.
        resume = f"mkdir -p {shlex.quote(task.cwd)} && {resume}"
        return outcome._replace(details=outcome.details | {"resume": resume})
    return outcome
