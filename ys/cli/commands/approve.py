"""`ys approve`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from ys.cli.common import here, json_option, open_session
from ys.cli.options import flag_options
from ys.cli.render.output import say, show_json
from ys.errors import Refused

if TYPE_CHECKING:
    from ys.app.approvals.tests import Request
    from ys.app.session import Session


@click.command()
@click.argument("reference", metavar="[ID]", required=False)
@flag_options(["workspace", "worktree"])
@json_option
def approve(reference: str | None, workspace: str | None, worktree: str | None, as_json: bool) -> None:
    """Read a test, or an agent's proposal, and approve it.

    ID is a test, a schedule, a waiting run or a proposal. Without it you are asked about all that waits.
    It needs a terminal; --json only lists what waits.

    Approval guards against accidents. It is no sandbox: an approved test can do all that you can.
    """
    from ys.app.approvals import tests
    from ys.cli.prompts import cannot_ask, review
    from ys.cli.proposals import pending_json, review_proposals

    session = open_session()
    if as_json:
        proposals = [
            each
            for each in pending_json(session)
            if reference is None or reference == each["name"] or each["id"].startswith(reference)
        ]
        show_json([*(request.to_json() for request in tests.waiting(session, reference)), *proposals])
        return
    if why := cannot_ask():
        raise Refused(why)
    placed = reference and (workspace or worktree)
    requests = [] if placed else tests.waiting(session, reference)
    answers = [review(session, request) for request in requests]
    proposed = 0 if placed else review_proposals(session, reference)
    if reference and (request := _named(session, reference, workspace, worktree, bool(requests or proposed))):
        if request.approved and not (request.runs or request.schedules):
            say(f"The test {reference} is approved as it stands, and nothing waits for it.")
        else:
            answers.append(review(session, request))
    elif not (requests or proposed):
        say("Nothing waits for approval. To approve a test before its first run: ys approve ID")
    if not all(answers):
        raise click.exceptions.Exit(1)


def _named(
    session: Session, id: str, where: str | None, ref: str | None, found_elsewhere: bool
) -> Request | None:
    """The workspace's test of that id, unless something that waits has answered to it."""
    from ys.app.approvals.tests import request_for
    from ys.steps.smoke_tests import find_test
    from ys.workspace.checkouts import find

    if found_elsewhere:
        return None
    workspace = find(where, here())
    file = find_test(id, workspace, workspace.commit_of(ref) if ref else None)
    return request_for(session, workspace, file)
