import threading

import pytest
import requests

from tests.support.waiting import eventually
from tests.support.web import server
from ys.system.web import WebSession


@pytest.fixture
def web():
    with server() as web:
        yield web


def test_escapes_are_sent_as_written(web):
    WebSession().get(f"{web.url}/a/%2E%2E/b%2Fc d")
    assert [request.path for request in web.requests] == ["/a/%2E%2E/b%2Fc%20d"]


def test_a_password_comes_from_the_url_and_never_from_netrc(web, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login me password secret\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert "Authorization" not in WebSession().get(web.url).request.headers
    with_password = WebSession().get(f"http://a:b@127.0.0.1:{web.port}/")
    assert with_password.request.headers["Authorization"] == "Basic YTpi"


@pytest.mark.parametrize(
    ("use_proxies", "no_proxy", "proxied"), [(1, "", 1), (0, "", 0), (1, "127.0.0.1", 0)]
)
def test_the_proxy_variables(web, monkeypatch, use_proxies, no_proxy, proxied):
    with server() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", no_proxy)
        WebSession(use_proxies).get(web.url)
    assert (len(proxy.requests), len(web.requests)) == (proxied, 1 - proxied)


@pytest.mark.parametrize(("follow", "status"), [(True, 200), (False, 302)])
def test_redirects(web, follow, status):
    web.statuses, web.headers = [302], {"Location": "/next"}
    assert WebSession(follow_redirects=follow).get(web.url).status_code == status


def test_another_thread_ends_a_request_that_hangs(web):
    web.hang, session = True, WebSession()
    threading.Thread(target=lambda: eventually(lambda: web.requests) and session.abort()).start()
    with pytest.raises(requests.ConnectionError):
        session.get(web.url, timeout=30)
