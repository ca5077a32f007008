"""Comparing the work in a worktree with the commit that its run began at."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from ys.errors import Refused
from ys.system.files import MIB
from ys.workspace.git import git_paths
from ys.workspace.snapshot import Snapshot

PATCH_LIMIT = 64 * MIB


class Change(NamedTuple):
    """A changed path, and its lines. A binary file and a nested repository have no counts."""

    path: str
    added: int | None = None
    removed: int | None = None


def _versions(work: Snapshot) -> list[tuple[str, str]]:
    """List each tree or commit that holds some of the work, with its heading in a patch."""
    staged = [(work.staged, "# Staged, and changed again since\n")] if work.staged else []
    left = [(tip, f"# Commit {tip[:12]}, which HEAD has since left\n") for tip in work.left]
    return [(work.files, ""), *staged, *left]


def changed_files(work: Snapshot) -> list[Change]:
    """List the changed paths. One that is changed in several versions has the counts of the first."""
    found: dict[str, Change] = {}
    for version, _ in _versions(work):
        for record in git_paths(work.path, "diff-tree", "-r", "--numstat", work.base, version, env=work.env):
            added, removed, path = record.split("\t", 2)
            found.setdefault(path, Change(path) if added == "-" else Change(path, int(added), int(removed)))
    nested = (Change(folder) for folder in work.nested if folder.removesuffix("/") not in found)
    return sorted([*found.values(), *nested], key=lambda change: change.path)


def new_commits(work: Snapshot) -> list[tuple[str, str]]:
    """List the id and subject of each commit that the run's own commit lacks, oldest first."""
    form = ("--reverse", "--topo-order", "--no-show-signature", "--format=%H %s")
    records = git_paths(work.path, "log", *form, work.head, *work.left, f"^{work.base}", "--")
    return [record.partition(" ")[::2] for record in records]


def patch_of(work: Snapshot, binary: bool) -> str:
    """Write the work as a patch. With `binary`, that holds the content of binary files too."""
    parts, room = [], PATCH_LIMIT
    with TemporaryDirectory(prefix="ys-") as scratch:
        output = Path(scratch, "patch")
        flags = ("--binary" if binary else "--patch", "--find-renames", f"--output={output}")
        for version, heading in _versions(work):
            work.git("diff-tree", "-r", *flags, work.base, version)
            if (room := room - output.stat().st_size) < 0:
                problem = f"The patch is larger than {PATCH_LIMIT // MIB} MiB."
                raise Refused(problem, "List its files instead, or apply the run and read the branch.")
            parts += [heading, os.fsdecode(output.read_bytes())]
    return "".join(parts)
