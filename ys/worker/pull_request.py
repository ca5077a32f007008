"""The open pull request of a branch, as `gh` knows it."""

import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress

from ys.errors import Refused
from ys.steps.host import PullRequest
from ys.system.programs import CannotStart, locate
from ys.text import printable, quoted, shorten
from ys.workspace.checkouts import Workspace

ANSWER_WITHIN = 20


def open_pull_request(workspace: Workspace, branch: str, env: Mapping[str, str]) -> PullRequest:
    # Left to itself, gh also finds the pull request of a branch that came from a fork.
    named = [] if branch == workspace.branch else [branch]
    code, answer, complaint = _gh(["pr", "view", *named, "--json", "number,url,title,state"], workspace, env)
    whose = f"the branch {quoted(branch)}" if branch else f"the workspace {quoted(workspace.path)}"
    if code:
        said = shorten(printable(complaint.decode(errors="replace").strip()), 300) or f"exit code {code}"
        raise Refused(f"No open pull request was found for {whose}. gh says: {said}")
    try:
        facts = json.loads(answer)
        found = PullRequest(int(facts["number"]), str(facts["url"]), str(facts["title"]))
    except (ValueError, LookupError, TypeError):
        raise Refused(
            f"`gh` gave no pull request for {whose}, but {quoted(answer.decode(errors='replace'))}."
        ) from None
    if (state := str(facts.get("state", "open")).lower()) != "open":
        raise Refused(f"There is no open pull request for {whose}: #{found.number} is {printable(state)}.")
    return found


def _gh(arguments: list[str], workspace: Workspace, env: Mapping[str, str]) -> tuple[int, bytes, bytes]:
    """Its output goes to files, so that a helper that it leaves behind holds nothing up."""
    plain = {"GH_PROMPT_DISABLED": "1", "GH_FORCE_TTY": "", "CLICOLOR_FORCE": "0", "NO_COLOR": "1"}
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        try:
            process = subprocess.Popen(
                [locate("gh", workspace.path, env["PATH"]), *arguments],
                cwd=workspace.path,
                env={**env, **plain},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        except (CannotStart, OSError) as error:
            raise Refused(f"The pr.* variables need gh, GitHub's command line, but {error}.") from None
        try:
            process.wait(ANSWER_WITHIN)
        except subprocess.TimeoutExpired:
            raise Refused(f"`gh` gave no answer about the pull request in {ANSWER_WITHIN} seconds.") from None
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        out.seek(0)
        err.seek(0)
        return process.returncode, out.read(), err.read()
