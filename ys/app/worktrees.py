"""The worktrees that runs have left: finding them, applying their work, and removing them."""

import json
import os
import re
from contextlib import AbstractContextManager
from typing import NamedTuple

from ys.app.fleet.reading import is_from_another_device
from ys.app.session import Session, refuse_agent
from ys.core.entry import Entry
from ys.engine.inspection import current
from ys.errors import Conflict, Error, NotFound, Refused, option_name
from ys.store import database, entries
from ys.text import plural, printable, quoted
from ys.workspace import branches
from ys.workspace.changes import changed_files
from ys.workspace.snapshot import Snapshot, repository_of, take_snapshot
from ys.workspace.worktree import remove_worktree, worktrees_folder

_FOLDER_NAME = re.compile(r".*-([0-9a-f]{12})", re.DOTALL)


class KeptWorktree(NamedTuple):
    """A worktree that a run has left, as it is now."""

    run_id: str
    path: str
    files: list[str]
    """The changed paths."""
    applied: str | None
    """The branch that holds all its work, if it has been applied."""
    unsaved: str | None = None
    """Why removing it would lose work. None if it would not."""
    problem: str | None = None
    """Why it cannot be read, in which case it has no `files`."""


class RunWorktree(NamedTuple):
    """A run's worktree, and its entry unless that has been pruned."""

    run_id: str
    path: str
    entry: Entry | None
    used_by: str | None
    """The run that may still change it: its own, or one that resumes that."""

    def snapshot(self, store: bool = False) -> AbstractContextManager[Snapshot]:
        """Read its work, for the length of a block."""
        return take_snapshot(self.path, self.entry.details.get("commit") if self.entry else None, store)


class Application(NamedTuple):
    """What a run's work was applied as. The field names are the stored format."""

    branch: str
    commit: str
    fingerprint: str


def kept_worktrees(session: Session) -> list[KeptWorktree]:
    """List the worktrees of runs that are over, oldest first. One that cannot be read has a `problem`."""
    found = [_with_entry(session, run_id, path) for run_id, path in _folders(session).items()]
    found.sort(key=lambda each: (each.entry.created_at if each.entry else 0, each.run_id))
    return [_inspect(session, each) for each in found if not each.used_by]


def find_worktree(session: Session, run: str) -> RunWorktree:
    """Find a run's worktree by the run's id or a start of it, or say why there is none."""
    folders = _folders(session)
    ids = {run_id for run_id in folders if run and run_id.startswith(run.lower())}
    try:
        entry = entries.find(session.db, run)
    except NotFound:
        if not ids:
            raise
    else:
        entry = current(session.home, entry)
        # A run that resumes another works in that one's worktree.
        owner = next((id for id, path in folders.items() if path == entry.details.get("worktree")), entry.id)
        if not ids and owner not in folders:
            raise _no_worktree(session, entry)
        ids.add(owner)
    if len(ids) > 1:
        raise Refused(f"{quoted(run)} is the start of several runs' ids.", "Type more of it.")
    (run_id,) = ids
    return _with_entry(session, run_id, folders[run_id])


def run_in(session: Session, path: str) -> Entry | None:
    """Return the open run that has resumed a run in this worktree, or waits to."""
    for other in entries.open_resumes(session.db):
        resumed = entries.get(session.db, other.details["rerun_of"])
        paths = (other.details.get("worktree"), resumed and resumed.details.get("worktree"))
        if path in paths and current(session.home, other).is_open:
            return other
    return None


def apply_worktree(session: Session, run: str, branch: str | None) -> tuple[RunWorktree, Application, bool]:
    """Put a run's work on a new branch, unless it is on one. The last value says whether one was created."""
    refuse_agent()
    if branch is not None:
        branches.check_name(branch)
    found = _find_idle(session, run)
    with found.snapshot(store=True) as work:
        if work.nested:
            _warn_of_nested(session, work)
        if work.is_at_base and not work.left:
            raise Refused(f"Run {found.run_id} has no changes to apply in its worktree, {found.path}.")
        earlier = _application(session, found.run_id)
        holding = _holding(work, earlier)
        if earlier and holding and branch in (None, *holding):
            return found, earlier._replace(branch=branch or holding[0]), False
        if earlier and holding:
            commit = earlier.commit
        else:
            name = f" ({printable(found.entry.name)})" if found.entry else ""
            commit = branches.commit_work(work, f"run {found.run_id}{name}")
        branch = branch or branches.free_name(found.path, f"ys/{found.run_id}")
        branches.create_branch(found.path, branch, commit)
        if earlier and not holding:
            session.warn(f"It was applied before, but {_unsaved(work, earlier)}.")
        if work.left and commit not in work.left:
            tips = ", ".join(tip[:12] for tip in work.left)
            session.warn(f"Commits that HEAD had left are in the branch's history, but not its files: {tips}")
    made = Application(branch, commit, work.fingerprint)
    with session.writing(wait_for_daemon=False) as ctx:
        database.set_fact(ctx.db, f"applied {found.run_id}", json.dumps(made._asdict()))
    return found, made, True


def _warn_of_nested(session: Session, work: Snapshot) -> None:
    names = ", ".join(map(quoted, work.nested))
    session.warn(f"A branch cannot hold another repository, so these stay in the worktree: {names}")
    for change in changed_files(work):
        if f"{change.path}/" in work.nested:
            session.warn(
                f"The branch moves {quoted(change.path)} to a commit that only the worktree may have. "
                f"Before you merge or clean up, push it from {printable(f'{work.path}/{change.path}')}"
            )


def clean_worktrees(
    session: Session, runs: tuple[str, ...], force: bool, dry_run: bool
) -> tuple[list[KeptWorktree], list[KeptWorktree]]:
    """Remove the worktrees of these runs, or else all applied ones. Return those removed, and the others.

    Only those that were considered are returned. Without `force`, none is removed if one would lose work.
    """
    if runs:
        named = {found.run_id: found for found in (_find_idle(session, run) for run in runs)}
        chosen, others = [_inspect(session, found) for found in named.values()], []
    else:
        kept = kept_worktrees(session)
        chosen = [each for each in kept if each.applied]
        others = [each for each in kept if not each.applied]
    if dry_run:
        return chosen, others
    refuse_agent()
    for each in chosen:
        if each.unsaved and not force:
            problem = f"Removing the worktree of run {each.run_id} would lose work: {each.unsaved}."
            raise Conflict(problem, "Nothing was removed.", option="force")
    for done, each in enumerate(chosen):
        try:
            remove_worktree(session.home.state, each.path, repository_of(each.path))
        except (Error, OSError) as error:
            before = f"\n{plural(done, 'worktree')} had been removed before it." if done else None
            raise Refused(f"The worktree of run {each.run_id} was not removed: {error}", before) from None
    return chosen, others


def _folders(session: Session) -> dict[str, str]:
    """Return the path of each worktree by its run's id."""
    folders = {}
    for path in worktrees_folder(session.home.state).glob("*"):
        if (match := _FOLDER_NAME.fullmatch(path.name)) and os.path.isdir(path):
            folders[match[1]] = str(path)
    return folders


def _with_entry(session: Session, run_id: str, path: str) -> RunWorktree:
    stored = entries.get(session.db, run_id)
    entry = stored and current(session.home, stored)
    user = entry if entry and entry.is_open else run_in(session, path)
    return RunWorktree(run_id, path, entry, user.id if user else None)


def _find_idle(session: Session, run: str) -> RunWorktree:
    found = find_worktree(session, run)
    if found.used_by:
        problem = f"Run {found.used_by} is not over, and may still change its worktree."
        raise Conflict(problem, f"To wait for it: ys run wait {found.used_by}")
    return found


def _no_worktree(session: Session, entry: Entry) -> NotFound:
    if earlier := _application(session, entry.id):
        why = f"It was applied as the branch {quoted(earlier.branch)}, and then removed."
    elif path := entry.details.get("worktree"):
        why = f"{path} has been deleted."
    elif is_from_another_device(session.home, entry):
        return NotFound(f"Run {entry.id} ran on {entry.device}, where any worktree stays.", "Ask there.")
    elif "commit" in entry.details:
        why = "It changed nothing, so none was kept."
    elif entry.is_open:
        why = f"It is {entry.status}, and has made none so far."
    else:
        why = f"Only a run that starts with {option_name('worktree')} has one."
    return NotFound(f"Run {entry.id} has no worktree. {why}")


def _application(session: Session, run_id: str) -> Application | None:
    stored = database.fact(session.db, f"applied {run_id}")
    return Application(**json.loads(stored)) if stored else None


def _holding(work: Snapshot, earlier: Application | None) -> list[str]:
    """List the branches that hold the work as it is now, first the one that it was applied as."""
    if not earlier or earlier.fingerprint != work.fingerprint:
        return []
    return sorted(branches.branches_with(work.path, earlier.commit), key=lambda name: name != earlier.branch)


def _unsaved(work: Snapshot, earlier: Application | None) -> str:
    """Say why no branch holds the work."""
    if not earlier:
        return "it has not been applied"
    if earlier.fingerprint != work.fingerprint:
        return f"it has changed since it was applied as {quoted(earlier.branch)}"
    return f"its branch {quoted(earlier.branch)} has been deleted or moved"


def _inspect(session: Session, found: RunWorktree) -> KeptWorktree:
    earlier = _application(session, found.run_id)
    try:
        with found.snapshot() as work:
            kept = KeptWorktree(found.run_id, found.path, [each.path for each in changed_files(work)], None)
            if work.nested:
                return kept._replace(unsaved=f"{quoted(work.nested[0])} in it is a repository of its own")
            if holding := _holding(work, earlier):
                return kept._replace(applied=holding[0])
            return kept if work.is_empty else kept._replace(unsaved=_unsaved(work, earlier))
    except (Error, OSError) as error:
        return KeptWorktree(found.run_id, found.path, [], None, "git cannot read it", str(error))
