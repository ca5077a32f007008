"""Why Apprise failed to send.

Apprise reports only in log lines, whose wording differs by service and which quote the URL. So the reason is
built from what lies beneath them: the HTTP response, or the exception being handled when a line is logged.
"""

import logging
import re
import smtplib
import ssl
import sys
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http.client import responses
from typing import Any
from urllib.parse import unquote

import requests

from ys.notify.channel import Undelivered
from ys.text import DAY, printable, shorten

_TEMPORARY = {408, 425, 429}


class FailureRecorder(logging.Handler):
    """Records the last HTTP response or network error of any sending in this process."""

    def __init__(self, url: str) -> None:
        super().__init__(logging.WARNING)
        self._url = url
        self._last: requests.Response | OSError | None = None
        logging.getLogger("apprise").addHandler(self)
        send = requests.Session.send

        def watched(*arguments: Any, **options: Any) -> requests.Response:
            response = send(*arguments, **options)
            if self._last is None or response.status_code >= 400:  # one of several chats may fail
                self._last = response
            return response

        requests.Session.send = watched  # type: ignore[method-assign]

    def emit(self, record: logging.LogRecord) -> None:
        error = sys.exception()
        # A reply that is not JSON raises an error that is both.
        if isinstance(error, OSError) and not isinstance(error, ValueError):
            self._last = error

    def failure(self) -> Undelivered:
        """Build the error for a message that Apprise failed to send."""
        if isinstance(self._last, requests.Response):
            return _refusal(self._last, self._url)
        if self._last is None:
            return Undelivered("Apprise sent nothing; check the recipient in the URL")
        return _network_error(self._last)


def _refusal(response: requests.Response, url: str) -> Undelivered:
    status = response.status_code
    reason = f"HTTP {status} {responses.get(status, '')}".strip()
    if status < 300:
        reason = f"the service did not accept the message ({reason})"
    reply: dict[str, Any] = {}
    with suppress(ValueError, TypeError):
        reply = {**response.json()}
    if isinstance(detail := reply.get("description") or reply.get("error"), str):
        reason += f": {shorten(_masked(printable(detail), url), 120)}"
    lasting = 400 <= status < 500 and status not in _TEMPORARY
    return Undelivered(reason, lasting, _retry_after(response, reply))


def _masked(text: str, url: str) -> str:
    """Mask every part of the URL in a server's reply, as any of them may be the secret."""
    parts = re.findall(r"[^/:@?&=,]{4,}", url) + re.findall(r"[^/:@?&=,]{4,}", unquote(url))
    for part in sorted({*parts, *map(unquote, parts)}, key=len, reverse=True):
        text = text.replace(part, "***")
    return text


def _retry_after(response: requests.Response, reply: dict[str, Any]) -> float | None:
    asked = response.headers.get("Retry-After", "")
    with suppress(KeyError, TypeError):
        asked = str(reply["parameters"]["retry_after"])  # Telegram
    with suppress(ValueError):
        if re.fullmatch(r"[0-9.]+", asked):
            return min(float(asked), DAY)
        return min(max(parsedate_to_datetime(asked).timestamp() - time.time(), 0), DAY)
    return None


def _network_error(error: BaseException) -> Undelivered:
    while cause := error.__cause__ or error.__context__:
        error = cause
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        error = smtplib.SMTPResponseException(*next(iter(error.recipients.values())))
    if isinstance(error, smtplib.SMTPResponseException):
        what = "login" if isinstance(error, smtplib.SMTPAuthenticationError) else "message"
        code = error.smtp_code
        return Undelivered(f"the mail server refused the {what} (SMTP {code})", lasting=code >= 500)
    if isinstance(error, TimeoutError):
        return Undelivered("the server did not answer in time")
    if isinstance(error, ssl.SSLError):  # not lasting, as a hotel's login page causes it too
        return Undelivered(f"TLS error: {error.reason}")
    return Undelivered(f"network error: {getattr(error, 'strerror', None) or type(error).__name__}")
