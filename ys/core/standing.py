"""How a schedule has been doing, and when the user hears of it."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple


@dataclass(frozen=True, slots=True)
class Standing:
    since: float
    """The last success, or else when the schedule was first seen."""
    revision: int = 1
    digest: str = ""
    """Of the entry in schedules.json at that revision, so that an edit by hand raises it too."""
    problem: str | None = None
    """The state that needs attention, until a run gets past its checks or the schedule is edited."""
    reason: str | None = None
    failures: int = 0
    """Failed runs in a row."""
    streak: int = 0
    """The same, with the times whose conditions never held."""
    told_at: float | None = None
    """When a failure was last told. In the future while that message is held back."""
    told_failing: bool = False
    held: bool = False
    """Whether the message of `told_at` was held back, as a clock set back also puts that in the future."""


class Telling(NamedTuple):
    what: Literal["failure", "recovery"] | None
    not_before: float = 0


def after_failure(standing: Standing, now: float, repeat_after: int) -> tuple[Standing, Telling]:
    """A streak is told at once, then once per `repeat_after`.

    A failure soon after a recovery is held to the end of that period: it must not be lost if no other run
    follows, and a flapping job must be no louder than a failing one.
    """
    standing = replace(standing, streak=standing.streak + 1)
    told_at = standing.told_at
    if told_at is None or not -repeat_after <= now - told_at < repeat_after:
        return replace(standing, told_at=now, told_failing=True, held=False), Telling("failure")
    if standing.held and now < told_at:
        return standing, Telling("failure", told_at)
    if standing.told_failing:
        return standing, Telling(None)
    later = told_at + repeat_after
    return replace(standing, told_at=later, told_failing=True, held=True), Telling("failure", later)


def after_success(standing: Standing, now: float, repeat_after: int, held: bool) -> tuple[Standing, Telling]:
    """`held` says that the streak's only message was still held back, and has been withdrawn."""
    mended = replace(standing, since=now, failures=0, streak=0, told_failing=False, held=False)
    if held and standing.told_at:
        return replace(mended, told_at=standing.told_at - repeat_after), Telling(None)
    return mended, Telling("recovery" if standing.told_failing else None)
