"""Why an agent failed, and whether that will pass."""

import re
from dataclasses import dataclass
from typing import Literal

LONGEST_RETRY_AFTER = 300

_STATUS = re.compile(r"(?:\bstatus:? |\"code\": ?|API Error: )([45]\d\d)\b")
_LOGIN = re.compile(
    r"not logged in|(log|sign) ?in again|/login|unauthori[sz]ed|unauthenticated|authentication.(failed|error)"
    r"|api.key (is )?(not valid|missing|expired)|invalid.api.key|missing environment variable|refresh token",
    re.IGNORECASE,
)
_PASSING = re.compile(
    r"connection.(dropped|error|failed|refused|reset|closed)|(unable to|cannot) connect|stream disconnected"
    r"|fetch failed|error sending request|ECONN[A-Z]+|ENOTFOUND|EAI_AGAIN|ETIMEDOUT|timed out"
    r"|high demand|overloaded|at capacity|too many requests|rate.limit",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class AgentFailure:
    kind: Literal["passing", "login", "other"]
    message: str
    wait: float | None = None
    """The seconds that the API asked for before the next try."""


def api_failure(message: str, status: float | None = None) -> AgentFailure:
    """Judge an API error by its HTTP status, or by its words where the agent gives no number."""
    if not status and (named := _STATUS.search(message)):
        status = int(named[1])
    if status and (status in (408, 429) or status >= 500):
        return AgentFailure("passing", message)
    if status in (401, 403) or _LOGIN.search(message):
        return AgentFailure("login", message)
    return AgentFailure("passing" if not status and _PASSING.search(message) else "other", message)
