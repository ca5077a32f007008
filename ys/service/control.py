"""Calling systemctl and launchctl."""

import shlex
import subprocess
from collections.abc import Mapping

from ys.errors import Refused
from ys.text import printable, shorten

TIMEOUT = 120
"""Longer than systemd waits for a service to start or stop."""
QUESTION_TIMEOUT = 15


def attempt(
    argv: list[str], env: Mapping[str, str], timeout: int = TIMEOUT
) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=timeout
        )
    except subprocess.TimeoutExpired:
        raise Refused(f"`{shlex.join(argv)}` did not end within {timeout}s.") from None
    except OSError as error:
        raise Refused(f"Cannot run {argv[0]}: {error.strerror}.") from None


def demand(argv: list[str], env: Mapping[str, str], fix: str = "", timeout: int = TIMEOUT) -> None:
    done = attempt(argv, env, timeout)
    if done.returncode:
        said = printable(done.stderr.strip().partition("\n")[0]) or f"exit code {done.returncode}"
        raise Refused(f"`{shlex.join(argv)}` failed: {shorten(said, 300).rstrip('.')}. {fix}".rstrip())
