"""`client.workflows`: storing, drawing and running workflows."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from hashlib import sha256
from itertools import islice
from typing import Any, Literal

from ys.app.runs.follow import look_up
from ys.app.schedules.changes import workflow_reference
from ys.app.schedules.warnings import step_warnings
from ys.app.session import Session, refuse_agent
from ys.app.workflow_removal import remove_workflow
from ys.client.access import Part
from ys.client.keywords import read_keywords
from ys.client.results import Result, RunReport
from ys.client.start_run import Ask, start_run
from ys.client.tests import Outlined, Validation, content_of, outline, validate_file
from ys.core.entry import Entry
from ys.core.enums import Status
from ys.core.job import Pin
from ys.errors import Conflict, Refused, option_name
from ys.options import RUN_OPTIONS
from ys.steps import graph, library
from ys.steps.display import draw, mermaid
from ys.steps.format.dead_steps import dead_steps
from ys.steps.format.definition import MAX_PROBLEMS, Definition, Invalid, Problem, shell_lines
from ys.steps.format.document import load
from ys.steps.format.parse import parse_workflow
from ys.steps.library import BUILT_IN, Version
from ys.steps.starters import starter
from ys.store import workflows
from ys.text import quoted


class Workflow(Outlined):
    """One version of a workflow."""

    id: str
    name: str | None
    description: str | None
    version: int
    sha256: str
    built_in: bool
    problem: str | None
    """Why it can no longer be used."""
    new: bool = False
    """After `add`, whether this content had not been stored before."""
    versions: Sequence[dict[str, Any]] = ()
    """After `get`, the `version` and `sha256` of each."""


class Graph(Result, not_in_json=("drawing", "not_started")):
    """A workflow's steps and what each needs, with how each went in a run."""

    id: str
    version: int
    sha256: str
    run: str | None
    steps: list[dict[str, Any]]
    edges: list[dict[str, Any]]
    children: dict[str, dict[str, Any] | None]
    """The `version`, `sha256`, `steps` and `edges` of each workflow below it, or None if it is gone."""
    drawing: str
    not_started: Status | None
    """The run's status, if it has started no step."""


class RemovedWorkflow(Result):
    """A workflow that is no longer stored, and the versions that it had."""

    id: str
    versions: list[int]


class Workflows(Part):
    """The stored and built-in workflows. `ID` names the newest version of one, and `ID@N` version N."""

    def add(self, path: str = "workflow", *, content: str | None = None, dry_run: bool = False) -> Workflow:
        """Validate a file, or `content`, and store it as its workflow's next version, unless it is stored.

        A dry run stores nothing, and returns it as `get` would.
        """
        with self._access.session() as session:
            refuse_agent()  # a schedule that follows the newest version would run it
            written = content_of(path, content)
            definition = _parse(session, written, path)
            id = definition.id
            if id in BUILT_IN:
                raise Conflict(f"{quoted(id)} is a built-in workflow.", "Give yours another id.")
            if dry_run:
                return _as_it_would_be(session, definition, written)
            number, new = workflows.store(session.home, id, written)
            for warning in step_warnings(shell_lines(definition), os.environ.get("PATH", os.defpath)):
                session.warn(warning)
            if (newest := max(workflows.versions(session.home, id))) != number:
                session.warn(
                    f"{option_name('workflow')} {id} still runs the newest version, {newest}. "
                    f"To run this one, give {id}@{number}."
                )
            return _describe(session, id, number, new=new)

    def remove(self, id: str) -> RemovedWorkflow:
        """Remove every version of a workflow, unless something is going to run it. Its history stays."""
        with self._access.session() as session:
            return RemovedWorkflow(id=id, versions=remove_workflow(session, id))

    def new(self, id: str = "my-workflow") -> str:
        """Return a commented file to start a workflow from."""
        with self._access.home():
            return starter("workflow", id)

    def list(self) -> list[Workflow]:
        """List the workflows, each at its newest version."""
        with self._access.session() as session:
            return [_describe(session, id) for id in library.ids(session.home)]

    def get(self, workflow: str, *, sha256: str | None = None) -> Workflow:
        """Return one version, with its steps, its content and the list of all versions.

        `sha256` also finds one that a shared schedule has brought. That has no list of versions.
        """
        with self._access.session() as session:
            version = _load(session, workflow, digest=sha256)
            known = library.versions(session.home, version.id)
            if known.get(version.number) != version.sha256:
                return _unstored(version)
            versions = [{"version": number, "sha256": digest} for number, digest in known.items()]
            details = outline(version.definition, version.content)
            return _describe(session, version.id, version.number, **details, versions=versions)

    def validate(self, path: str = "workflow", *, content: str | None = None) -> Validation:
        """Find every problem in a workflow's file, with `-` in stdin, or in `content`."""
        with self._access.session() as session:
            return validate_file(path, partial(_parse, session), content)

    def graph(
        self,
        workflow: str,
        *,
        run: str | None = None,
        sha256: str | None = None,
        style: Literal["text", "mermaid"] | None = "text",
        width: int | None = None,
    ) -> Graph:
        """Draw the steps as text at most `width` wide, or as Mermaid, with how they went in `run`."""
        with self._access.session() as session:
            entry = look_up(session, run) if run else None
            if entry:
                version, pins = _version_of_run(session, workflow, entry), entry.details.get("workflows", {})
            else:
                version = _load(session, workflow, digest=sha256)
                pins = _pins_with(session, version) if sha256 else {}
            children = _children(session, version.definition, pins)
        definition = version.definition
        steps = entry.details.get("steps") if entry else None
        outcomes = {step["id"]: step for step in steps or []}
        if style == "mermaid":
            drawing = mermaid(definition, steps)
        else:
            drawing = draw(definition, steps, width) if style else ""
        return Graph(
            id=version.id,
            version=version.number,
            sha256=version.sha256,
            run=entry.id if entry else None,
            steps=[step | outcomes.get(step["id"], {}) for step in graph.nodes(definition)],
            edges=graph.edges(definition),
            children=children,
            drawing=drawing,
            not_started=entry.status if entry and not steps else None,
        )

    def run(
        self,
        workflow: str,
        *,
        key: str | None = None,
        attended: bool = False,
        ask: Ask | None = None,
        **options: Any,
    ) -> RunReport:
        """Start a workflow now, with the options of `ys workflow run`.

        `attended` says that the caller will wait for the run, so nobody is notified. A required input that
        has no value goes to `ask`.
        """
        with self._access.session() as session:
            options = read_keywords(options, Workflows.run, RUN_OPTIONS)
            return start_run(session, options | {"workflow": workflow}, key, attended, ask=ask)


def _load(
    session: Session, workflow: str, default_version: int | None = None, digest: str | None = None
) -> Version:
    """Load a version: the content with this SHA-256 if that is here, and else the one that is stored."""
    reference = workflow_reference(workflow)
    id, number = reference["workflow"], reference.get("version", default_version)
    if digest and number:
        with suppress(Refused):
            return library.verified(session.home, id, Pin(version=number, sha256=digest))
    return library.load(session.home, id, number)


def _pins_with(session: Session, version: Version) -> dict[str, Any]:
    """Return the pins of a schedule that is pinned to a version, or else none."""
    targets = (item.schedule.target for item in session.schedules.having("pins") if item.schedule)
    for pins in (each.pins for each in targets if each.kind == "workflow"):
        if version.id in pins and pins[version.id].sha256 == version.sha256:
            return {id: pin.to_json() for id, pin in pins.items()}
    return {}


def _version_of_run(session: Session, workflow: str, run: Entry) -> Version:
    """Load the version that a run used. Refuse a run of another workflow or version, or of a removed one."""
    if (run.kind, run.subject) != ("workflow", workflow.partition("@")[0]):
        fix = "See: ys run list --workflow ID"
        raise Refused(f"Run {run.id} is not of {quoted(workflow)}.", fix, option="run")
    ran = run.details.get("version")
    version = _load(session, workflow, ran, run.details.get("sha256"))
    if ran not in (None, version.number):
        raise Refused(f"Run {run.id} is of {version.id}@{ran}.", f"Leave out the @{version.number}.")
    if run.details.get("sha256", version.sha256) != version.sha256:
        raise Refused(f"Run {run.id} is of a {version.id}@{ran} that has since been removed.")
    return version


def _children(session: Session, top: Definition, pins: dict[str, Any]) -> dict[str, dict[str, Any] | None]:
    """Describe the workflows below one, at their pinned versions or else the newest."""
    home = session.home
    found: dict[str, dict[str, Any] | None] = {}
    pending = top.child_workflows
    while pending:
        if (id := pending.pop()) in found:
            continue
        try:
            version = library.verified(home, id, Pin(**pins[id])) if id in pins else library.load(home, id)
            child = version.definition
        except Refused:
            found[id] = None
            continue
        picture = {"steps": graph.nodes(child), "edges": graph.edges(child)}
        found[id] = {"version": version.number, "sha256": version.sha256, **picture}
        pending += child.child_workflows
    return found


def _describe(session: Session, id: str, number: int | None = None, **more: Any) -> Workflow:
    known = library.known_versions(session.home, id)
    number = number or max(known)
    name = description = problem = None
    try:
        definition = library.load(session.home, id, number).definition
        name, description = definition.name, definition.description
    except Refused as refusal:
        problem = str(refusal)
    return Workflow(
        id=id,
        name=name,
        description=description,
        version=number,
        sha256=known.get(number, ""),  # it may be being removed
        built_in=id in BUILT_IN,
        problem=problem,
        **more,
    )


def _as_it_would_be(session: Session, definition: Definition, content: bytes) -> Workflow:
    digest, known = sha256(content).hexdigest(), library.versions(session.home, definition.id)
    same = [number for number in known if known[number] == digest]
    number = same[-1] if same else max(known, default=0) + 1
    return _unstored(Version(definition.id, number, content), new=not same)


def _unstored(version: Version, new: bool = False) -> Workflow:
    return Workflow(
        id=version.id,
        name=version.definition.name,
        description=version.definition.description,
        version=version.number,
        sha256=version.sha256,
        built_in=False,
        problem=None,
        new=new,
        **outline(version.definition, version.content),
    )


def _parse(session: Session, content: bytes, source: str) -> Definition:
    """Parse a workflow. Raises Invalid, also for a cycle through the stored workflows."""
    home = session.home
    digests = (each for id in library.ids(home) for each in library.versions(home, id).values())
    # Adding a version's original file again restores it, whatever rules have come since.
    definition = parse_workflow(content, source, stored=sha256(content).hexdigest() in digests)
    for chain in library.descendants(session.home, definition):
        if chain[-1] == definition.id:
            message = f"the workflows would run each other in a cycle: {' -> '.join(chain)}."
            raise Invalid(source, [_at_step_that_runs(chain[1], content, source, message)])
        if not library.versions(session.home, chain[-1]):
            session.warn(f"It runs the workflow {quoted(chain[-1])}, which is not stored yet.")
    for problem in islice(dead_steps(definition), MAX_PROBLEMS):
        session.warn(problem.located(source))
    return definition


def _at_step_that_runs(child: str, content: bytes, source: str, message: str) -> Problem:
    """Place a problem at the step that runs the workflow `child`, or else at the top of the file."""
    root = load(content, source, [])
    lists = (node.value for phase in ("steps", "on_failure") if (node := root.get(phase)))
    named = (step.get("workflow") for steps in lists if isinstance(steps, list) for step in steps)
    return next((node for node in named if node and node.value == child), root).problem(message)
