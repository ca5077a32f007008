"""The `http` action."""

import json
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from typing import Any

import httpx

from ys.steps.actions.expectations import of_response
from ys.steps.actions.programs import fail_if_unmet
from ys.steps.format.grammar import METHODS
from ys.steps.runtime.context import Settings, StepContext, StepFailed
from ys.steps.runtime.output import Capture


@cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()


@asynccontextmanager
async def response_to(
    method: str, url: str, context: StepContext, **options: Any
) -> AsyncIterator[httpx.Response]:
    """The step's timeout is the only one. A proxy is never used for this machine's own addresses."""
    try:
        host = httpx.URL(url).host
        is_local = (
            host in ("localhost", "::1", "0.0.0.0") or host.startswith("127.") or host.endswith(".localhost")
        )
        async with (
            httpx.AsyncClient(timeout=None, trust_env=not is_local, verify=_certificates()) as client,
            client.stream(method, url, **options) as response,
        ):
            yield response
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        cause = context.show(str(error) or type(error).__name__)
        raise StepFailed(f"{method} {context.show(url)} got no answer: {cause}") from None


async def http(settings: Settings, context: StepContext) -> None:
    method = next(method for method in METHODS if method in settings)
    expect = settings.get("expect", {})
    headers = httpx.Headers(
        {name: value.strip() for name, value in settings.get("headers", {}).items()}, "utf-8"
    )
    content = settings.get("body")
    if "json" in settings:
        content = json.dumps(settings["json"])
        headers.setdefault("Content-Type", "application/json")
    context.waiting_for = f"an answer to {method.upper()} {context.show(settings[method])}"
    capture, follow = Capture(), not expect.get("status", "").startswith("3")
    options = {"headers": headers, "content": content, "follow_redirects": follow}
    async with response_to(method.upper(), settings[method], context, **options) as response:
        async for chunk in response.aiter_bytes():
            capture.feed(chunk)
    status, body, got = (
        response.status_code,
        capture.text(response.encoding or "utf-8"),
        dict(response.headers),
    )
    context.leaves |= {"status": status, "body": body, "headers": got}
    fail_if_unmet(list(of_response(expect, status, body, got, context.show)), capture)
