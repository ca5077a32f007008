"""Asking git."""

import os
import subprocess
from collections.abc import Mapping

from ys.errors import Refused
from ys.text import printable, quoted, shorten

_OF_ONE_CHECKOUT = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


class GitFailed(Refused):
    pass


def unbound(env: Mapping[str, str]) -> dict[str, str]:
    """Without the variables by which a git hook ties its children to one checkout."""
    return {name: value for name, value in env.items() if name not in _OF_ONE_CHECKOUT}


def git_bytes(folder: str, *arguments: str, feed: bytes = b"") -> bytes:
    """No hook runs, as a hook can come from the repository, where nobody approved it."""
    argv = ["git", "-C", folder, "--no-optional-locks", "-c", f"core.hooksPath={os.devnull}", *arguments]
    try:
        done = subprocess.run(
            argv, input=feed, capture_output=True, env=unbound(os.environ) | {"LC_ALL": "C"}
        )
    except OSError as error:
        raise Refused(
            f"git is needed for {quoted(folder)}, and cannot be started: {error.strerror}"
        ) from None
    if done.returncode:
        said = shorten(printable(done.stderr.decode(errors="replace").strip()), 400)
        raise GitFailed(f"git {arguments[0]} failed in {quoted(folder)}: {said}")
    return done.stdout


def git(folder: str, *arguments: str) -> str:
    return os.fsdecode(git_bytes(folder, *arguments)).removesuffix("\n")


def _cat_file(mode: str, folder: str, commit: str, path: str) -> bytes:
    return git_bytes(folder, "cat-file", mode, "--follow-symlinks", feed=os.fsencode(f"{commit}:{path}\n"))


def size_at(folder: str, commit: str, path: str) -> int | None:
    """The size of a file in a commit, or of what it links to there. None if it is not a file."""
    head = _cat_file("--batch-check", folder, commit, path).partition(b"\n")[0].split()
    return int(head[2]) if head[1] == b"blob" else None


def read_at(folder: str, commit: str, path: str) -> bytes:
    """Read a file for which `size_at` gives a size."""
    return _cat_file("--batch", folder, commit, path).partition(b"\n")[2][:-1]
