"""Runs that wait for each other, or for a condition."""

import shlex

import pytest

from tests.support.waiting import eventually

WORKFLOW = """\
id: copy
name: Copy
version: 1
inputs: [{id: disk, kind: text}]
steps: [{id: work, action: run, program: sh, args: [-c, "until [ -e go ]; do sleep 0.05; done"]}]
"""


@pytest.mark.parametrize("rule", ["skip", "defer", "replace"])
def test_one_time_waits_its_turn_behind_another_schedules_run(clocked, rule):
    ys = clocked
    (ys.work / "copy.yaml").write_text(WORKFLOW)
    ys("workflow", "add", "copy.yaml")
    ys.add("a", "--daily", "12:30", "--workflow", "copy", "--input", "disk=a")
    ys.add("b", "--hourly", "30", "--workflow", "copy", "--input", "disk=b", "--if-running", rule)
    ys.start()
    ys.advance(1800)
    assert sorted(ys.statuses("a") + ys.statuses("b")) == ["queued", "running"]
    (ys.work / "go").touch()
    assert [ys.settled(name)[0]["status"] for name in "ab"] == ["succeeded"] * 2


@pytest.mark.parametrize(
    ("line", "config", "reason"),
    [
        ("{ys} schedule run locked --wait", "", "the lock a"),
        ("{ys} schedule run between --wait", "", "the lock a"),
        ("{ys} run wait $({ys} schedule run locked)", "", "the lock a"),
        ("{ys} schedule backfill locked --from 2026-01-05 --to 2026-01-05 --wait", "", "the lock a"),
        ("{ys} schedule run free --wait", "max_running = 1", "max_running"),
        ("{ys} schedule run job --wait", "", "behind run"),
        ("{ys} run wait $YS_RUN_ID", "", "itself"),
    ],
)
def test_a_job_is_refused_a_wait_that_could_never_end(ys, line, config, reason):
    program = shlex.join(ys.program)
    ys.configure(config)
    ys.add("locked", "--daily", "02:00", "--lock", "a", "--", "true")
    ys.add("free", "--daily", "02:00", "--", "true")
    ys.add("between", "--daily", "02:00", "--command", f"{program} schedule run locked --wait")
    ys.add(
        "job",
        "--daily",
        "02:00",
        "--lock",
        "a",
        "--if-running",
        "queue",
        "--command",
        line.format(ys=program),
    )
    ys.start()
    assert reason in ys("schedule", "run", "job", "--wait", code=1).stdout


def test_crossed_locks_do_not_deadlock(ys):
    for own, other in ("ab", "ba"):
        ys.add(f"inner-{other}", "--daily", "02:00", "--lock", other, "--", "true")
        both = f"touch {own}; until [ -e {other} ]; do sleep 0.05; done"
        line = f"{both}; {shlex.join(ys.program)} schedule run inner-{other} --wait"
        ys.add(own, "--daily", "02:00", "--lock", own, "--command", line)
    ys.start()
    ys("schedule", "run", "a"), ys("schedule", "run", "b")
    assert sorted(ys.settled(name)[0]["status"] for name in "ab") == ["failed", "succeeded"]


def test_a_job_may_wait_for_a_run_that_it_does_not_hold_up(ys):
    ys.add("free", "--daily", "02:00", "--lock", "b", "--", "true")
    ys.add("job", "--daily", "02:00", "--lock", "a", "--", *ys.program, "schedule", "run", "free", "--wait")
    ys.start()
    ys.run("job")


def test_a_path_condition_may_be_a_glob(ys):
    ys.add("job", "--every", "1h", "--wait-for", "path:~/inbox/*.csv", "--", "true")
    (ys.user / "inbox").mkdir()
    (ys.user / "inbox/notes.txt").touch()
    assert "would have to wait" in ys("schedule", "run", "job", code=1).stderr
    (ys.user / "inbox/a b.csv").touch()
    ys.run("job")


def test_a_command_condition_has_the_runs_variables(ys):
    (ys.work / "a.env").write_text("HOST=nas")
    condition = 'command:[ "$HOST $YS_SCHEDULE" = "nas job" ] && [ -n "$YS_DUE_AT" ]'
    ys.add("job", "--every", "1h", "--env-file", "a.env", "--wait-for", condition, "--", "true")
    ys.start()
    ys.run("job")
    (ys.work / "a.env").unlink()
    ys("schedule", "run", "job")
    eventually(lambda: "a.env' cannot be read" in (ys.history("job")[-1]["reason"] or ""))
