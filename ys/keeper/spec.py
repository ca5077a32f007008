"""What a keeper is given for a run, as one line of JSON."""

from __future__ import annotations

from typing import Any, NotRequired, TypedDict

KEEPER_VARIABLE = "YS_RUN_KEEPER"
"""Is 1 in a launcher and its keepers, which a cancel of the job that started them must spare."""


class RunSpec(TypedDict):
    """All that a keeper needs to know of a run. A daemon of ys 0.1 writes it too."""

    id: str
    name: str
    folder: str
    wake: str
    """The file to create at the end, which wakes the daemon."""
    owners: NotRequired[str]
    """The home's owners.lock. A daemon of ys 0.1 does not give it."""
    mark: NotRequired[str]
    """The variable, as NAME=VALUE, by which the run's processes are known. ys 0.1 does not give it."""
    entry: dict[str, Any]
    """Enough to record the run again, should state.db be lost while it runs."""
    argv: list[str]
    """The job, unless the `worker` runs it."""
    stdin: str | None
    worker: dict[str, Any] | None
    cwd: str
    workspace: str | None
    env: dict[str, str]
    timeout: int | None
    attempts: list[int]
    """The numbers of the attempts that it may make."""
    retry_delay: int
    retry_on: list[int]
    ok_exit: NotRequired[list[int]]
    masks_output: NotRequired[bool]
    """Whether the --env-file's values are masked as output is stored, since a fleet's server will get it."""
    keep_awake: bool
    ping: str | None
    ping_ok: NotRequired[str | None]
    until: int | None
    python: str


def mark_of(spec: RunSpec) -> str:
    """Return the variable, as NAME=VALUE, by which the run's processes are known."""
    return spec.get("mark", f"YS_RUN_ID={spec['id']}")
