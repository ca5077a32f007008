import html
import json
import os
import re
import socket
import subprocess
import sys
import threading

import psutil
import pytest

from tests.support.waiting import eventually
from tests.support.web import server
from ys.notify.channel import Undelivered
from ys.notify.remote import Remote

TOKEN = "AAHsecretsecretsecret_x-9"
TITLE = "-backup <b> & *failed*"
COMMAND = "ys run logs 7f3a"
BODY = f"--help <b>bold</b> &amp; C:\\new\\table 'a' \"b\"\n\n  _c_\t`d` [e](f) :smile: é😀\n{COMMAND}"


@pytest.fixture
def web():
    with server() as web:
        yield web


@pytest.fixture
def urls(web, tmp_path, monkeypatch):
    """A URL for each service. Those with a fixed address are pointed at `web` as the child starts."""
    (tmp_path / "sitecustomize.py").write_text(
        "from apprise.plugins import discord, slack, telegram\n"
        f"discord.NotifyDiscord.notify_url = '{web.url}'\n"
        f"telegram.NotifyTelegram.notify_url = '{web.url}/bot'\n"
        f"slack.NotifySlack.webhook_url = '{web.url}'\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    # Should that ever fail, the request still goes no further than loopback.
    monkeypatch.setenv("https_proxy", web.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return {
        "webhook": f"json://127.0.0.1:{web.port}/{TOKEN}",
        "ntfy": f"ntfy://127.0.0.1:{web.port}/{TOKEN}?mode=private",
        "telegram": f"tgram://123456789:{TOKEN}/42",
        "discord": f"discord://123456789/{TOKEN}",
        "slack": "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ",
    }


def sent(web):
    [request] = web.requests
    return json.loads(request.body)


def shown_by_telegram(message):
    assert message["parse_mode"] == "HTML"
    assert set(re.findall(r"&(\w+);", message["text"])) <= {"lt", "gt", "amp", "quot"}  # all that it knows
    return html.unescape(re.sub("</?b>", "", message["text"]))


def failure(url, **options):
    with pytest.raises(Undelivered) as caught:
        Remote(url, **options).send("title", "body", True)
    assert TOKEN not in caught.value.reason
    return caught.value


@pytest.mark.parametrize("service", ["webhook", "ntfy"])
def test_text_arrives_as_it_stands(web, urls, service):
    Remote(urls[service]).send(TITLE, BODY, True)
    assert (sent(web)["title"], sent(web)["message"]) == (TITLE, BODY)


@pytest.mark.parametrize(("urgent", "kind"), [(True, "failure"), (False, "info")])
def test_a_webhook_learns_the_urgency(web, urls, urgent, kind):
    Remote(urls["webhook"]).send("only a title", "", urgent)
    assert sent(web)["type"] == kind


def test_telegram_shows_the_text_as_it_stands(web, urls):
    Remote(urls["telegram"]).send(TITLE, BODY, True)
    assert web.requests[0].path == f"/bot123456789:{TOKEN}/sendMessage"
    assert shown_by_telegram(sent(web)) == f"{TITLE}\n{BODY}"


def test_discord_reads_no_markup_in_the_text(web, urls):
    Remote(urls["discord"]).send("*t*", f"- __a__ <@1> @everyone C:\\{'*' * 3000}\n{COMMAND}", True)
    content = sent(web)["content"]
    assert content.startswith("\\*t\\*\r\n\\- \\_\\_a\\_\\_ \\<@1> @\u200beveryone C:\\\\\\*")
    assert content.endswith(f"\\*…\n{COMMAND}")
    assert len(content) <= 2000


def test_slack_reads_no_markup_in_the_text(web, urls):
    web.reply = "ok"
    Remote(urls["slack"]).send("t", "<!channel> *a* &", True)
    assert sent(web)["mrkdwn"] is False
    assert sent(web)["attachments"][0]["text"] == "&lt;!channel&gt; *a* &amp;"


@pytest.mark.parametrize("filler", ["x", "<&>", "😀"])
def test_an_overlong_telegram_message_keeps_its_command(web, urls, filler):
    Remote(urls["telegram"]).send(TITLE, f"exit code 1\n{filler * 9000} end\n{COMMAND}", True)
    text = shown_by_telegram(sent(web))
    assert 500 < len(text.encode("utf-16-le")) // 2 <= 4096
    assert text.startswith(f"{TITLE}\nexit code 1\n…")
    assert text.endswith(f"{filler} end\n{COMMAND}")


@pytest.mark.parametrize("filler", ["x", "ж"])
def test_an_overlong_ntfy_message_does_not_become_an_attachment(web, urls, filler):
    Remote(urls["ntfy"]).send("t" * 500, f"{filler * 9000}\n{COMMAND}", True)
    assert 500 < len(sent(web)["message"].encode()) <= 4096
    assert sent(web)["message"].endswith(f"…\n{COMMAND}")


@pytest.mark.parametrize(
    ("service", "status", "reason", "lasting"),
    [
        ("webhook", 404, "HTTP 404 Not Found", True),
        ("ntfy", 401, "HTTP 401 Unauthorized", True),
        ("telegram", 502, "HTTP 502 Bad Gateway", False),
    ],
)
def test_a_refusal_gives_the_status_and_nothing_is_printed(
    web, urls, capfd, service, status, reason, lasting
):
    web.status = status
    error = failure(urls[service])
    assert (error.reason, error.lasting, error.retry_after) == (reason, lasting, None)
    assert capfd.readouterr() == ("", "")


def test_the_url_cannot_hide_a_failure_or_add_retries(web, urls):
    web.status = 500
    assert failure(urls["webhook"] + "?optional=yes&retry=3").reason == "HTTP 500 Internal Server Error"
    assert len(web.requests) == 1


@pytest.mark.parametrize(
    ("header", "wait"), [("17", 17), ("Wed, 21 Oct 2015 07:28:00 GMT", 0), ("soon", None)]
)
def test_a_rate_limit_passes_on_the_wait(web, urls, header, wait):
    web.status, web.headers = 429, {"Retry-After": header}
    error = failure(urls["ntfy"])
    assert (error.reason, error.lasting, error.retry_after) == ("HTTP 429 Too Many Requests", False, wait)


def test_telegram_explains_itself_without_the_token(web, urls):
    web.status = 429
    web.reply = json.dumps({"description": f"slow down, bot{TOKEN}", "parameters": {"retry_after": 31}})
    error = failure(urls["telegram"])
    assert (error.reason, error.retry_after) == ("HTTP 429 Too Many Requests: slow down, bot***", 31)


def test_a_closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        error = failure(f"json://127.0.0.1:{unused.getsockname()[1]}/{TOKEN}")
    assert (error.reason, error.lasting) == ("network error: Connection refused", False)


def test_a_server_that_hangs(web, urls):
    web.hang = True
    error = failure(urls["webhook"] + "?rto=0.3")
    assert (error.reason, error.lasting) == ("the server did not answer in time", False)


def test_a_server_that_never_finishes(web, urls):
    web.drip = True
    assert failure(urls["webhook"], timeout=3).reason == "no answer within 3s"


def test_the_url_is_not_in_the_process_list(web, urls):
    web.hang = True
    sending = threading.Thread(target=Remote(urls["webhook"] + "?rto=30").send, args=("a", "b", False))
    sending.start()
    eventually(lambda: web.requests)
    seen = [process.info for process in psutil.process_iter(["ppid", "cmdline"])]
    web.hang = False
    sending.join()
    assert {"ppid": os.getpid(), "cmdline": [sys.executable, "-P", "-m", "ys.notify.via_apprise"]} in seen


def test_a_mail_server_that_refuses():
    def refuse():
        with listener.accept()[0] as client:
            client.sendall(b"554 go away\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=refuse, daemon=True).start()
        port = listener.getsockname()[1]
        error = failure(f"mailto://me:{TOKEN}@127.0.0.1:{port}?from=a@example.org&to=b@example.org")
    assert (error.reason, error.lasting) == ("the mail server refused the message (SMTP 554)", True)


def test_a_good_url_is_checked_without_sending(web, urls):
    assert Remote(f" {urls['telegram']}\r\n").problem() is None
    assert web.requests == []


@pytest.mark.parametrize(
    ("url", "problem"),
    [
        (f"tgram://{TOKEN}", "does not understand this tgram:// URL"),
        (f"https://127.0.0.1/{TOKEN}", "a webhook is json://HOST/PATH"),
        (TOKEN, "a URL with no scheme"),
        (f"json://127.0.0.1/{TOKEN} json://127.0.0.1/b", "takes one URL"),
    ],
)
def test_a_bad_url(url, problem):
    found = Remote(url).problem()
    assert problem in found
    assert TOKEN not in found


def test_sending_to_a_bad_url_is_not_worth_another_try():
    assert failure(f"nosuch://{TOKEN}").lasting


def test_the_caller_never_loads_apprise():
    code = "import sys, ys.notify.remote as r; r.Remote('x').problem(); print('apprise' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
