"""HTTP requests for pings and steps, without the habits of `requests` that would surprise there."""

import os
import socket
from contextlib import suppress
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from requests.utils import resolve_proxies
from urllib3.util import parse_url

from ys import __version__


class _Adapter(HTTPAdapter):
    """Keeps the socket of each connection, so that another thread can end a request."""

    def __init__(self) -> None:
        super().__init__()
        self._sockets: list[socket.socket] = []
        self._aborted = False

    def get_connection_with_tls_context(self, *arguments: Any, **options: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*arguments, **options)
        adapter = self

        class Connection(type(pool).ConnectionCls):  # type: ignore[misc]
            def connect(self) -> None:
                super().connect()
                adapter._sockets.append(self.sock)
                if adapter._aborted:
                    adapter.abort()

        pool.ConnectionCls = Connection
        return pool

    def abort(self) -> None:
        self._aborted = True
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)


class WebSession(requests.Session):
    """A session that takes only proxies and certificates from the environment, and never reads ~/.netrc."""

    def __init__(self, use_proxies: bool = True, follow_redirects: bool = True) -> None:
        super().__init__()
        self._use_proxies, self._follow_redirects, self._adapter = use_proxies, follow_redirects, _Adapter()
        self.trust_env, self.max_redirects = False, 20
        self.verify = os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR") or True
        self.headers["User-Agent"] = f"ys/{__version__}"
        for scheme in ("http://", "https://"):
            self.mount(scheme, self._adapter)

    def prepare_request(self, request: requests.Request) -> requests.PreparedRequest:
        """Prepare the request with its URL's escapes as written: `requests` would turn %2E%2E into `..`."""
        prepared = super().prepare_request(request)
        prepared.url = parse_url(str(request.url)).url
        return prepared

    def get_redirect_target(self, response: requests.Response) -> str | None:
        return super().get_redirect_target(response) if self._follow_redirects else None

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        return super().send(request, **options | {"proxies": resolve_proxies(request, {}, self._use_proxies)})

    def abort(self) -> None:
        """End the request that another thread is making."""
        self._adapter.abort()


def root_cause(error: BaseException) -> BaseException:
    """Return the first exception of a chain. Those that `requests` wraps around it quote the URL."""
    while cause := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
        error = cause
    return error
