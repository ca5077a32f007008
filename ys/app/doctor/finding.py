"""One thing that the doctor found."""

from typing import Literal, NamedTuple

from ys.service.definition import Advice


class Finding(NamedTuple):
    """The outcome of one check."""

    level: Literal["ok", "warning", "problem"]
    message: str
    fix: str | None = None
    area: str = ""
    schedules: tuple[str, ...] = ()
    """The names of the schedules that it is about."""


def ok(message: str) -> Finding:
    """Report that something is in order."""
    return Finding("ok", message)


def warning(message: str, fix: str) -> Finding:
    """Report something that may become a problem."""
    return Finding("warning", message, fix)


def problem(message: str, fix: str) -> Finding:
    """Report something that keeps a job from running or the user from being notified."""
    return Finding("problem", message, fix)


def from_advice(advice: Advice) -> Finding:
    """Turn advice on the service into a finding."""
    return Finding("problem" if advice.serious else "warning", advice.message, advice.fix)
