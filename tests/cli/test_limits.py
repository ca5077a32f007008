"""Past each limit comes a refusal that names it, within 1 GB of memory. `--durations` shows how quickly."""

import json
import os

import pytest

from tests.support.waiting import need

JOB = ["--every", "1h"]
HEAD = "id: x\nname: X\nversion: 1\n"
BOMB = (
    HEAD + "a0: &a0 [x, x, x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))
)


def schedules(count):
    entry = {"timing": {"every": "1h"}, "target": {"kind": "command", "argv": ["true"]}, "cwd": "/"}
    return json.dumps({"version": 1, "schedules": [entry | {"name": f"n{n}"} for n in range(count)]})


HUGE = 2**36
CASES = {
    "one more schedule": (
        "schedules.json",
        lambda: schedules(20_000),
        ["schedule", "add", *JOB, "--", "true"],
        "20,000",
    ),
    "too many on file": ("schedules.json", lambda: schedules(20_001), ["schedule", "list"], "20,000"),
    "too many to import": ("f", lambda: schedules(20_001), ["schedule", "import", "f"], "20,000"),
    "huge schedules.json": ("schedules.json", HUGE, ["schedule", "list"], "64 MiB"),
    "huge import": ("f", HUGE, ["schedule", "import", "f"], "64 MiB"),
    "huge crontab": ("f", HUGE, ["schedule", "import", "--crontab", "f"], "1 MiB"),
    "huge prompt file": (
        "f",
        HUGE,
        ["schedule", "add", *JOB, "--prompt-file", "f", "--agent", "a"],
        "64 KiB",
    ),
    "huge env file": ("f", HUGE, ["schedule", "add", *JOB, "--env-file", "f", "--", "true"], "1 MiB"),
    "huge inputs file": ("f", HUGE, ["workflow", "run", "x", "--inputs-file", "f"], "1 MiB"),
    "huge test": ("f", HUGE, ["test", "validate", "f"], "1 MiB"),
    "huge workflow": ("f", HUGE, ["workflow", "add", "f"], "1 MiB"),
    "alias bomb": ("f", lambda: BOMB, ["workflow", "validate", "f"], "1 MiB"),
    "deep": ("f", lambda: HEAD + "steps: " + "[" * 400_000, ["test", "validate", "f"], "32"),
    "long name": ("f", 0, ["schedule", "add", *JOB, "--name", "n" * 201, "--", "true"], "200"),
    "long command": ("f", 0, ["schedule", "add", *JOB, "--command", "x" * 70_000], "64 KiB"),
    "long prompt": ("f", 0, ["schedule", "add", *JOB, "--agent", "a", "--prompt", "x" * 70_000], "64 KiB"),
    "long preview": ("f", 0, ["schedule", "preview", *JOB, "--count", "10001"], "10,000"),
}


@pytest.mark.parametrize("case", CASES)
def test_a_limit_is_named(ys, case):
    need("prlimit")
    name, content, arguments, limit = CASES[case]
    ys.configure('[agents.a]\nargv = ["cat"]')
    file = (ys.home if name == "schedules.json" else ys.work) / name
    file.write_text(content() if callable(content) else "")
    if not callable(content):
        os.truncate(file, content)
    ys.program = ["prlimit", f"--as={10**9}", *ys.program]
    done = ys(*arguments, code=None)
    assert done.returncode in (1, 2) and limit in done.stdout + done.stderr
    file.unlink()
