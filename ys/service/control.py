"""Calling systemctl and launchctl."""

import shlex
import subprocess
from collections.abc import Mapping

from ys.errors import Refused
from ys.text import printable, shorten

TIMEOUT = 120
"""Longer than systemd waits for a service to start or stop."""
QUERY_TIMEOUT = 15


def run_command(
    argv: list[str], env: Mapping[str, str], timeout: int = TIMEOUT
) -> subprocess.CompletedProcess[str]:
    """Run a command and return its result. Raises Refused only if it cannot start or does not end."""
    try:
        return subprocess.run(
            argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=timeout
        )
    except subprocess.TimeoutExpired:
        raise Refused(f"`{shlex.join(argv)}` did not end within {timeout}s.") from None
    except OSError as error:
        raise Refused(f"Cannot run {argv[0]}: {error.strerror}.") from None


def check_command(argv: list[str], env: Mapping[str, str], fix: str = "", timeout: int = TIMEOUT) -> None:
    """Run a command, and raise Refused with `fix` if it fails."""
    done = run_command(argv, env, timeout)
    if done.returncode:
        cause = printable(done.stderr.strip().partition("\n")[0]) or f"exit code {done.returncode}"
        raise Refused(f"`{shlex.join(argv)}` failed: {shorten(cause, 300).rstrip('.')}.", fix or None)
