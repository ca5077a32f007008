"""Refusals that give a schedule a state of their own."""

from ys.core.errors import Refused


class Deleted(Refused):
    """A job's workspace is gone."""

    state = "no-workspace"


class Blocked(Refused):
    """What a job is pinned to is gone or altered."""

    state = "blocked"
