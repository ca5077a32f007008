"""The short commands, the short help, the guided add, and what a run records."""

import os
import pty
import select

import pytest

from tests.support.waiting import eventually


def test_the_short_commands(ys):
    ys("add", "--name", "job", "--daily", "02:00", "--description", "Says hello", "--", "echo", "hello")
    assert ys("run", "job", "--wait").stdout == ys("run", "--wait", "job").stdout == "hello\n"
    assert ys("logs", "job").stdout == "hello\n"
    assert "Says hello" in ys("schedule", "show", "job").stdout
    assert [ys.json(*verb.split(), "job")[0]["enabled"] for verb in ("disable", "schedule enable")] == [
        False,
        True,
    ]
    assert ys.json("ls") == ys.json("list") == ys.json("schedule", "list")
    assert "Did you mean 'list'" in ys("run", "lst", code=2).stderr
    assert "no schedule 'nope'" in ys("run", "nope", code=1).stderr
    ys("rm", "job", "--yes")
    assert ys.json("list") == []


def test_the_daemon_is_restarted_or_started(ys):
    first = ys.json("daemon", "restart")["pid"]
    assert first and ys.json("daemon", "restart")["pid"] not in (first, None)


def test_the_help_of_add_fits_a_screen_and_names_only_real_flags(ys):
    short, whole = (ys("add", flag, env={"COLUMNS": "80"}).stdout for flag in ("--help", "--help-all"))
    assert len(short.splitlines()) <= 30 and "--wait-for" in whole and "--wait-for" not in short
    assert all(word in whole for word in short.split() if word.startswith("--"))


def test_a_run_records_what_it_ran_and_used(ys):
    ys.add("job", "--manual", "--", "sleep", "0.1")
    assert ys.show("job")["last_success_at"] is None
    ys.run("job")
    ys("schedule", "edit", "job", "--", "true")
    [run] = ys.json("schedule", "runs", "job")
    assert (run["ran"], ys.show("job")["last_success_at"]) == ("sleep 0.1", run["ended_at"])
    assert run["duration"] >= 0.1 and run["cpu_seconds"] >= 0 and run["peak_memory"] > 100_000


def test_a_terminal_gets_cron_in_words_and_a_pipe_keeps_its_column(ys):
    saved = ys.add("job", "--cron", "0 10 * * 1-5", "--", "true")
    assert (saved["when"], saved["when_words"]) == ("Cron 0 10 * * 1-5", "At 10:00, Monday to Friday")
    (ys.work / "jobs").write_text("0 10 * * 1-5 true\n")
    importing = ("import", "--crontab", "jobs", "--dry-run")
    for command in (("list",), ("status",), importing):
        assert saved["when_words"] in ys.on_terminal(*command, columns=120)[1]
    assert ys("list").stdout.split("\t")[3] == ys(*importing).stdout.split("\t")[2] == saved["when"]


def test_next_friday_says_which_date_was_taken(clocked):
    said = clocked("remind", "next friday 9am", "Call", "the", "dentist")
    assert "is taken as Friday 8 January 2027" in said.stderr
    assert clocked.show("call-the-dentist")["target"] == {"kind": "message", "message": "Call the dentist"}


def test_a_day_alone_is_nine_in_the_morning_for_a_reminder_however_it_is_given(clocked):
    def due(*words):
        return clocked.json(*words)["timing"]["at"][:16]

    assert due("remind", "friday", "tea") == "2027-01-08T09:00"
    assert due("remind", "--at", "friday", "lunch") == "2027-01-08T09:00"
    assert due("add", "--message", "cake", "--at", "friday") == "2027-01-08T09:00"
    assert due("edit", "cake", "--at", "saturday") == "2027-01-09T09:00"
    assert due("edit", "cake", "--at", "friday", "--command", "true") == "2027-01-08T00:00"


def test_a_pause_for_a_while_and_a_skip_show_the_next_time(clocked):
    clocked.add("job", "--daily", "02:00", "--", "true")
    assert clocked.json("pause", "job", "--for", "2d")[0]["next_at"] == "2027-01-07T02:00:00+00:00"
    skipped = clocked.json("schedule", "skip", "job")
    assert (skipped["skipping"], skipped["next_at"]) == (
        ["2027-01-07T02:00:00+00:00"],
        "2027-01-08T02:00:00+00:00",
    )


def test_skipped_days_add_up_and_an_edit_says_what_it_drops(clocked):
    clocked.add("job", "--daily", "02:00", "--except", "2027-12-25", "--", "true")
    assert "except 2027-12-25, 2027-01-05" in clocked("skip", "job", "tomorrow").stdout
    assert clocked.json("skip", "job", "wednesday")["next_at"] == "2027-01-07T02:00:00+00:00"
    assert clocked.json("skip", "job", "tomorrow", "--undo")["next_at"] == "2027-01-05T02:00:00+00:00"
    assert "in the past" in clocked("skip", "job", "2027-01-03", code=2).stderr
    assert "not a day" in clocked("skip", "job", "tomorrow 9am", code=2).stderr
    said = clocked("edit", "job", "--except", "2027-02-01").stderr
    assert "no longer leaves out 2027-12-25, 2027-01-06." in said
    clocked("skip", "job")
    assert "no longer skips" in clocked("edit", "job", "--daily", "03:00").stderr


def test_a_portable_export_is_applied_at_home_without_a_change_and_imported_with_its_paths(quick):
    quick("remind", "2h", "tea")
    quick.add("job", "--manual", "--", "ls", quick.user / "out")
    (file := quick.work / "all.json").write_text(quick("export", "--portable").stdout)
    before = quick.stored()
    quick("apply", file)
    assert quick.stored() == before and "~/out" in file.read_text()
    quick("rm", "job", "--yes")
    quick("import", file)
    assert quick.show("job")["target"]["argv"] == ["ls", f"{quick.user}/out"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("remind tea", "not a time or a duration"),
        ("remind 20m", "Say what to remind you of"),
        ("remind 2M tea", "ambiguous"),
        ("remind friday 9.30am standup", "like 9:30am"),
        ("remind friday 25:00 standup", "like 9:30am"),
        ("remind friday evening Call mum", "like 9:30am"),
        ("remind 5pm every day pills", "To repeat it"),
        ("remind friday 9am EST call", "--tz"),
        ("add --daily 2am --except 2027-02-30 -- true", "like 2027-12-25"),
        ("pause job --for 2d --until friday", "Give only one"),
        ("schedule skip job --count 0", "out of range"),
        ("add --manual --message hi --ping http://a", "does not go with a reminder"),
        ("add --manual --prompt hi --agent claude --ok-exit 1", "goes with a command only"),
    ],
)
def test_bad_input_is_refused(quick, words, message):
    assert message in quick(*words.split(), code=2).stderr


def test_add_asks_its_way_through_and_shows_the_times_before_enter(clocked):
    ours, theirs = pty.openpty()
    process, shown = clocked.spawn("add", stdin=theirs, stdout=theirs, stderr=theirs), bytearray()

    def after(keys, expected):
        def has_shown():
            while select.select([ours], [], [], 0)[0]:
                shown.extend(os.read(ours, 65536))
            return expected in shown.decode(errors="replace")

        shown.clear()
        os.write(ours, keys.encode())
        eventually(has_shown)

    after("", "Command: ")
    after("echo é\x1b[Dx\x7f\n", "When: ")
    after("sometime\n", "is not a time")
    after("\x15mon-fri 9am", "Tue 5 Jan 09:00")
    after("\n", "Enter takes echo")
    after("\n", "ys add --command 'echo é' --weekly mon-fri 9am --name echo")
    assert process.wait() == 0
    for descriptor in (ours, theirs):
        os.close(descriptor)
    assert clocked.show("echo")["when"] == "Weekdays at 09:00"
