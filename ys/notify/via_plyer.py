"""A program that shows one notification through plyer. It reads `[TITLE, BODY]` as JSON from stdin."""

import json
import subprocess
import sys
from typing import Any

from plyer import notification


def _notify_send(argv: list[str], **options: Any) -> int:
    """Stands in for `subprocess.call`, with which plyer runs notify-send.

    plyer ignores the exit code and puts the text where a leading `-` is an option, and
    notify-send reads backslashes in the body as escapes.
    """
    if argv[0] == "notify-send":
        program, title, body, *flags = argv
        argv = [program, *flags, "--", title, body.replace("\\", "\\\\")]
    if code := subprocess.run(argv, **options).returncode:
        sys.exit(code)
    return 0


def main() -> None:
    """Show the notification on stdin."""
    title, body = json.load(sys.stdin)
    subprocess.call = _notify_send  # type: ignore[assignment]
    try:
        notification.notify(title=title, message=body, app_name="ys")
    except NotImplementedError:
        sys.exit("there is no desktop here that it can reach")


if __name__ == "__main__":
    main()
