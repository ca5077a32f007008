"""People see a schedule's secrets masked, and programs get them whole."""

import json
import os
from contextlib import chdir
from unittest.mock import patch

from ys.mcp.server import answer

PING = "http://me:s3cret@127.0.0.1:1/s3cret?k=s3cret"
ENV = {
    "API_TOKEN": "s3cret",
    "DATABASE_URL": "postgres://me:s3cret@db/shop",
    "CHAT_WEBHOOK": "https://chat.example/s3cret",
    "SITE": "https://example.org/page",
}
FLAGS = ["--ping", PING, *(f"--env={name}={value}" for name, value in ENV.items()), "--command", "true"]


def test_the_tokens_of_a_polled_url_are_masked(quick):
    url = "http://127.0.0.1:1/feed?page=2&api-key=s3cret&x=s3cret-s3cret-s3cret"
    quick.add("job", "--every", "1h", "--poll-url", url, "--", "true")
    shown = quick("schedule", "show", "job").stdout
    assert "page=2&api-key=***&x=***" in shown and "s3cret" not in shown


def test_show_masks_and_json_and_export_do_not(quick):
    quick.add("job", "--daily", "02:00", *FLAGS)
    assert [line for line in quick("schedule", "show", "job").stdout.splitlines() if "=" in line] == [
        "env\tAPI_TOKEN=***",
        "env\tDATABASE_URL=postgres://me:***@db/shop",
        "env\tCHAT_WEBHOOK=https://chat.example/***",
        "env\tSITE=https://example.org/page",
    ]
    assert "ping\thttp://127.0.0.1:1/***\n" in quick("schedule", "show", "job").stdout
    for whole in (quick.show("job"), json.loads(quick("schedule", "export").stdout)["schedules"][0]):
        assert (whole["ping"], whole["env"]) == (PING, ENV)


def test_no_command_prints_them_for_people(quick):
    printed = [
        quick("schedule", "add", "--name", "job", "--daily", "02:00", "--dry-run", *FLAGS),
        quick("schedule", "add", "--name", "job", "--daily", "02:00", *FLAGS),
        quick("schedule", "edit", "job", "--ping", f"{PING}2", "--env", "API_TOKEN=s3cret2"),
        quick("schedule", "list"),
        quick("queue", "add", *FLAGS[2:]),
        quick("queue", "list"),
        quick("status", code=None),
    ]
    quick.edit_file(lambda schedules: schedules[0].update(timing="never"))
    printed.append(quick("schedule", "show", "job"))
    assert "API_TOKEN" in printed[-1].stdout
    assert [done.args for done in printed if "s3cret" in done.stdout + done.stderr] == []


def test_a_proposal_shows_that_a_secret_changes_but_not_the_secret(ys):
    ys.add("job", "--daily", "02:00", *FLAGS)
    with patch.dict(os.environ, ys.env, clear=True), chdir(ys.work):
        answer(ys.home, "update_schedule", {"schedule": "job", "env": {"API_TOKEN": "s3cret2"}})
    assert ys.json("approve")[0]["after"]["env"]["API_TOKEN"] == "s3cret2"
    _, shown = ys.on_terminal("approve", typed="n\n")
    assert "- env API_TOKEN ***" in shown and "+ env API_TOKEN ***" in shown
    assert "--json" in shown and "s3cret" not in shown
