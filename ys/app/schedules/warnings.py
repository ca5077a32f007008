"""Noticing what lets a job run, but probably not as its author means. No warning shows a variable's value."""

import os
import re
import shlex
import shutil
import stat
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise

from ys.core.job import CommandTarget, Job
from ys.core.schedule import Schedule
from ys.core.shell import Command, assigned_value, commands, expands, leaves_background_job, program_words
from ys.errors import Refused, option_name
from ys.service.macos_access import privacy_warnings
from ys.system.programs import CannotStart, check_script, locate
from ys.text import quoted, shorten
from ys.workspace.environment import Variable, full_path, read_variables

_FIRST_WORD = re.compile(r"\s*([A-Za-z0-9_][\w.+-]*)(?=[;&|]|\s*$|\s+[^\s(])")
_POSIX_SHELLS = ("sh", "ash", "dash", "bash", "ksh", "zsh")
_SHELLS = (*_POSIX_SHELLS, "mksh", "posh", "yash", "fish", "csh", "tcsh")
_WITHOUT_BOTH_STREAMS = ("dash", "posh", "yash")
"""The shells that read `&>` as `&` and then `>`."""
_DETACHING = re.compile(
    r"(?:(?:nohup|nice|ionice|env|exec|time|caffeinate) (?:(?:-\S+|\d+|\w+=\S*) ){0,8}){0,4}"
    r"(?P<detaches>setsid (?!(?:-\S+ )*(?:-[cf]*w|--wait))|screen (?:\S+ ){0,4}?-[A-Za-z]*(?:dm|md|d -m)"
    r"|tmux new(?:-session)? (?:\S+ ){0,4}?-[A-Za-z]*d)"
)
_UNSEEN = "so ys does not see its result, and a failure counts as success"


def unknown_first_word(target: CommandTarget, folder: str, env: Mapping[str, str]) -> str | None:
    """Warn if the line's first word is no command. The shell is asked, since it knows its own words."""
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
    """Warn if the shell cannot parse the line. With -n it runs none of it."""
    shell = target.words()[0]
    if not target.command or os.path.basename(shell) not in _POSIX_SHELLS:
        return None
    with suppress(OSError, subprocess.TimeoutExpired):
        asked = [shell, "-n", "-c", target.command]
        read = subprocess.run(asked, stdin=subprocess.DEVNULL, capture_output=True, timeout=2)
        if read.returncode:
            complaint = shorten(" ".join(read.stderr.decode(errors="replace").split()), 200)
            return f"The command is likely to fail, as its shell cannot read it: {complaint}"
    return None


def background_warning(argv: Sequence[str], path: str) -> str | None:
    """Warn if the program, or a shell line that it is given, leaves its work running in the background."""
    if argv and (found := _DETACHING.match(" ".join([os.path.basename(argv[0]), *argv[1:]]))):
        return (
            f"{found['detaches'].split()[0]} puts the work in the background, {_UNSEEN}. "
            "Leave it out: a run needs no terminal."
        )
    for shell, text in _shell_lines(argv):
        redirects_both = "&>" not in text or _real_name(shell, path) not in _WITHOUT_BOTH_STREAMS
        line = list(commands(text, redirects_both=redirects_both))
        if any(command.end == "&>" for command in line):
            return (
                f"{shell} reads &> as & and then >. That puts the work in the background, {_UNSEEN}. "
                f"Write >FILE 2>&1 instead, or use bash with {option_name('shell')}."
            )
        if leaves_background_job(line):
            return f"An & puts the work in the background, {_UNSEEN}. Remove it, or follow it with: wait $!"
        for command in line:
            if warning := background_warning(program_words(command.words), path):
                return warning
        if _last_wait_is_bare(line):
            return "A bare wait exits 0 whatever the commands did. Wait for each by its id: a & p=$!; wait $p"
    return None


def step_warnings(lines: Mapping[str, str], path: str) -> Iterator[str]:
    """Warn of each step whose shell line leaves its work in the background. `lines` is by step id."""
    return _line_warnings(((f"step {quoted(step)}", line) for step, line in lines.items()), path)


def _line_warnings(lines: Iterable[tuple[str, str]], path: str) -> Iterator[str]:
    """Warn of each line for /bin/sh that works in the background. Each comes with the name of its place."""
    for place, line in lines:
        if line and (warning := background_warning(["/bin/sh", "-c", line], path)):
            yield f"In its {place}: {warning}"


def _real_name(program: str, path: str) -> str:
    """Return the name of the file that a program is a link to, as dash for sh."""
    return os.path.basename(os.path.realpath(shutil.which(program, path=path) or program))


def _last_wait_is_bare(line: Sequence[Command]) -> bool:
    """Whether commands are started with `&`, and the last `wait` names none of them."""
    waits = [command.words for command in line if command.words[:1] == ["wait"]]
    return waits[-1:] == [["wait"]] and any(command.end == "&" for command in line)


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


_NAMES_SHOWN = 20
_EXPANDED = (
    "a shell would expand the $, ` or ~ in {names}, and ys does not. Write the value out in full, "
    "or put it in single quotes if it is meant as it stands."
)
_SINGLE_QUOTES = (
    "a shell would read another value for {names}. Write NAME='value' in single quotes, "
    "with no escapes and no spaces around the =. A line break may stand inside them."
)
_DOUBLE_QUOTES = (
    'a shell would read another value for {names}. Write NAME="value" in double quotes, '
    r"with \\ for each backslash, \" for a quote, and no other escapes."
)


def job_warnings(job: Job, folder: str, check_variables: bool = True) -> list[str]:
    """List the warnings that follow from the job's own settings. It starts no process, so it is quick."""
    path = job.env.get("PATH") or job.path or os.environ.get("PATH", os.defpath)
    warnings = [background_warning(job.target.words(), path)] if job.target.kind == "command" else []
    lines = [("wait_for", each[len("command:") :]) for each in job.wait_for if each.startswith("command:")]
    if isinstance(job, Schedule):
        lines += [("only_if", job.only_if or ""), ("poll", job.timing.poll or "")]
    warnings += _line_warnings(((f"{option_name(option)} command", line) for option, line in lines), path)
    warnings += _unexpanded(job) if check_variables else ()
    return [*filter(None, warnings), *privacy_warnings(folder, _arguments(job))]


def _unexpanded(job: Job) -> Iterator[str]:
    """Warn of a $ or ~ that is surely meant for a shell. A stored value has lost its quotes."""
    variables = ({"PATH": job.path} if job.path else {}) | job.env
    for name, value in variables.items():
        used = set(re.findall(r"\$\{?(\w+)", value)) & {"HOME", "PATH", "USER", "LOGNAME", "PWD", *variables}
        if used or re.search(r"(?:^|:)~/", value):
            yield (
                f"Nothing expands the $ or ~ in the variable {quoted(name)}. "
                f"Write its value out in full with {option_name('env')}."
            )


def _arguments(job: Job) -> Iterator[str]:
    """Yield each word that may name a file or a host."""
    if job.target.kind == "command":
        yield from job.target.argv
        for command in commands(job.target.command or ""):
            yield from (*command.words, *command.files)
    prompt_file = job.target.prompt_file if job.target.kind == "prompt" else None
    yield from map(full_path, filter(None, (job.env_file, prompt_file)))
    yield from filter(None, (job.ping, job.ping_ok, *job.wait_for))


def env_file_warnings(env_file: str | None) -> list[str]:
    """Warn if others can read the file, and of the variables to which a shell would give another value."""
    if not env_file:
        return []
    path = full_path(env_file)
    try:
        variables, mode = read_variables(path), os.stat(path).st_mode
    except (Refused, OSError):
        return []  # the checks report that
    warnings = []
    if stat.S_ISREG(mode) and mode & 0o066:
        warnings.append(
            f"Other users have access to the env file {quoted(path)}, which can hold secrets. "
            f"Run: chmod 600 {shlex.quote(path)}"
        )
    names: dict[str, list[str]] = {}
    for name, variable in variables.items():
        if advice := _spelling_advice(variable):
            names.setdefault(advice, []).append(quoted(name))
    for advice, about in names.items():
        more = f" and {len(about) - _NAMES_SHOWN:,} more" if len(about) > _NAMES_SHOWN else ""
        warnings.append(
            f"In the env file {quoted(path)}, {advice.format(names=', '.join(about[:_NAMES_SHOWN]) + more)}"
        )
    return warnings


def _spelling_advice(variable: Variable) -> str | None:
    left, _, written = variable.written.partition("=")
    in_shell = assigned_value(written)
    if in_shell == variable.value and left == left.rstrip():
        return None
    if in_shell is None and expands(written):
        return _EXPANDED
    # Between single quotes, dotenv takes a backslash before another or before the quote for an escape.
    meant = variable.value if in_shell is None else in_shell
    return _DOUBLE_QUOTES if re.search(r"'|\\\\|\\\Z", meant) else _SINGLE_QUOTES
