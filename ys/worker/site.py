"""All that a test or workflow draws on in its workspace. It is what the step engine's `check` asks."""

import os
import shlex
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path

from ys.core.job import Job, WorkflowTarget
from ys.errors import Refused
from ys.steps.definition import Definition
from ys.steps.host import AgentChoice, Facts, PullRequest
from ys.store import approvals
from ys.store.config import Config
from ys.store.database import open_for_reading
from ys.store.home import Home
from ys.text import quoted
from ys.worker import library
from ys.worker.pull_request import open_pull_request
from ys.worker.suite import SmokeFile, find_test
from ys.workspace.checkouts import Workspace
from ys.workspace.environment import read_env_file
from ys.workspace.git import GitFailed, git


class Site:
    def __init__(
        self,
        home: Home,
        config: Config,
        job: Job,
        workspace: Workspace,
        commit: str | None,
        env: Mapping[str, str],
        attended: bool = False,
    ) -> None:
        """With a `commit`, the tests are read from it."""
        self.home, self.config, self.job, self.workspace = home, config, job, workspace
        self.commit, self.env, self.attended = commit, env, attended
        self.root = workspace.path
        """Where the steps run."""
        self._versions = library.pinned(home, job.target) if isinstance(job.target, WorkflowTarget) else {}

    @cached_property
    def facts(self) -> Facts:
        project, env_file = self.workspace.project, self.workspace.settings(self.config).env_file
        return Facts(
            project_name=os.path.basename(project),
            project_root=Path(project),
            workspace_name=self.workspace.name,
            workspace_branch=self._branch(),
            workspace_path=Path(self.root),
            environment=self.env,
            test_environment=read_env_file(Path(project, os.path.expanduser(env_file))) if env_file else {},
            attended=self.attended,
        )

    def _branch(self) -> str:
        """The workspace's, unless --worktree names another."""
        if self.job.worktree:
            with suppress(GitFailed):
                git(self.workspace.path, "show-ref", "--verify", "--quiet", f"refs/heads/{self.job.worktree}")
                return self.job.worktree
        return self.workspace.branch

    def file(self, id: str) -> SmokeFile:
        return find_test(id, self.workspace, self.commit)

    def unapproved(self, file: SmokeFile) -> str | None:
        """Why this content has to be read first, to follow the test's name."""
        with closing(open_for_reading(self.home)) as db:
            if approvals.is_approved(db, self.workspace.project, file.id, file.sha256):
                return None
            known = approvals.last_approved(db, self.workspace.project, file.id)
        return "is not approved yet" if known is None else "has changed since it was approved"

    def hindrance(self, file: SmokeFile) -> str | None:
        """Why a run of it has to wait for a person."""
        asks = self.workspace.settings(self.config).ask_every_time
        return self.unapproved(file) or ("needs approval at each run (ask_every_time)" if asks else None)

    def why_it_waits(self, file: SmokeFile) -> str | None:
        why = self.hindrance(file)
        return why and f"the test {quoted(file.id)} {why}; read it with `ys approve {file.id}`"

    def test(self, id: str) -> Definition:
        file = self.file(id)
        definition = file.definition
        if self.attended or not (why := self.hindrance(file)):
            return definition
        if not self.unapproved(file):
            raise Refused(f"{quoted(id)} {why}, so only a person can run this, at a terminal with --wait.")
        where = [
            "--workspace",
            self.workspace.path,
            *(["--worktree", ref] if (ref := self.job.worktree) else []),
        ]
        raise Refused(f"{quoted(id)} {why}. Read it with `{shlex.join(['ys', 'approve', id, *where])}`.")

    def version(self, id: str) -> library.Version:
        if id not in self._versions:
            self._versions[id] = library.load(self.home, id)
        return self._versions[id]

    def workflow(self, id: str) -> Definition:
        return self.version(id).definition

    def pull_request(self) -> PullRequest:
        return open_pull_request(self.workspace, self.facts.workspace_branch, self.env)

    def check_agent(self, choice: AgentChoice) -> None:
        from ys.worker.prompting import check_choice

        check_choice(choice, self.config, dict(self.env))
