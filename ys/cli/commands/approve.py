"""`ys approve`."""

import click

from ys.cli.common import json_option, open_client
from ys.cli.options import flag_options
from ys.cli.render.output import say, show_json
from ys.errors import Refused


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
    from ys.cli.prompts import review_proposals, review_test

    client = open_client()
    if as_json:
        proposals = [
            each
            for each in client.approvals.proposals()
            if reference is None or reference == each.name or each.id.startswith(reference)
        ]
        show_json([*client.approvals.tests(reference), *proposals])
        return
    if why := client.approvals.why_cannot_approve():
        raise Refused(why)
    answers, proposed = [], 0
    if not (reference and (workspace or worktree)):
        answers = [review_test(client, test) for test in client.approvals.tests(reference)]
        proposed = review_proposals(client, reference)
    if reference and not (answers or proposed):
        test = client.approvals.test(reference, workspace=workspace, worktree=worktree)
        if test.approved and not (test.runs or test.schedules):
            say(f"The test {reference} is approved as it stands, and nothing waits for it.")
        else:
            answers.append(review_test(client, test))
    elif not (answers or proposed):
        say("Nothing waits for approval. To approve a test before its first run: ys approve ID")
    if not all(answers):
        raise click.exceptions.Exit(1)
