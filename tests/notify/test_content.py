"""What a message says, and when one that could be lost is sent."""

import base64
from urllib.parse import quote

import pytest

from tests.support.waiting import eventually
from tests.support.web import server

SECRET = "p@ss w0rd/with+signs"


def body_of_failure(ys, notified, line, *flags):
    ys.add("job", "--every", "1h", *flags, "--command", f"{line}; exit 1")
    ys.start()
    ys("schedule", "run", "job")
    return eventually(lambda: notified)[0][1].splitlines()


def test_values_of_an_env_file_are_masked_even_if_the_file_has_changed_since(ys, notified):
    (ys.work / "a.env").write_text(f"PASSWORD='{SECRET}'\nDEBUG=1\n")
    header = base64.b64encode(f"me:{SECRET}".encode()).decode()
    line = (
        f'echo "is $PASSWORD"; echo url {quote(SECRET, safe="")}; echo Basic {header}; echo $DEBUG; : > a.env'
    )
    lines = body_of_failure(ys, notified, line, "--env-file", "a.env")
    assert lines[:3] == ["exit code 1", "is ***", "url ***"] and lines[4] == "1"
    assert "***" in lines[3] and header[6:-4] not in lines[3]
    assert SECRET in ys("schedule", "logs", "job").stdout


def test_a_secret_looking_variable_is_masked_too(ys, notified):
    pairs = ["API_TOKEN=abcdef123", "MYSQL_PWD=ghijkl456", "DB=pg://me:mnopqr789@nas/db", "REGION=north-east"]
    lines = body_of_failure(
        ys, notified, "echo $API_TOKEN $MYSQL_PWD $DB $REGION", *(f"--env={each}" for each in pairs)
    )
    assert lines[1] == "*** *** pg://me:***@nas/db north-east"


def test_no_output_is_sent_when_the_runner_that_knew_the_secrets_was_killed(ys, notified):
    (ys.work / "a.env").write_text(f"PASSWORD='{SECRET}'")
    line = 'echo "$PASSWORD"; until grep -q . $YS_HOME/runs/*/output.0; do sleep 0.05; done; kill -9 $PPID'
    assert SECRET not in "".join(body_of_failure(ys, notified, line, "--env-file", "a.env"))


def test_only_the_last_state_of_a_progress_meter_counts(ys, notified):
    line = r"echo copying; for n in $(seq 999); do printf '\r%s done' $n; done; printf '\r\nbroke\r\n'"
    assert body_of_failure(ys, notified, line)[1:-1] == ["copying", "999 done", "broke"]


@pytest.mark.parametrize(("notify", "titles"), [("failure", ["job was missed"]), ("never", [])])
def test_a_one_time_schedule_that_never_ran_is_notified(clocked, notified, notify, titles):
    ys = clocked
    ys.add("job", "--in", "1m", "--grace", "1s", "--if-missed", "skip", "--notify", notify, "--", "true")
    ys.add("hourly", "--hourly", "5", "--grace", "1s", "--if-missed", "skip", "--", "true")
    ys.add("last", "--in", "1h", "--", "false")
    ys.advance(600)
    ys.start()
    ys.advance(3000)
    eventually(lambda: [title for title, _ in notified] == [*titles, "last failed"])


def test_a_time_whose_conditions_never_hold_pings_fail(ys):
    with server() as web:
        flags = ["--wait-for", "path:never", "--wait-limit", "1s", "--ping", f"{web.url}/check"]
        ys.add("job", "--every", "1h", *flags, "--", "true")
        ys.start()
        ys("schedule", "run", "job")
        assert [each.path.partition("?")[0] for each in eventually(lambda: web.requests)] == ["/check/fail"]


def test_a_servers_hold_is_shown_and_ends_with_its_url(ys):
    with server() as busy, server() as free:
        busy.status, busy.headers = 429, {"Retry-After": "86400"}
        ys.configure(f'notify.to = ["p"]\nchannels.p.url = "json://127.0.0.1:{busy.port}/"')
        ys.add("job", "--every", "1h", "--", "false")
        ys.start()
        run = ys.run("job", code=1)["id"]
        eventually(lambda: "held until" in ys("run", "show", run).stdout)
        ys.configure(f'notify.to = ["p"]\nchannels.p.url = "json://127.0.0.1:{free.port}/"')
        assert "job failed" in eventually(lambda: free.requests)[0].body and len(busy.requests) == 1
