"""Runs started by hand with no daemon, which use the same keeper as any other."""

import json
import os
import shlex
import signal
import sys

import pytest

from tests.support.waiting import eventually
from ys.core.result import retry_wait
from ys.keeper import journal
from ys.system import processes

MIB = 1024 * 1024
HELD = "echo $YS_RUN_ID >> started; until [ -e go ]; do sleep 0.05; done"


def job(quick, line, *flags):
    quick.add("job", "--daily", "02:00", *flags, "--command", line)


def start(quick, count=1):
    entry = quick.json("schedule", "run", "job")
    eventually(lambda: len(quick.lines("started")) >= count)
    return entry["id"]


def keeper_of(quick, run):
    return journal.read(quick.home / "runs" / run)[0]["runner"]


def test_wait_streams_the_output_and_gives_the_outcome(quick):
    job(quick, "echo out; echo err >&2; exit 3")
    done = quick("schedule", "run", "job", "--wait", code=1)
    assert done.stdout == "out\nerr\n" == quick("schedule", "logs", "job").stdout
    [entry] = quick.json("schedule", "runs", "job")
    expected = {"schedule": "job", "trigger": "manual", "status": "failed", "reason": "exit code 3"}
    assert entry.items() >= (expected | {"exit_code": 3, "attempts": 1, "count": 1}).items()
    assert entry == quick.show("job")["last"] == quick.json("run", "list", "--status", "failed")[0]
    assert quick.json("run", "logs", entry["id"][:5])["output"] == "out\nerr\n"
    assert "waits for the daemon" in quick("run", "show", entry["id"]).stdout
    quick("run", "wait", entry["id"], code=1)


def test_arguments_and_stdin_arrive_as_typed(quick):
    words = ["$(touch x)", "a b", "", "-n", "é\n*"]
    program = "import json, sys; print(json.dumps([sys.argv[1:], sys.stdin.read()]))"
    quick.add("job", "--every", "1h", "--stdin", "50% `of` $it", "--", sys.executable, "-c", program, *words)
    assert json.loads(quick("schedule", "run", "job", "--wait").stdout) == [words, "50% `of` $it"]


def test_the_environment_is_built_in_order_and_the_env_file_is_read_at_each_run(quick):
    secrets = quick.work / "a.env"
    secrets.write_text("A=old")
    flags = ["--tz", "Asia/Tokyo", "--env-file", secrets, "--env", "B=flag", "--stdin", "fed"]
    quick.add("job", "--every", "1h", *flags, "--command", "env; cat", env={"PATH": "/usr/bin:/bin:/saved"})
    secrets.write_bytes("\ufeff# note\r\nexport A='pa$$ ${HOME}'\r\nB=file\r\nYS_RUN_ID=no".encode())
    done = quick(
        "schedule", "run", "job", "--wait", env={"A": "caller", "C": "caller", "NOTIFY_SOCKET": "/x"}
    )
    *lines, fed = done.stdout.split("\n")
    env = dict(line.split("=", 1) for line in lines)
    expected = {"A": "pa$$ ${HOME}", "B": "flag", "C": "caller", "PATH": "/usr/bin:/bin:/saved"}
    assert env.items() >= (expected | {"YS_SCHEDULE": "job", "YS_ATTEMPT": "1"}).items() and fed == "fed"
    assert env["YS_RUN_ID"] == quick.history("job")[0]["id"] and env["YS_DUE_AT"].endswith("+09:00")
    assert env["USER"] == env["LOGNAME"] and "NOTIFY_SOCKET" not in env
    assert "pa$$" not in quick.file.read_text()
    secrets.write_text("A=1\n\nnot a variable\n")
    assert "line 3" in quick.run("job", code=1)["reason"]


@pytest.mark.parametrize("flags", [[], ["--env-file", "/dev/null"]])
def test_a_job_starts_with_closed_stdin_and_default_signals(quick, flags):
    job(quick, "cat; yes | head -1; kill -9 $$", *flags)
    entry = quick.run("job", code=1)
    assert (entry["exit_code"], quick("schedule", "logs", "job").stdout) == (137, "y\n")


def test_a_failing_check_refuses_the_time_and_mending_it_is_enough(quick):
    script = quick.work / "script"
    script.write_text("#!/bin/sh\n")
    script.chmod(0o755)
    quick.add("job", "--every", "1h", "--", "./script")
    script.write_text("#!/no/such/shell\n")
    entry = quick.json("schedule", "run", "job", "--wait", "--key", "k", code=1)
    assert (entry["status"], entry["started_at"], quick.show("job")["state"]) == ("refused", None, "refused")
    assert "#!" in entry["reason"]
    script.write_text("#!/bin/sh\n")
    quick("schedule", "run", "job", "--wait", "--key", "k")
    assert quick.show("job")["state"] == "on"


def test_a_run_ends_with_its_main_process_and_a_background_child_lives_on(quick):
    job(quick, "(until [ -e go ]; do sleep 0.05; done; echo late; echo alive > child) & echo main")
    assert quick("schedule", "run", "job", "--wait").stdout == "main\n"
    (quick.work / "go").touch()
    eventually(lambda: quick.lines("child") == ["alive"])


def test_fifty_megabytes_keep_their_start_and_their_end(ys):
    program = r"import sys; sys.stdout.buffer.write(b'start\xff' + b'\xfe\x00ab' * 12_500_000 + b'\xffend')"
    ys.add("job", "--every", "1h", "--", sys.executable, "-c", program)
    ys("run", "wait", ys.json("schedule", "run", "job")["id"])
    output = ys("schedule", "logs", "job", text=False).stdout
    assert output.startswith(b"start\xff") and output.endswith(b"\xffend") and b"left out" in output
    assert 9 * MIB < len(output) < 10 * MIB + 100
    assert sum(file.stat().st_size for file in ys.home.glob("runs/*/output*")) <= 10 * MIB


def test_ten_mebibytes_are_whole(quick):
    job(quick, f"head -c {10 * MIB} /dev/zero")
    quick.run("job")
    assert quick("schedule", "logs", "job").stdout == "\0" * 10 * MIB


ESCAPING = "env -i setsid sh -c 'sleep 600 & echo $! >> pids'; setsid sleep 600 & echo $! >> pids; "


def survivors(quick):
    assert len(quick.lines("pids")) == 2
    return [pid for pid in quick.lines("pids") if processes.identity(int(pid))]


def test_cancel_reaches_descendants_that_left_the_process_group(quick):
    job(quick, ESCAPING + HELD, "--attempts", "3")
    entry = quick.json("run", "cancel", start(quick))
    assert (entry["status"], entry["attempts"], survivors(quick)) == ("cancelled", 1, [])
    assert "already over" in quick("run", "cancel", entry["id"], code=1).stderr


def test_a_timeout_kills_what_ignores_term_and_is_not_tried_again(quick):
    job(quick, "trap '' TERM; " + ESCAPING + HELD, "--timeout", "3s", "--attempts", "2")
    entry = quick.run("job", code=1)
    assert (entry["status"], entry["attempts"], survivors(quick)) == ("timed_out", 1, [])


def test_attempts_share_one_entry_and_stop_at_success(quick):
    job(quick, "echo $YS_ATTEMPT >> tries; [ $YS_ATTEMPT = 2 ]", "--attempts", "5", "--retry-delay", "1s")
    assert (quick.run("job")["attempts"], quick.lines("tries"), len(quick.history("job"))) == (
        2,
        ["1", "2"],
        1,
    )


def test_only_the_chosen_exit_codes_are_tried_again(quick):
    job(
        quick,
        "exit $((74 + YS_ATTEMPT))",
        "--attempts",
        "5",
        "--retry-delay",
        "1s",
        "--retry-on",
        "70-75,111",
    )
    entry = quick.run("job", code=1)
    assert (entry["attempts"], entry["exit_code"]) == (2, 76)


def test_the_wait_between_attempts_doubles_up_to_five_minutes():
    assert [retry_wait(50, failed) for failed in (1, 2, 3, 4)] == [50, 100, 200, 300]


def test_a_run_is_going_between_attempts_and_can_be_cancelled_there(quick):
    job(quick, "echo >> started; false", "--attempts", "2", "--retry-delay", "5m")
    run = start(quick)
    eventually(lambda: "next is in 5m" in (quick.history("job")[0]["reason"] or ""))
    assert run in quick("schedule", "run", "job", code=1).stderr
    assert quick.json("run", "cancel", run)["status"] == "cancelled"


@pytest.mark.parametrize(
    ("rule", "statuses"),
    [
        ("skip", ["running"]),
        ("defer", ["running"]),
        ("queue", ["running"]),
        ("replace", ["cancelled", "running"]),
        ("allow", ["running", "running"]),
    ],
)
def test_a_manual_run_during_a_run_with_no_daemon(quick, rule, statuses):
    job(quick, HELD, "--if-running", rule)
    first = start(quick)
    done = quick("schedule", "run", "job", code=int(len(statuses) == 1))
    assert quick.statuses("job") == statuses and (first in done.stderr) == (len(statuses) == 1)


def test_the_same_key_gives_the_same_run_paused_or_not(quick):
    job(quick, "echo >> started", "--paused")
    runs = [quick.json("schedule", "run", "job", "--wait", "--key", key)["id"] for key in "aba"]
    assert runs[0] == runs[2] != runs[1] and len(quick.lines("started")) == 2


def test_a_run_whose_keeper_is_killed_is_going_while_its_processes_live(quick):
    job(quick, HELD)
    run = start(quick)
    processes.send(keeper_of(quick, run), signal.SIGKILL)
    eventually(lambda: "keeper was killed" in (quick.history("job")[0]["reason"] or ""))
    quick("schedule", "run", "job", code=1)
    (quick.work / "go").touch()
    assert [entry["status"] for entry in quick.settled("job")] == ["interrupted"]


def test_cancel_reaches_a_job_whose_keeper_is_gone(quick):
    job(quick, HELD)
    run = start(quick)
    processes.send(keeper_of(quick, run), signal.SIGKILL)
    assert quick.json("run", "cancel", run)["status"] == "cancelled"
    eventually(lambda: not quick.processes())


def test_a_keeper_that_is_told_to_end_stops_its_job_and_reads_interrupted(quick):
    job(quick, HELD)
    processes.send(keeper_of(quick, start(quick)), signal.SIGTERM)
    assert quick.settled("job")[0]["status"] == "interrupted"
    eventually(lambda: not quick.processes())


def test_removing_a_schedule_keeps_its_runs_and_one_that_is_going_goes_on(quick):
    job(quick, HELD + "; echo whole")
    run = start(quick)
    quick("schedule", "remove", "job", "--yes")
    (quick.work / "go").touch()
    assert quick("run", "logs", run, "--follow").stdout == "whole\n"
    assert [(each["schedule"], each["status"]) for each in quick.json("run", "list")] == [
        ("job", "succeeded")
    ]


def test_old_entries_and_output_are_pruned_but_not_a_run_that_is_going(quick):
    quick.configure("[history]\nentries = 3\noutputs = 2")
    job(quick, f"echo out; mkdir first || exit 0; {HELD}", "--if-running", "allow")
    going = start(quick)
    runs = [quick.run("job")["id"] for _ in range(4)]
    assert [entry["id"] for entry in quick.history("job")] == [going, *runs[1:]]
    assert set(os.listdir(quick.home / "runs")) == {going, *runs[2:]}
    assert "pruned" in quick("run", "logs", runs[1], code=1).stderr


def test_a_rolled_back_prune_leaves_the_proof_that_a_run_was_started(quick):
    quick.configure("[history]\noutputs = 1")
    job(quick, f"mkdir first || exit 0; {HELD}", "--if-running", "allow")
    old = start(quick)
    quick.run("job")
    (quick.work / "go").touch()
    quick.settled("job")
    quick("run", "cancel", old, code=1)  # records the end, prunes it, and rolls back
    assert quick.statuses("job") == ["succeeded", "succeeded"]


@pytest.mark.parametrize("table", [processes.ProcTable(), processes.PsTable()], ids=["proc", "ps"])
def test_both_process_tables_know_a_job_by_its_mark_and_its_start(quick, table):
    job(quick, "echo $$ >> started; exec sleep 600")
    run = start(quick)
    pid = int(quick.lines("started")[0])
    assert table.marked(f"YS_RUN_ID={run}") == {pid}
    [alone] = table.processes(pid)
    assert alone.group == pid and alone.identity in {process.identity for process in table.processes()}


def test_the_output_of_failed_runs_has_its_own_allowance(quick):
    quick.configure("[history]\noutputs = 2")
    job(quick, "echo out; [ -e fixed ]")
    failed = [quick.run("job", code=1)["id"] for _ in range(3)]
    (quick.work / "fixed").touch()
    succeeded = [quick.run("job")["id"] for _ in range(3)]
    assert set(os.listdir(quick.home / "runs")) == {*failed[1:], *succeeded[1:]}


def test_a_restored_workspace_ends_its_refusal_also_after_an_edit(quick):
    job(quick, "true", "--workspace", ".")
    quick("workspace", "archive", ".")
    quick("schedule", "edit", "job", "--daily", "03:00")
    assert quick.show("job")["state"] == "refused"
    quick("workspace", "restore", ".")
    assert quick.show("job")["state"] == "on"


def test_a_cancel_between_attempts_ends_what_the_last_one_left(quick):
    job(quick, "sleep 600 & echo $! >> started; false", "--attempts", "2", "--retry-delay", "5m")
    run = start(quick)
    eventually(lambda: "next is in" in (quick.history("job")[0]["reason"] or ""))
    quick("run", "cancel", run)
    assert not processes.identity(int(quick.lines("started")[0]))


def test_a_cancel_spares_a_run_that_the_job_started(ys):
    ys.add("inner", "--daily", "02:00", "--command", HELD)
    job(ys, f"{shlex.join(ys.program)} schedule run inner; {HELD}")
    ys("run", "cancel", start(ys, 2))
    (ys.work / "go").touch()
    assert ys.settled("inner")[0]["status"] == "succeeded"
