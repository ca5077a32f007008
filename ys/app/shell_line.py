"""Noticing that a shell line cannot work. These are warnings, as only a run can tell for sure."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise

from ys.core.job import CommandTarget
from ys.core.shell import commands, leaves_background_job, program_words
from ys.core.text import quoted, shorten
from ys.system.programs import CannotStart, check_script, locate

_FIRST_WORD = re.compile(r"\s*([A-Za-z0-9_][\w.+-]*)(?=[;&|]|\s*$|\s+[^\s(])")
_POSIX_SHELLS = ("sh", "ash", "dash", "bash", "ksh", "zsh")
_SHELLS = (*_POSIX_SHELLS, "mksh", "posh", "yash", "fish", "csh", "tcsh")
_WITHOUT_BOTH_STREAMS = ("dash", "posh", "yash")
"""The shells that read `&>` as `&` and then `>`."""
_DETACHING = re.compile(
    r"setsid (?!(?:-\S+ )*(?:-[cf]*w|--wait))|screen (?:\S+ ){0,4}?-[A-Za-z]*(?:dm|md|d -m)"
    r"|tmux new(?:-session)? (?:\S+ ){0,4}?-[A-Za-z]*d"
)
_UNSEEN = "so ys does not see its result, and a failure counts as success"


def unknown_first_word(target: CommandTarget, folder: str, env: Mapping[str, str]) -> str | None:
    """The shell is asked, since it knows its own words."""
    shell, word = target.words()[0], _FIRST_WORD.match(target.command or "")
    if not word or os.path.basename(shell) not in _POSIX_SHELLS or shutil.which(word[1], path=env["PATH"]):
        return None
    quiet = subprocess.DEVNULL
    with suppress(OSError, subprocess.TimeoutExpired):
        asked = [shell, "-c", f"command -v {word[1]}"]
        if subprocess.call(asked, cwd=folder, env=env, stdin=quiet, stdout=quiet, stderr=quiet, timeout=2):
            return (
                f"{shell} cannot find {quoted(word[1])}, so the command is likely to fail. "
                "Check the name; your terminal's aliases and functions are not there in a run."
            )
    return None


def bad_syntax(target: CommandTarget) -> str | None:
    """With -n a shell reads the line and runs none of it."""
    shell = target.words()[0]
    if not target.command or os.path.basename(shell) not in _POSIX_SHELLS:
        return None
    with suppress(OSError, subprocess.TimeoutExpired):
        asked = [shell, "-n", "-c", target.command]
        read = subprocess.run(asked, stdin=subprocess.DEVNULL, capture_output=True, timeout=2)
        if read.returncode:
            said = shorten(" ".join(read.stderr.decode(errors="replace").split()), 200)
            return f"The command is likely to fail, as its shell cannot read it: {said}"
    return None


def background_warning(argv: Sequence[str], path: str) -> str | None:
    """Warn if the program, or a shell line that it is given, leaves its work running in the background."""
    if argv and _DETACHING.match(" ".join([os.path.basename(argv[0]), *argv[1:]])):
        return (
            f"{os.path.basename(argv[0])} puts the work in the background, {_UNSEEN}. "
            "Leave it out: a run needs no terminal."
        )
    for shell, text in _shell_lines(argv):
        real = (
            os.path.basename(os.path.realpath(shutil.which(shell, path=path) or shell))
            if "&>" in text
            else ""
        )
        line = list(commands(text, redirects_both=real not in _WITHOUT_BOTH_STREAMS))
        if any(command.end == "&>" for command in line):
            return (
                f"{shell} reads &> as & and then >. That puts the work in the background, {_UNSEEN}. "
                "Write >FILE 2>&1 instead, or use bash with --shell."
            )
        if leaves_background_job(line):
            return f"An & puts the work in the background, {_UNSEEN}. Remove it, or follow it with: wait $!"
        for command in line:
            if warning := background_warning(program_words(command.words), path):
                return warning
    return None


def _shell_lines(argv: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield the shell and the line of a `SHELL -c LINE`, also behind a wrapper such as nice or flock."""
    if argv and os.path.basename(argv[0]) in ("ssh", "docker", "podman", "kubectl", "echo"):
        return
    shell = None
    for word, following in pairwise(argv):
        if os.path.basename(word) in _SHELLS:
            shell = word
        elif re.fullmatch(r"-[a-z]*c[a-z]*", word) and (shell or os.path.basename(argv[0]) == "flock"):
            yield shell or "/bin/sh", following
            return


def script_warnings(target: CommandTarget, folder: str, path: str) -> Iterator[str]:
    """Warn of each script that the shell line starts by its path, and whose #! line cannot work."""
    for command in commands(target.command or ""):
        program = next(iter(program_words(command.words)), "")
        if program == "cd" and command.words[1:]:
            folder = os.path.join(folder, os.path.expanduser(command.words[-1]))
        if "/" not in program:
            continue
        try:
            file = locate(os.path.expanduser(program), folder, path)
        except CannotStart:
            continue  # the line may make it first
        try:
            check_script(os.path.normpath(file), folder, path, through_shell=True)
        except CannotStart as error:
            yield f"The command is likely to fail, as {error}."
