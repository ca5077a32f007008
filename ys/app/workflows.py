"""Checking and storing a workflow's file."""

from typing import Any

from ys.agents.slots import AgentSlot
from ys.app.session import Session, refuse_agent
from ys.core.job import WorkflowTarget
from ys.errors import Refused
from ys.steps import library
from ys.steps.format.definition import Definition, Invalid, Problem
from ys.steps.format.document import load
from ys.steps.format.parse import parse_workflow
from ys.steps.library import BUILT_IN, Version
from ys.steps.smoke_tests import read_file
from ys.store import workflows
from ys.text import quoted


def validate(session: Session, content: bytes, source: str) -> Definition:
    """Raises Invalid, also for a cycle through the stored workflows."""
    definition = parse_workflow(content, source)
    for chain in library.descendants(session.home, definition):
        if chain[-1] == definition.id:
            message = f"the workflows would run each other in a cycle: {' -> '.join(chain)}."
            raise Invalid(source, [_at_step_that_runs(chain[1], content, source, message)])
        if not library.versions(session.home, chain[-1]):
            session.warn(f"It runs the workflow {quoted(chain[-1])}, which is not stored yet.")
    return definition


def _at_step_that_runs(child: str, content: bytes, source: str, message: str) -> Problem:
    root = load(content, source, [])
    lists = (node.value for phase in ("steps", "on_failure") if (node := root.get(phase)))
    named = (step.get("workflow") for steps in lists if isinstance(steps, list) for step in steps)
    return next((node for node in named if node and node.value == child), root).problem(message)


def add(session: Session, path: str) -> tuple[Version, bool]:
    """The version that has the file's content, and whether it is new."""
    refuse_agent()  # a schedule that follows the newest version would run it
    content = read_file(path)
    id = validate(session, content, path).id
    if id in BUILT_IN:
        raise Refused(f"{quoted(id)} is a built-in workflow. Give yours another id.")
    number, new = workflows.store(session.home, id, content)
    if (newest := max(workflows.versions(session.home, id))) != number:
        session.warn(
            f"--workflow {id} still runs the newest version, {newest}. To run this one, give {id}@{number}."
        )
    return Version(id, number, content), new


def refuse_deadlock(session: Session, target: WorkflowTarget) -> None:
    """Refuse to let an agent wait for agent steps while it holds the last place that they could have."""
    from ys.agents import started_by_ys

    home, limit = session.home, session.config.max_agents
    if not started_by_ys() or AgentSlot(home.state, limit).any_free():
        return
    top = library.load(home, target.workflow, target.version).definition
    below = [library.load(home, chain[-1]).definition for chain in library.descendants(home, top)]
    if any(step.action == "agent" for definition in [top, *below] for step in definition.steps):
        raise Refused(
            f"An agent cannot wait for {quoted(top.id)} now: its agent steps need one of {limit} places "
            "(max_agents), and none is free. Leave out --wait."
        )


def summary(session: Session, id: str, number: int | None = None) -> dict[str, Any]:
    """Also of a version that can no longer be used, with the reason as its `problem`."""
    known = library.versions(session.home, id)
    number = number or max(known)
    facts = {"id": id, "name": None, "description": None, "version": number, "sha256": known[number]}
    facts |= {"built_in": id in BUILT_IN, "problem": None}
    try:
        definition = library.load(session.home, id, number).definition
    except Refused as refusal:
        return facts | {"problem": str(refusal)}
    return facts | {"name": definition.name, "description": definition.description}
