"""The `http` action."""

import codecs
import json
from collections.abc import Callable
from contextlib import suppress
from email.message import Message
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.structures import CaseInsensitiveDict
from urllib3.exceptions import HTTPError

from ys.steps.actions.expectations import unmet_by_response
from ys.steps.actions.programs import fail_if_unmet
from ys.steps.format.action_keys import METHODS
from ys.steps.runtime.context import Capture, Settings, StepContext, StepFailed
from ys.steps.runtime.tasks import in_thread
from ys.system.web import WebSession, root_cause

_LOCAL_HOSTS = ("localhost", "::1", "0.0.0.0")


async def response_to(
    method: str,
    url: str,
    context: StepContext,
    *,
    follow_redirects: bool = False,
    on_chunk: Callable[[bytes], None] | None = None,
    body: str | None = None,
    headers: Any = None,
) -> requests.Response:
    """Make a request in a thread, and pass the response's body to `on_chunk` if there is one.

    The step's timeout is the only one. A proxy is never used for this machine's own addresses.
    """

    def request(session: WebSession) -> requests.Response:
        data = body.encode() if body else None
        with session, session.request(method, url, data=data, headers=headers, stream=True) as response:
            if on_chunk:
                for chunk in response.iter_content(65536):
                    on_chunk(chunk)
        return response

    try:
        host = urlsplit(url).hostname or ""
        is_local = host in _LOCAL_HOSTS or host.startswith("127.") or host.endswith(".localhost")
        session = WebSession(use_proxies=not is_local, follow_redirects=follow_redirects)
        try:
            return await in_thread(lambda: request(session))
        finally:
            session.abort()
    except (OSError, ValueError, HTTPError) as error:
        cause = context.show(str(root_cause(error)) or type(error).__name__)
        raise StepFailed(f"{method} {context.show(url)} got no answer: {cause}") from None


def _charset(response: requests.Response) -> str:
    """Return the charset that the response names, or UTF-8. `requests` would assume Latin-1."""
    header = Message()
    header["Content-Type"] = response.headers.get("Content-Type", "")
    with suppress(LookupError, ValueError):
        return codecs.lookup(header.get_content_charset("utf-8")).name
    return "utf-8"


def _header_text(value: str) -> str:
    """Decode a header as UTF-8 if it is that. `requests` reads every header as Latin-1."""
    with suppress(UnicodeError):
        return value.encode("latin-1").decode()
    return value


async def http(settings: Settings, context: StepContext) -> None:
    """Make a step's request, and check `expect`."""
    method = next(method for method in METHODS if method in settings)
    verb, url, expect = method.upper(), settings[method], settings.get("expect", {})
    headers = CaseInsensitiveDict(
        {name: value.strip().encode() for name, value in settings.get("headers", {}).items()}
    )
    content = settings.get("body")
    if "json" in settings:
        content = json.dumps(settings["json"])
        headers.setdefault("Content-Type", b"application/json")
    context.waiting_for = f"an answer to {verb} {context.show(url)}"
    capture = Capture()
    follow = not expect.get("status", "").startswith("3")
    response = await response_to(
        verb, url, context, follow_redirects=follow, on_chunk=capture.feed, body=content, headers=headers
    )
    status, body = response.status_code, capture.text(_charset(response))
    got = {name.lower(): _header_text(value) for name, value in response.headers.items()}
    context.record.outputs |= {"status": status, "body": body, "headers": got}
    fail_if_unmet(list(unmet_by_response(expect, status, body, got, context.show)), capture)
