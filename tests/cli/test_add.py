import json
import stat

import pytest

DAILY = ("--daily", "02:00")


def test_add_saves_and_says_that_nothing_will_fire_without_a_daemon(quick):
    done = quick("schedule", "add", "--name", "backup", *DAILY, "--", "tar", "czf", "my notes.tgz")
    [entry] = quick.stored()
    assert entry["id"] in done.stdout and "Daily at 02:00" in done.stdout
    assert done.stdout.count("T02:00:00+00:00") == 3 and "ys daemon start" in done.stderr
    assert stat.S_IMODE(quick.file.stat().st_mode) == 0o600
    assert stat.S_IMODE(quick.home.stat().st_mode) == 0o700
    shown = quick.show("BACKUP")
    assert shown == quick.show(entry["id"][:4])
    assert shown["target"]["command"] == "tar czf 'my notes.tgz'"
    expected = {
        "revision": 1,
        "enabled": True,
        "state": "on",
        "reason": None,
        "timezone": "UTC",
        "last": None,
    }
    assert shown.items() >= (expected | {"cwd": str(quick.work)}).items()


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        (["--command", "true"], 2, "--daily"),
        ([*DAILY], 2, "what to run"),
        ([*DAILY, "--command", "true", "--", "true"], 2, "only one"),
        (["--daily", "9:30", "PM", "--", "true"], 2, "'PM'"),
        ([*DAILY, "--daily", "17:00", "--", "true"], 2, "--cron"),
        ([*DAILY, "true"], 2, "put --"),
        ([*DAILY, "--command", " "], 2, "empty"),
        ([*DAILY, "--command", "x" * 65537], 2, "64 KiB"),
        ([*DAILY, "--", "echo", *["x" * 40000] * 2], 2, "64 KiB"),
        ([*DAILY, "--", "echo", "\udcff"], 2, "UTF-8"),
        ([*DAILY, "--", "no-such-program"], 1, "no-such-program"),
        ([*DAILY, "--", "echo hi"], 1, "--command"),
        ([*DAILY, "--", "/etc/passwd"], 1, "not executable"),
        ([*DAILY, "--shell", "/no/shell", "--command", "true"], 1, "/no/shell"),
        ([*DAILY, "--shell", "sh", "--", "true"], 2, "--command"),
        ([*DAILY, "--cwd", "nowhere", "--", "true"], 1, "nowhere"),
        ([*DAILY, "--env-file", "none.env", "--", "true"], 1, "none.env"),
        ([*DAILY, "--env", "NAME", "--", "true"], 2, "NAME=VALUE"),
        ([*DAILY, "--env", "=1", "--", "true"], 2, "--env"),
        ([*DAILY, "--name", "x" * 201, "--", "true"], 2, "200"),
        ([*DAILY, "--name", "a\x1b[31m", "--", "true"], 2, "control"),
        ([*DAILY, "--name", "", "--", "true"], 2, "--name"),
        ([*DAILY, "--timeout", "30", "--", "true"], 2, "30s"),
        ([*DAILY, "--attempts", "6", "--", "true"], 2, "--attempts"),
        ([*DAILY, "--retry-delay", "6m", "--", "true"], 2, "1s to 5m"),
        ([*DAILY, "--retry-on", "0", "--", "true"], 2, "1 to 255"),
        ([*DAILY, "--if-missed", "twice", "--", "true"], 2, "'once'"),
        ([*DAILY, "--model", "big", "--", "true"], 2, "--prompt"),
        ([*DAILY, "--notify-to", "phone", "--", "true"], 1, "[channels]"),
        ([*DAILY, "--ping", "example.org", "--", "true"], 2, "https://"),
        ([*DAILY, "--paused", "--wait", "--", "true"], 2, "--paused"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(quick, flags, code, words):
    done = quick("schedule", "add", *flags, code=code)
    assert words in done.stderr and done.stderr.count("Error") == 1 and "\x1b" not in done.stderr
    assert not done.stdout and not quick.file.exists()


def test_a_name_comes_from_the_target_and_gets_a_number_if_taken(quick):
    targets = [
        ["--", "/bin/sh"],
        ["--command", "cd /tmp && A=1 sh -c true"],
        ["--command", "git fetch | tail"],
    ]
    assert [quick.json("schedule", "add", *DAILY, *each)["name"] for each in targets] == ["sh", "sh-2", "git"]


def test_the_same_definition_again_changes_nothing_and_another_needs_replace(quick):
    first = quick.add("job", *DAILY, "--", "true")
    saved = quick.file.read_bytes()
    assert quick.add("JOB", "--daily", "2am", "--", "true", env={"PATH": "/bin"})["id"] == first["id"]
    assert "--replace" in quick("schedule", "add", "--name", "job", *DAILY, "--", "false", code=1).stderr
    assert quick.file.read_bytes() == saved
    second = quick.add("job", "--replace", *DAILY, "--", "false")
    assert (second["id"], second["revision"], second["daemon_synced"]) == (first["id"], 2, False)


def test_a_dry_run_saves_nothing(quick):
    assert quick.add("job", "--dry-run", *DAILY, "--", "true")["next_at"].endswith("T02:00:00+00:00")
    assert not quick.home.exists()


def test_paths_are_stored_whole(quick):
    (quick.user / "notes").mkdir()
    (quick.work / "a.env").write_text("A=1")
    added = quick.add("job", *DAILY, "--cwd", "~/notes", "--env-file", "a.env", "--", "true")
    assert (added["cwd"], added["env_file"]) == (str(quick.user / "notes"), str(quick.work / "a.env"))


def test_a_variable_that_looks_secret_draws_a_warning_without_its_value(quick):
    done = quick("schedule", "add", *DAILY, "--env", "API_TOKEN=hunter2", "--env", "MONKEY=1", "--", "true")
    assert "API_TOKEN" in done.stderr and "--env-file" in done.stderr
    assert "hunter2" not in done.stderr and "MONKEY" not in done.stderr


def test_a_line_that_its_shell_cannot_read_draws_a_warning_and_none_of_it_runs(quick):
    assert "cannot read it" in quick("schedule", "add", *DAILY, "--command", 'echo "x').stderr
    assert "likely" not in quick("schedule", "add", *DAILY, "--command", "touch ran").stderr
    assert not (quick.work / "ran").exists()


def test_edit_changes_only_what_is_given(quick):
    quick.add(
        "job",
        *DAILY,
        "--tz",
        "asia/tokyo",
        "--until",
        "2099-01-01",
        "--env",
        "A=1",
        "--env",
        "B=2",
        "--",
        "true",
    )
    [before] = quick.stored()
    flags = ["--every", "2h", "--unset", "until", "--env", "C=3", "--unset", "env.A", "--name", "new"]
    quick("schedule", "edit", "job", *flags, env={"PATH": "/bin"}, cwd="/")
    changes = {"name": "new", "revision": 2, "env": {"B": "2", "C": "3"}}
    assert quick.stored() == [before | changes | {"timing": {"every": "2h", "tz": "Asia/Tokyo"}}]
    assert quick.json("schedule", "edit", "new", "--every", "120m")["revision"] == 2
    assert quick.json("schedule", "edit", "new", "--", "false")["target"]["argv"] == ["false"]


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["edit", "backup"], 2, "what to change"),
        (["edit", "backup", "--unset", "untl"], 2, "'until'"),
        (["edit", "backup", "--unset", "daily"], 2, "--daily"),
        (["edit", "backup", "--name", "OTHER"], 1, "already"),
        (["edit", "backup", "--cwd", "/nowhere"], 1, "/nowhere"),
        (["edit", "bakup", "--notify", "never"], 1, "Did you mean 'backup'"),
        (["edit", "backup", "--notify", "never", "--if-revision", "7"], 1, "revision 1"),
        (["pause", "backup", "--if-revision", "7"], 1, "revision 1"),
        (["resume", "backup", "--if-revision", "7"], 1, "revision 1"),
        (["remove", "backup", "--yes", "--if-revision", "7"], 1, "revision 1"),
        (["pause", "backup", "nothing"], 1, "nothing"),
        (["pause", "backup", "--until", "2001-01-01"], 2, "past"),
        (["pause"], 2, "--all"),
        (["remove", "backup"], 1, "--yes"),
        (["logs", "backup"], 1, "has not run"),
    ],
)
def test_a_refused_change_changes_nothing(quick, arguments, code, words):
    quick.add("backup", *DAILY, "--", "true")
    quick.add("other", *DAILY, "--", "true")
    saved = quick.file.read_bytes()
    assert words in quick("schedule", *arguments, code=code, input="y\n").stderr
    assert quick.file.read_bytes() == saved and quick.show("backup")["state"] == "on"


def test_a_fault_that_a_schedule_has_does_not_block_other_edits(quick):
    (quick.work / "gone").mkdir()
    quick.add("job", *DAILY, "--cwd", "gone", "--", "true")
    (quick.work / "gone").rmdir()
    done = quick("schedule", "edit", "job", "--notify", "never", "--json")
    assert json.loads(done.stdout)["state"] == "refused" and "still cannot run" in done.stderr
    assert quick.json("schedule", "edit", "job", "--unset", "cwd")["state"] == "on"


def test_pausing_all_for_a_while_leaves_what_was_off_off(quick):
    quick.add("on", *DAILY, "--", "true")
    quick.add("off", *DAILY, "--paused", "--", "true")
    paused = quick.json("schedule", "pause", "--all", "--until", "2099-01-01 12:00")
    assert [each["next_at"] for each in paused] == ["2099-01-02T02:00:00+00:00", None]
    assert [each["state"] for each in quick.json("schedule", "resume", "--all")] == ["on", "on"]
