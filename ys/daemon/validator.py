"""Validating in a short-lived child process, so that the daemon never loads pydantic."""

import json
import subprocess
import sys
from collections.abc import Callable
from typing import Any

from ys.store.cache import ValidatorFailed
from ys.store.config import validate_config
from ys.store.schedule_file import validate_entry

_TIME_LIMIT = 30


def validate_in_child(function: Callable[[str], Any], texts: list[str]) -> list[Any]:
    """Call `validate_entry` or `validate_config` on each text in a child, or raise ValidatorFailed."""
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", "ys.daemon.validator", function.__name__],
            input=json.dumps(texts).encode(),
            capture_output=True,
            cwd="/",
            timeout=_TIME_LIMIT,
        )
        if not child.returncode:
            return list(json.loads(child.stdout.rpartition(b"\n")[2]))  # a sitecustomize may print too
        cause = (
            child.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"exit {child.returncode}"
        )
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        cause = str(error)
    raise ValidatorFailed(
        f"It cannot be checked, as ys could not be run: {cause}.", "The daemon tries again."
    )


def main() -> None:
    """Validate the texts on stdin, and write the results to stdout."""
    functions: list[Callable[[str], Any]] = [validate_entry, validate_config]
    function = next(each for each in functions if each.__name__ == sys.argv[1])
    sys.stdout.write("\n" + json.dumps([function(text) for text in json.load(sys.stdin)]))


if __name__ == "__main__":
    main()
