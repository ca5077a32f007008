"""`client.tests`, and what it shares with `client.workflows`: outlining and validating a file."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict
from itertools import islice
from typing import Any

from ys.app.approvals.tests import workspaces_with_tests
from ys.app.session import Session
from ys.client.access import Part, current_folder
from ys.client.keywords import read_keywords
from ys.client.results import Result, RunReport
from ys.client.start_run import Ask, Review, required_inputs, start_run
from ys.errors import Refused
from ys.options import RUN_OPTIONS
from ys.steps import smoke_tests
from ys.steps.display import listing
from ys.steps.format.dead_steps import dead_steps
from ys.steps.format.definition import MAX_BYTES, MAX_PROBLEMS, Definition, Invalid, Problem
from ys.steps.format.parse import parse_test
from ys.steps.smoke_tests import SmokeFile
from ys.steps.starters import starter
from ys.store import approvals
from ys.text import printable
from ys.workspace import checkouts


class Validation(Result):
    """Whether the file of a test or a workflow is valid."""

    file: str
    id: str | None
    valid: bool
    problems: list[str]
    """Each as `file:line:column: message`."""
    diagnostics: list[dict[str, Any]]
    """The `line`, `column`, `message` and `severity` of each problem (`error`) and dead step (`warning`)."""


class Outlined(Result, not_in_json=("listing",)):
    """The attributes that a test or a workflow has only when it comes from `get`."""

    timeout: float | None = None
    inputs: Sequence[dict[str, Any]] = ()
    steps: Sequence[dict[str, Any]] = ()
    content: str = ""
    listing: str = ""
    """All that it does, as text to read."""


class SmokeTest(Outlined, not_in_json=("needs_inputs",)):
    """A smoke test of a workspace."""

    id: str
    name: str | None
    description: str | None
    version: int | None
    state: str
    """`approved`, `new`, `changed`, `invalid` or `needs-newer-ys`."""
    file: str
    sha256: str
    approved: bool
    problems: list[str]
    needs_inputs: bool
    """Whether it has a required input with no default."""


class Tests(Part):
    """The smoke tests in the .yardsort/tests/ of a workspace, by default the current one."""

    def folder(self, workspace: str | None = None) -> tuple[str, str]:
        """Return the workspace's path, and the folder in it that holds its tests."""
        with self._access.home():
            return checkouts.find(workspace, current_folder()).path, smoke_tests.FOLDER

    def workspaces(self) -> Sequence[str]:
        """List the known workspaces that have tests: those of schedules, approvals, the config and here."""
        with self._access.session() as session:
            return workspaces_with_tests(session, current_folder())

    def list(self, workspace: str | None = None) -> list[SmokeTest]:
        """List the tests by id, the invalid ones too."""
        with self._access.session() as session:
            place = checkouts.find(workspace, current_folder())
            files = sorted(smoke_tests.files(place), key=lambda file: file.id)
            return [_describe(session, place, file, files) for file in files]

    def get(self, id: str, workspace: str | None = None) -> SmokeTest:
        """Return one test, with its steps and content."""
        with self._access.session() as session:
            place = checkouts.find(workspace, current_folder())
            file = smoke_tests.find_test(id, place)
            return _describe(session, place, file, [], **outline(file.definition, file.content))

    def validate(self, path: str) -> Validation:
        """Find every problem in a test's file, or with `-` in stdin."""
        with self._access.home():
            return validate_file(path, parse_test)

    def new(self, id: str = "my-test") -> str:
        """Return a commented file to start a test from."""
        with self._access.home():
            return starter("test", id)

    def run(
        self,
        test: str,
        *,
        key: str | None = None,
        attended: bool = False,
        review: Review | None = None,
        ask: Ask | None = None,
        **options: Any,
    ) -> RunReport:
        """Start a test now, with the options of `ys test run`.

        `attended` says that the caller will wait for the run, so nobody is notified. A test that is not
        approved goes to `review`. Without that or a terminal, its run waits for `ys approve`, or is refused
        if attended. A required input that has no value goes to `ask`.
        """
        with self._access.session() as session:
            options = read_keywords(options, Tests.run, RUN_OPTIONS)
            return start_run(session, options | {"test": test}, key, attended, review, ask)


def _describe(
    session: Session, workspace: checkouts.Workspace, file: SmokeFile, others: list[SmokeFile], **more: Any
) -> SmokeTest:
    parsed = None if isinstance(file.parsed, Invalid) else file.parsed
    problems = list(file.parsed.problems) if isinstance(file.parsed, Invalid) else []
    if twin := next((each for each in others if each.id == file.id and each is not file), None):
        problems.append(f"{twin.source} has the same id.")
    approved = bool(parsed) and approvals.is_approved(session.db, workspace.project, file.id, file.sha256)
    if problems or not parsed:
        state = "invalid"
    elif not parsed.runnable:
        state = "needs-newer-ys"
    elif approved:
        state = "approved"
    else:
        state = "changed" if approvals.last_approved(session.db, workspace.project, file.id) else "new"
    return SmokeTest(
        id=file.id,
        name=parsed.name if parsed else None,
        description=parsed.description if parsed else None,
        version=parsed.version if parsed else None,
        state=state,
        file=file.source,
        sha256=file.sha256,
        approved=approved,
        problems=problems,
        needs_inputs=bool(parsed and required_inputs(parsed)),
        **more,
    )


def outline(definition: Definition, content: bytes) -> dict[str, Any]:
    """Return the attributes of `Outlined` for a test or a workflow."""
    return {
        "timeout": definition.timeout,
        "inputs": list(map(asdict, definition.inputs)),
        "steps": [
            {"id": step.id, "action": step.action, "phase": step.phase, "needs": step.needs}
            for step in definition.steps
        ],
        "content": content.decode("utf-8-sig"),
        "listing": listing(definition),
    }


def content_of(path: str, text: str | None) -> bytes:
    """Return `text` if it is given, and else read a file, or stdin for `-`."""
    if text is not None:
        return text.encode(errors="surrogatepass")  # the parser names any bytes that are not UTF-8
    return sys.stdin.buffer.read(MAX_BYTES + 1) if path == "-" else smoke_tests.read_file(path)


def validate_file(
    path: str, parse: Callable[[bytes, str], Definition], text: str | None = None
) -> Validation:
    """Collect the problems that `parse` finds in `text`, or else in a file, or in stdin for `-`."""
    id, errors, warnings = None, [], []
    try:
        definition = parse(content_of(path, text), path)
        id, warnings = definition.id, list(islice(dead_steps(definition), MAX_PROBLEMS))
        if not definition.runnable:
            errors = [Problem(1, 1, f"version {definition.version} of the format takes a newer ys.")]
    except Invalid as invalid:
        errors = invalid.found
    except Refused as refusal:
        errors = [Problem(1, 1, str(refusal))]
    diagnostics = [
        {"line": line, "column": column, "message": printable(message), "severity": severity}
        for severity, found in (("error", errors), ("warning", warnings))
        for line, column, message in found
    ]
    problems = [each.located(path) for each in errors]
    return Validation(file=path, id=id, valid=not errors, problems=problems, diagnostics=diagnostics)
