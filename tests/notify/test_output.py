"""Messages about output, messages by hand, quiet hours, and what counts as success."""

import json

import pytest

from tests.support.waiting import eventually
from tests.support.web import server
from tests.support.world import World


@pytest.fixture
def world(tmp_path):
    made = World(tmp_path / "home")
    yield made
    made.close()


def messages(world, runs):
    """Return the title and the first lines of the messages that each run brings."""
    said = []
    for status, output in runs:
        known = len(world.notified())
        world.run()
        world.end(status=status, output=output)
        said.append([(title, body.split("\n")[:-1]) for title, body in world.notified()[known:]])
    return said


def test_any_output_is_notified_once_also_during_a_streak(world):
    world.add(manual=True, notify="output")
    runs = [("succeeded", " \n"), ("succeeded", "a\nb\n"), ("failed", "c"), ("failed", "d"), ("failed", "")]
    assert messages(world, runs) == [
        *([], [("job has output", ["a", "b"])], [("job failed", ["c"])], [("job failed", ["d"])], [])
    ]


def test_a_change_from_the_last_success_is_notified_with_a_diff(world):
    world.configure("[history]\nentries = 1\noutputs = 1")
    world.add(manual=True, notify="change", env={"TOKEN": "made-up-token"})
    outputs = ["a\nb\n", "a\nb\n", "a\nc\n", "oops", "oops", "a\nc\n", "a\nc\nmade-up-token\n"]
    said = messages(world, [("failed" if each == "oops" else "succeeded", each) for each in outputs])
    changes = [[lines for title, lines in each if title == "job has changed"] for each in said]
    assert changes == [[], [], [["-b", "+c"]], [], [], [], [["+***"]]]
    assert [title for title, _ in said[3] + said[4] + said[5]] == ["job failed", "job recovered"]


def test_long_output_and_long_diffs_are_cut(world):
    world.add(manual=True, notify="change")
    lines = "".join(f"{number}\n" for number in range(50_000))
    said = messages(world, [("succeeded", each) for each in (lines, f"first\n{lines}", lines[::-1])])
    assert "before the last 64 KiB" in said[1][0][1][0]
    assert len(said[2][0][1]) == 21 and said[2][0][1][-1].startswith("and at least")


def test_an_env_files_values_stay_out_of_output_messages_and_the_last_line(ys, notified):
    (ys.work / "env").write_text("WORD=made-up-secret")
    ys.add(
        "job",
        "--manual",
        "--env-file",
        "env",
        "--notify",
        "output",
        "--command",
        "echo is $WORD; ! test -e bad",
    )
    ys.start()
    ys.run("job")
    (ys.work / "bad").touch()
    assert ys.run("job", code=1)["last_line"] == "is ***"
    eventually(lambda: len(notified) == 2)
    assert all("is ***" in body for _, body in notified)
    assert "exit code 1: is ***" in ys("schedule", "runs", "job").stdout


def test_an_agents_message_is_its_answer(ys, notified):
    ys.configure('[agents.parrot]\nargv = ["sh", "-c", "echo thinking >&2; cat"]')
    answer = "\n".join(f"line {number}" for number in range(20))
    ys.add("job", "--manual", "--agent", "parrot", "--prompt", answer, "--notify", "always")
    ys.start()
    run = ys.run("job")
    assert eventually(lambda: notified) == [("job succeeded", f"{answer}\nys run show {run['id']}")]


def hooks(ys, web, more=""):
    channels = "".join(f'{name} = {{ url = "json://127.0.0.1:{web.port}/{name}" }}\n' for name in "ab")
    ys.configure(f'[notify]\nto = ["a"]\n{more}\n[channels]\n{channels}')
    return lambda: [
        (each.path, *map(json.loads(each.body).get, ("title", "message"))) for each in web.requests
    ]


def test_a_message_by_hand_waits_in_the_outbox_and_in_a_job_takes_its_route(ys):
    with server() as web:
        sent = hooks(ys, web)
        assert "the message waits" in ys("notify", "send", "--title", "Disks", "-", input="a\r\nb\n").stderr
        ys.add("job", "--manual", "--notify-to", "b", "--", "ys", "notify", "send", "half", "way")
        ys.run("job")
        ys.start()
        eventually(lambda: len(sent()) == 2)
        assert sorted(sent()) == [("/a", "Disks", "a\nb"), ("/b", "job", "half way")]


def test_a_message_sent_from_a_job_has_its_secrets_masked_or_is_refused(ys):
    (ys.work / "env").write_text("ANY=from-the-file\n")
    line = (
        'ys notify send --title "[$DB_PW]" "$ANY in $REGION"; rm env; ys notify send "$ANY"; echo $? > code'
    )
    variables = ("--env-file", "env", "--env", "DB_PW=from-a-flag", "--env", "REGION=north-east")
    with server() as web:
        sent = hooks(ys, web)
        ys.add("job", "--manual", *variables, "--command", line)
        ys.start()
        run = ys.run("job")
        assert eventually(sent) == [("/a", "[***]", "*** in north-east")]
    assert (ys.work / "code").read_text() == "1\n" and "cannot be read" in ys("run", "logs", run["id"]).stdout


@pytest.mark.parametrize(
    ("words", "typed", "message"),
    [
        ("-", " \n", "is empty"),
        ("-", "x" * 70_000, "limit of 64 KiB"),
        ("--to nope hi", "", "not a configured"),
    ],
    ids=["empty", "long", "channel"],
)
def test_a_bad_message_is_refused(quick, words, typed, message):
    assert message in quick("notify", "send", *words.split(), input=typed, code=None).stderr


def test_quiet_hours_hold_all_but_reminders(clocked):
    ys = clocked
    with server() as web:
        sent = hooks(ys, web, 'quiet = "11am-07:00"')
        ys.add("job", "--manual", "--", "false")
        ys.start()
        run = ys.run("job", code=1)
        assert (
            ys.json("run", "show", run["id"])["notifications"][0]["held_until"] == "2027-01-05T07:00:00+00:00"
        )
        ys.add("chatty", "--manual", "--notify", "output", "--", "echo", "hello")
        for _ in range(2):
            ys.run("chatty")
        ys("remind", "1s", "tea")
        assert eventually(sent) == [("/a", "Reminder", "tea")]
        assert json.loads(web.requests[0].body)["type"] == "info"
        ys.set_clock("2027-01-05T07:00:00+00:00")
        assert eventually(lambda: sent()[1:])[0][1] == "job failed"
        assert eventually(lambda: sent()[2:])[0][2].startswith(
            "(1 earlier message came in the quiet hours too.)"
        )


@pytest.mark.parametrize("more", [[], ["--env-file", "/dev/null"]])
def test_an_ok_exit_code_is_a_success_and_only_a_success_pings(ys, more):
    with server() as web:
        flags = ("--ok-exit", "24,25", "--ping-ok", f"{web.url}/push/monitor-key?status=up", *more)
        ys.add("job", "--manual", *flags, "--command", "exit $YS_EVENT")
        runs = [ys.json("run", "job", "--event", code, "--wait", code=None) for code in (23, 24)]
        assert [(run["status"], run["exit_code"]) for run in runs] == [("failed", 23), ("succeeded", 24)]
        assert [each.path for each in eventually(lambda: web.requests)] == ["/push/monitor-key?status=up"]
    assert "monitor-key" not in ys("schedule", "show", "job").stdout
