import signal
import subprocess
from datetime import datetime

from tests.agents.inside import call, document, refusal
from tests.support.waiting import eventually, need
from ys.keeper import journal
from ys.system import processes


def add(ys, name, line, *flags):
    return document(ys, "queue", "add", "--name", name, "--command", line, *flags)


def gated(name):
    """A job that logs its start and its end, and ends once a file called `name` exists."""
    return f"echo +{name} >>log; until [ -e {name} ]; do sleep .03; done; echo -{name} >>log"


def items(ys):
    return {item["name"]: item for item in document(ys, "queue", "list", "--all")}


def states(ys):
    return {name: item["state"] for name, item in items(ys).items()}


def reaches(ys, name, state, attempts=1):
    def probe():
        item = items(ys)[name]
        return (item["state"], item["attempts"]) == (state, attempts) and item

    return eventually(probe)


def test_order_survives_a_partial_drain_a_new_item_and_a_killed_daemon(ys):
    saved = ys("queue", "add", "--name", "a", "--command", gated("a"))
    assert "No daemon is running" in saved.stderr and "ys daemon start" in saved.stderr
    for name in "bcd":
        assert add(ys, name, gated(name))["daemon_synced"] is False
    assert items(ys)["a"]["id"] == saved.stdout.strip()
    for name in "ade":
        (ys.work / name).touch()

    ys.start()
    eventually(lambda: "+b" in ys.lines("log"))
    assert add(ys, "e", gated("e"))["daemon_synced"] is True
    ys.kill_daemon()
    ys.start()
    assert states(ys) == {"a": "completed", "b": "running", "c": "pending", "d": "pending", "e": "pending"}
    assert [item["name"] for item in document(ys, "queue", "list")] == list("bcde")

    (ys.work / "b").touch()
    eventually(lambda: "+c" in ys.lines("log"))
    ys.kill_daemon()
    (ys.work / "c").touch()
    reaches(ys, "c", "completed")  # with no daemon to record it
    assert states(ys)["d"] == "pending"
    ys.start()
    last = reaches(ys, "e", "completed")
    assert ys.lines("log") == [sign + name for name in "abcde" for sign in "+-"]
    run = document(ys, "run", "show", last["run"])
    assert (run["trigger"], run["status"], run["item"]) == ("queue", "succeeded", last["id"])
    assert document(ys, "queue", "list") == []


def test_a_failed_item_waits_out_its_delay_and_then_dies(clocked, notified):
    ys = clocked
    ys.start()

    def delay(name, attempts):
        item = reaches(ys, name, "pending", attempts)
        ended = document(ys, "run", "show", item["run"])["ended_at"]
        return (datetime.fromisoformat(item["eligible_at"]) - datetime.fromisoformat(ended)).total_seconds()

    flags = ("--attempts", 4, "--retry-delay", "2m")
    add(ys, "doubling", "echo $YS_ATTEMPT >>log; exit 3", *flags)
    add(ys, "fixed", "[ $YS_ATTEMPT = 4 ]", *flags, "--backoff", "fixed")
    add(ys, "behind", "true")
    reaches(ys, "behind", "completed")  # an item that waits holds up no other
    for attempts, wait in (1, 120), (2, 240), (3, 300):
        assert (delay("doubling", attempts), delay("fixed", attempts)) == (wait, 120)
        ys.advance(20)
        assert items(ys)["doubling"]["attempts"] == attempts
        assert not notified
        ys.advance(wait)
    reaches(ys, "fixed", "completed", 4)
    assert reaches(ys, "doubling", "dead", 4)["reason"] == "exit code 3"
    assert ys.lines("log") == ["1", "2", "3", "4"]
    assert [title for title, _ in eventually(lambda: notified)] == ["doubling failed"]
    assert "1 dead item" in call(ys, "queue", "list").stderr
    row = call(ys, "queue", "list", "--all").stdout.splitlines()[0].split("\t")
    assert row[1:4] + row[5:] == ["dead", "doubling: echo $YS_ATTEMPT >>log; exit 3", "4/4", "exit code 3"]

    assert "is completed" in refusal(ys, "queue", "retry", "fixed")
    document(ys, "queue", "retry", items(ys)["doubling"]["id"][:6])
    reaches(ys, "doubling", "pending", 1)
    document(ys, "queue", "retry", "doubling")  # ends the delay
    reaches(ys, "doubling", "pending", 2)
    assert ys.lines("log")[4:] == ["1", "2"]


def test_an_interrupted_item_is_repeated_only_with_attempts_and_a_stopped_one_never(ys):
    ys.start()

    def interrupt(name):
        eventually(lambda: f"+{name}" in ys.lines("log"))
        run = items(ys)[name]["run"]
        facts = eventually(lambda: "process" in (now := journal.read(f"{ys.home}/runs/{run}")[0]) and now)
        processes.send(facts["runner"], signal.SIGKILL)
        processes.stop([facts["process"]], f"YS_RUN_ID={run}", grace=0)
        return run

    again = ("--attempts", 2, "--retry-delay", "1s")
    add(ys, "once", gated("once"))
    add(ys, "twice", f"[ $YS_ATTEMPT = 2 ] || {{ {gated('twice')}; }}", *again)
    add(ys, "slow", "sleep 60", "--timeout", "1s", *again)
    add(ys, "cancelled", gated("cancelled"), *again)
    runs = [interrupt("once"), interrupt("twice")]
    eventually(lambda: "+cancelled" in ys.lines("log"))
    document(ys, "run", "cancel", items(ys)["cancelled"]["run"])
    reaches(ys, "twice", "completed", 2)
    for name in "once", "slow", "cancelled":
        reaches(ys, name, "dead", 1)
    assert [document(ys, "run", "show", run)["status"] for run in runs] == ["interrupted"] * 2


def test_the_run_of_a_removed_item_still_holds_the_queue(ys):
    ys.start()
    for name in "abc":
        add(ys, name, gated(name), "--attempts", 2)
    eventually(lambda: ys.lines("log"))
    assert "is running" in refusal(ys, "queue", "retry", "a")
    run = items(ys)["a"]["run"]
    assert f"ys run cancel {run}" in call(ys, "queue", "remove", "a", "b").stderr
    ys.sync()
    assert states(ys) == {"c": "pending"}
    (ys.work / "a").touch()
    eventually(lambda: "+c" in ys.lines("log"))
    assert ys.lines("log") == ["+a", "-a", "+c"]

    add(ys, "d", "true")
    assert "--yes" in refusal(ys, "queue", "clear")
    assert ys.on_terminal("queue", "clear", typed="n\n")[0] == 1
    assert [item["name"] for item in document(ys, "queue", "clear", "--yes")] == ["d"]
    assert states(ys) == {"c": "running"}


def test_an_item_waits_for_its_lock_and_never_starts_once_removed(ys):
    ys.start()
    document(
        ys, "schedule", "add", "--name=s", "--daily=3:00", "--paused", "--lock=db", "--command", gated("s")
    )
    document(ys, "schedule", "run", "s")
    held = add(ys, "held", "echo held >>log", "--lock", "db")
    add(ys, "next", "true")
    ys.sync()
    assert "waits for the lock db" in items(ys)["held"]["reason"]
    run = items(ys)["held"]["run"]
    document(ys, "queue", "remove", held["id"])
    (ys.work / "s").touch()
    reaches(ys, "next", "completed")
    assert ys.settled("s")[0]["status"] == "succeeded"
    assert document(ys, "run", "show", run)["status"] == "cancelled"
    assert ys.lines("log") == ["+s", "-s"]


def test_a_refused_item_dies_and_an_unapproved_test_runs_once_approved(ys):
    need("git")
    (old := ys.user / "old").mkdir()
    for folder in ys.work, old:
        subprocess.run(["git", "init", "-q", folder], check=True)
    (ys.work / ".yardsort/tests").mkdir(parents=True)
    step = "{id: s, action: shell, line: echo test >>log}"
    (ys.work / ".yardsort/tests/t.yaml").write_text(f"id: t\nname: T\nversion: 1\nsteps: [{step}]")
    add(ys, "refused", "true", "--workspace", old, "--attempts", 2)
    document(ys, "queue", "add", "--test", "t")
    add(ys, "last", "echo last >>log")
    document(ys, "workspace", "archive", old)
    ys.start()
    assert "archived" in reaches(ys, "refused", "dead")["reason"]
    eventually(lambda: "approv" in (items(ys)["t"]["reason"] or ""))
    reaches(ys, "last", "completed")
    assert states(ys) == {"refused": "dead", "t": "waiting", "last": "completed"}
    assert ys.on_terminal("approve", typed="y\n")[0] == 0
    reaches(ys, "t", "completed")
    assert ys.lines("log") == ["last", "test"]


def test_a_failures_row_has_its_last_line_of_output(ys):
    ys.start()
    add(ys, "bad", "echo no | tr n g; exit 4")
    reaches(ys, "bad", "dead", 1)
    for command in (["queue", "list", "--all"], ["status"]):
        assert "exit code 4: go" in ys.on_terminal(*command, columns=140)[1]


def test_a_program_gets_its_arguments_folder_and_variables(ys):
    (ys.work / "sub").mkdir()
    (ys.work / "vars").write_text("B=from file\n")
    flags = ("--cwd", "sub", "--env", "A=1", "--env-file", "vars", "--stdin", "fed")
    item = document(ys, "queue", "add", *flags, "--", "sh", "-c", 'echo "$0 $A $B $(cat) $PWD"', "$x;")
    ys.start()
    run = reaches(ys, item["name"], "completed")["run"]
    assert document(ys, "run", "logs", run)["output"] == f"$x; 1 from file fed {ys.work}/sub\n"


def test_what_could_not_run_is_refused_and_nothing_is_saved(ys):
    cases = {
        ("add",): "Say what to run",
        ("add", "two", "words"): "Quote a prompt",
        ("add", "a prompt", "--", "true"): "Quote a prompt",
        ("add", "a prompt", "--command", "true"): "Give only one",
        ("add", "--command", "true", "--command", "false"): "--command is given more than once",
        ("add", "--", "no-such-program"): "no-such-program",
        ("add", "--command", "true", "--cwd", "nowhere"): "nowhere",
        ("add", "--command", "true", "--attempts", "6"): "--attempts",
        ("add", "--command", "true", "--retry-delay", "6m"): "--retry-delay",
        ("add", "--command", "true", "--backoff", "linear"): "linear",
        ("add", "--command", "true", "--name", "a\nb"): "--name",
        ("add", "--command", "true", "--model", "m"): "--model goes with --prompt",
        ("remove", "nope"): "There is no item 'nope'",
        ("retry", ""): "There is no item",
    }
    for words, message in cases.items():
        assert message in refusal(ys, "queue", *words), words
    assert items(ys) == {}

    first, second = add(ys, "same", "true"), add(ys, "same", "true")
    assert "fits several items" in refusal(ys, "queue", "remove", "same")
    assert "nope" in refusal(ys, "queue", "remove", first["id"], "nope")
    for words in ("add", "--", "true"), ("remove", first["id"]), ("retry", first["id"]), ("clear", "--yes"):
        assert "An agent that ys started" in refusal(ys, "queue", *words, env={"YS_AGENT": "1"})
    assert [item["id"] for item in document(ys, "queue", "list")] == [first["id"], second["id"]]
