"""Findings about the daemon, the zone and the channels."""

import json
import os
import signal

from tests.support.waiting import eventually
from tests.support.web import server
from ys.app.doctor import surroundings


def test_the_daemon(ys, notified, write, doctor, monkeypatch):
    write(backup={})
    doctor(code=1).said("problem", "daemon", "nothing fires", "ys daemon start")
    daemon = ys.start()
    assert [each["area"] for each in doctor().findings if each["level"] != "ok"] == ["service"]
    assert notified == []
    code, shown = ys.on_terminal("doctor", env={"NO_COLOR": "1"})
    assert code == 0 and f"ok       daemon     The daemon answers (process {daemon}" in shown
    assert "Fix: ys service install" in shown and shown.endswith("No problems, 1 warning.\n")

    doctor(env={"TZ": "Asia/Tokyo"}).said("warning", "zone", "TZ='Asia/Tokyo' and the daemon has TZ='UTC'")

    lock = ys.home / "daemon.lock"
    lock.write_text(json.dumps(json.loads(lock.read_text()) | {"version": "0.0.0"}))
    doctor(code=1).said("problem", "daemon", "is ys 0.0.0", "ys daemon stop; ys daemon start")

    os.kill(daemon, signal.SIGSTOP)
    monkeypatch.setattr(surroundings, "ANSWER_WAIT", 0.2)
    doctor(code=1).said("problem", "daemon", "does not answer")


def test_a_zone_that_is_none(ys, write, doctor):
    write(backup={"enabled": False})
    doctor(env={"TZ": "Mars/Olympus"}, code=1).said("problem", "zone", "Mars/Olympus", "Set TZ to a name")
    doctor.said("ok", "schedules", "1 schedule")


def test_urls_that_cannot_be_used(ys, doctor):
    ys.configure('[channels]\nunset = { url_env = "PHONE" }\nwrong = { url = "nosuch://s3cret" }')
    doctor(code=1).said("problem", "channels", "unset: PHONE is not set", "secrets.env")
    doctor.said("problem", "channels", "wrong: Apprise does not understand this nosuch:// URL")
    doctor.said("warning", "channels", "there is no desktop here", "notify.to")
    assert "s3cret" not in str(doctor.findings)


def test_the_daemons_secret_and_the_last_delivery(ys, doctor):
    ys.configure('[notify]\nto = "phone"\n[channels]\nphone = { url_env = "PHONE" }')
    ys.start()
    with server() as web:
        url = f"json://127.0.0.1:{web.port}/s3cret"
        doctor(env={"PHONE": url}, code=1).said(
            "problem", "channels", "but the daemon has not", "secrets.env"
        )
        (ys.home / "secrets.env").write_bytes(f"\ufeffexport PHONE='{url}'\r\n".encode())
        doctor(env={"PHONE": f"{url}2"}).said("warning", "channels", "another PHONE")
        assert web.requests == []

        web.status = 404
        ys.add("job", "--daily", "03:00", "--", "false")
        ys.run("job", code=1)
        eventually(lambda: "not delivered to phone" in (ys.home / "daemon.log").read_text())
        doctor(code=1).said(
            "problem", "channels", "'job failed', was not delivered: HTTP 404", "notify test phone"
        )
        web.status = 200
        ys("notify", "test")
        assert doctor().faults("channels") == []
