"""One thing that the doctor found."""

from typing import Literal, NamedTuple

from ys.service.definition import Advice


class Finding(NamedTuple):
    level: Literal["ok", "warning", "problem"]
    """A problem keeps something from running or from being told. A warning may come to."""
    message: str
    fix: str | None = None
    area: str = ""
    schedules: tuple[str, ...] = ()
    """The names of the schedules that it is about."""


def ok(message: str) -> Finding:
    return Finding("ok", message)


def warning(message: str, fix: str) -> Finding:
    return Finding("warning", message, fix)


def problem(message: str, fix: str) -> Finding:
    return Finding("problem", message, fix)


def from_advice(advice: Advice) -> Finding:
    return Finding("problem" if advice.serious else "warning", advice.message, advice.fix)
