"""Stored workflows through the real command and daemon."""

import hashlib
import json
import os
import re

import pytest

from tests.agents.fake import ANSWER, FakeAgent
from tests.support.waiting import eventually
from tests.worker.project import PASSES, PULL
from ys.store import workflows
from ys.store.home import Home

DAILY = ("--daily", "9am")
PARENT = "steps: [{id: c, action: workflow, workflow: child}]\nresult: {said: '{{ steps.c.result.word }}'}"
CHILD = "steps: [{id: s, action: run, program: 'true'}]\nresult: {word: %s}"
USES_PULL = "steps: [{id: s, action: run, program: echo, args: ['{{ pr.number }}']}]"
SHORT_DEFAULT = """
from dataclasses import replace
from ys.steps.format.action_keys import ACTIONS
ACTIONS["shell"] = replace(ACTIONS["shell"], timeout=0.01)
"""


def test_versions_never_change(ys, shop, inline):
    one = inline("workflow", "add", file := shop.workflow("child", CHILD % "one"))
    assert (one["version"], one["sha256"]) == (1, hashlib.sha256(file.read_bytes()).hexdigest())
    assert inline("workflow", "add", shop.workflow("child", CHILD % "two"))["version"] == 2
    assert inline("workflow", "add", shop.workflow("child", CHILD % "one")) == one | {"new": False}
    assert "give child@1" in inline.stderr
    (ys.home / "workflows" / "child" / "2.yaml").unlink()
    assert "is gone" in inline("workflow", "show", "child", refused=True)
    assert inline("workflow", "add", shop.workflow("child", CHILD % "three"))["version"] == 3
    assert "word: one" in inline("workflow", "show", "child@1")["content"]
    assert "no version 4" in inline("schedule", "add", "--workflow", "child@4", *DAILY, refused=True)
    assert "no workflow" in inline("workflow", "show", "../workflows/child", refused=True)

    inline("workflow", "add", shop.workflow("parent", PARENT))
    back = shop.workflow("child", "steps: [{id: up, action: workflow, workflow: parent}]")
    refusal = inline("workflow", "add", back, refused=True)
    assert refusal.startswith(f"{back}:2:46: ") and "child -> parent -> child" in refusal
    assert "built-in" in inline("workflow", "add", shop.workflow("code-review"), refused=True)
    listed = [(each["id"], each["version"]) for each in inline("workflow", "list")]
    assert (listed, inline("run", "list")) == ([("child", 3), ("code-review", 1), ("parent", 1)], [])


def test_a_pin_covers_the_children_too(ys, shop, inline):
    inline("workflow", "add", shop.workflow("child", CHILD % "one"))
    inline("workflow", "add", shop.workflow("parent", PARENT))
    inline("schedule", "add", "--name", "pinned", "--workflow", "parent@1", *DAILY)
    inline("schedule", "add", "--name", "newest", "--workflow", "parent", *DAILY)
    inline("workflow", "add", shop.workflow("child", CHILD % "two"))
    inline(
        "workflow", "add", shop.workflow("parent", PARENT.replace("id: c,", "id: d,").replace(".c.", ".d."))
    )
    inline("schedule", "edit", "pinned", "--daily", "10am")
    run = ys.run("pinned")
    assert (run["result"], ys.run("newest")["result"]) == ({"said": "one"}, {"said": "two"})
    assert ys("workflow", "graph", "parent", "--run", run["id"]).stdout.startswith("✓  c  workflow child")
    assert "\n  s\trun\tsucceeded" in ys("run", "show", run["id"]).stdout
    assert len(inline("run", "list", "--workflow", "parent")) == 2

    (ys.home / "workflows" / "child" / "1.yaml").write_text(f"id: child\n{CHILD % 'altered'}\n")
    assert inline("schedule", "show", "pinned")["state"] == "blocked"
    assert inline("schedule", "edit", "pinned", "--daily", "11am")["state"] == "blocked"
    assert "ys workflow add" in ys("status", code=None).stdout
    assert "child@1 has been altered" in ys.run("pinned", code=1)["reason"]
    assert inline("schedule", "show", "pinned")["state"] == "blocked"
    inline("workflow", "add", shop.workflow("child", CHILD % "one"))
    assert ys.run("pinned")["result"] == {"said": "one"}
    assert inline("schedule", "show", "pinned")["state"] == "on"


def test_a_refusal_spells_ys_as_it_is_typed(ys, inline):
    ys.configure('[agents.own]\nargv = ["/bin/cat"]\n')
    add = ("schedule", "add", "--prompt", "Hello", "--agent", "own", "--max-cost", "1", *DAILY)
    assert inline(*add, refused=True).startswith("ys cannot pass --max-cost")


def test_inputs_stay_text_and_every_message_is_sent(ys, shop, inline, notified):
    body = """
        inputs: [{id: words}, {id: names, kind: json}]
        steps:
          - {id: keep, action: shell, line: 'echo "$YS_INPUT_WORDS" >> kept; [ $YS_ATTEMPT = 2 ]'}
          - {id: say, action: notify, needs: keep, for_each: "{{ inputs.names }}", title: "{{ item }}",
             body: "{{ inputs.words }}"}
    """
    inline("workflow", "add", shop.workflow("w", body))
    words, inputs = "$(touch x) {{ env.PASSWORD }}", ys.user / "inputs.json"
    inputs.write_text(json.dumps({"words": "loses", "names": ["a", "b"]}), encoding="utf-8-sig")
    given = ("--inputs-file", inputs, "--input", f"words={words}")
    inline("schedule", "add", "--workflow", "w", *given, *DAILY, "--attempts", "2", "--retry-delay", "1s")
    assert ys.run("w")["attempts"] == 2
    ys.start()
    eventually(lambda: len(notified) == 2)
    assert sorted(notified) == [("a", words), ("b", words)]
    assert ys.lines("kept") == [words, words] and not (shop.root / "x").exists()


def test_one_run_at_a_time_whatever_starts_it_and_cancel_tidies_up(ys, shop, inline):
    body = """
        steps: [{id: hold, action: shell, line: 'echo in >> log; [ -e free ] || sleep 60'}]
        teardown: [{id: out, action: shell, line: echo out >> log}]
    """
    shop.test("t", body)
    shop.approve("t")
    inline("workflow", "add", shop.workflow("w", "steps: [{id: s, action: run_test, test: t}]"))
    first = ys.json("test", "run", "t", "--key", "k")["id"]
    eventually(lambda: ys.lines("log"))
    eventually(
        lambda: [step["status"] for step in inline("run", "show", first).get("steps", [])][:1] == ["running"]
    )
    assert inline("test", "run", "t", "--key", "k")["id"] == first
    assert first in inline("test", "run", "t", refused=True)
    second = ys.json("workflow", "run", "w")["id"]
    eventually(lambda: "Waiting for another run of the test t" in inline("run", "logs", second)["output"])
    (shop.root / "free").touch()
    cancelled = ys.json("run", "cancel", first)
    steps = [step["status"] for step in cancelled["steps"]]
    assert (cancelled["status"], steps) == ("cancelled", ["interrupted", "succeeded"])
    assert ys.json("run", "wait", second)["steps"][0]["verdict"] == "passed"
    assert ys.lines("log") == ["in", "out", "in", "out"]
    eventually(lambda: not ys.processes())


def test_code_review(ys, shop, inline):
    agent = FakeAgent(shop.bin)
    shop.install("gh", f"""echo "$2" >> asked; [ "$2" = view ] && echo '{PULL}' || echo '+total = 0'""")
    inline("schedule", "add", "--workflow", "code-review", "--input", "reviewer=claude", *DAILY)
    shown = ys("schedule", "run", "code-review", "--wait").stdout
    assert "review: started" in shown and "  review:\n    " + ANSWER.replace("\n", "\n    ") in shown
    run = inline("run", "show", ys.history("code-review")[0]["id"])
    assert run["result"] == {"review": ANSWER, "pull_request": "https://example.org/pull/12"}
    assert "+total = 0" in agent.calls()[0]["stdin"]
    assert ys.lines("asked") == ["view", "view", "diff"]
    unknown = ("workflow", "run", "code-review", "--input", "reviewer=nobody")
    assert "'nobody'" in inline(*unknown, refused=True)
    assert "'nobody'" in ys(*unknown, "--wait", code=1).stderr


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("echo no pull requests found >&2; exit 1", "no pull requests found"),
        (f"echo '{PULL.replace('OPEN', 'MERGED')}'", "#12 is merged"),
        ("echo '[]'", "gave no pull request"),
    ],
)
def test_no_open_pull_request_is_a_refusal(shop, inline, script, words):
    shop.install("gh", script)
    inline("workflow", "add", shop.workflow("w", USES_PULL))
    assert words in inline("schedule", "add", "--workflow", "w", *DAILY, refused=True)


def test_a_silent_gh_is_given_up_and_holds_up_nothing(ys, shop, inline):
    shop.install("gh", f"echo '{PULL}'")
    inline("workflow", "add", shop.workflow("w", USES_PULL))
    inline("schedule", "add", "--workflow", "w", *DAILY)
    inline("schedule", "add", "--name", "other", *DAILY, "--", "true")
    shop.install("gh", "echo asked > asked; sleep 600")
    ys.start()
    ys("schedule", "run", "w")
    eventually(lambda: ys.lines("asked"))
    ys.run("other")
    [run] = ys.settled("w")
    assert run["status"] == "refused" and "20 seconds" in run["reason"]
    ys.stop()
    eventually(lambda: not ys.processes())


@pytest.mark.parametrize("kind", ["workflow", "test"])
@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ((), "is required"),
        (("--input", "who=a", "--input", "what=b"), "is not an input"),
        (("--input", "who=a", "--env-file", "missing.env"), "missing.env"),
        (("--input", "who=a", "--worktree", "nowhere"), "names no commit"),
    ],
)
def test_waiting_skips_no_check(shop, inline, kind, flags, words):
    body = f"inputs: [{{id: who, required: true}}]\n{PASSES}"
    shop.test("w", body)
    inline("workflow", "add", shop.workflow("w", body))
    refusal = inline(kind, "run", "w", *flags, "--wait", refused=True)
    assert words in refusal and refusal == inline(kind, "run", "w", *flags, refused=True)
    assert inline("run", "list") == []


def test_a_schedules_timeout_lifts_the_default_of_its_steps(ys, shop, inline, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SHORT_DEFAULT)
    ys.env["PYTHONPATH"] = str(tmp_path)
    inline("workflow", "add", shop.workflow("w", "steps: [{id: s, action: shell, line: sleep 1}]"))
    inline("schedule", "add", "--name", "bare", "--workflow", "w", *DAILY)
    inline("schedule", "add", "--name", "long", "--workflow", "w", "--timeout", "6h", *DAILY)
    assert ys.run("bare", code=1)["reason"] == "step s: its 0.01s ran out"
    assert ys.run("long")["status"] == "succeeded"


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (os.mkfifo, "a pipe"),
        (lambda path: path.symlink_to("/dev/zero"), "a device"),
        (lambda path: path.symlink_to("nowhere"), "No such file"),
        (lambda path: (path.touch(), os.truncate(path, 2 << 30)), "limit of 1 MiB"),
    ],
    ids=["pipe", "device", "broken link", "huge"],
)
def test_a_file_that_cannot_be_read_whole_is_refused_by_name(shop, inline, make, cause):
    make(path := shop.test("good").with_name("odd.yaml"))
    for command in (("workflow", "add", path), ("test", "run", "odd")):
        refusal = inline(*command, refused=True)
        assert "odd.yaml" in refusal and cause in refusal
    assert [(test["id"], test["state"]) for test in inline("test", "list")] == [
        ("good", "new"),
        ("odd", "invalid"),
    ]


def test_a_huge_committed_test_is_refused_by_name(shop, inline):
    shop.test("odd", "#" * (2 << 20))
    shop.commit()
    refusal = inline("test", "run", "odd", "--worktree", "main", refused=True)
    assert "odd.yaml" in refusal and "limit of 1 MiB" in refusal


def test_values_of_the_env_file_are_masked_in_what_steps_send(ys, shop, inline, notified):
    body = """
        steps:
          - {id: a, action: shell, line: 'echo "$KEY $SHORT" $(echo "$KEY" | base64)'}
          - {id: cut, action: shell, needs: a, line: 'printf "%090d$KEY%0200d" 0 0 >&2; exit 1'}
        on_failure: [{id: n, action: notify, title: "{{ steps.a.stdout }}", body: "{{ run.reason }}"}]
    """
    inline("workflow", "add", shop.workflow("w", body))
    (file := ys.user / "job.env").write_text("KEY=zq-0123456789-abcdef\nSHORT=on\n")
    run = ys.json("workflow", "run", "w", "--env-file", file, "--wait", code=1)
    ys.start()
    [(title, message)] = eventually(lambda: list(notified))
    assert title == "*** on ***" and "0***0" in message
    assert "zq-" not in message + run["reason"]


def test_secrets_in_env_are_masked_before_a_step_shortens_or_sends_them(ys, shop, inline, notified):
    body = """
        steps:
          - {id: a, action: shell, line: 'echo "$API_TOKEN $COLOUR"'}
          - {id: cut, action: shell, needs: a, line: 'echo "$API_TOKEN" >&2; exit 1'}
          - {id: port, action: wait_for, needs: a, port: "{{ steps.a.stdout }}"}
        on_failure: [{id: n, action: notify, title: "{{ steps.a.stdout }}", body: "{{ run.reason }}"}]
    """
    inline("workflow", "add", shop.workflow("w", body))
    token = "".join(f"z{number:02x}" for number in range(101))
    variables = ("--env", f"API_TOKEN={token}", "--env", "COLOUR=yellow")
    run = ys.json("workflow", "run", "w", *variables, "--wait", code=1)
    ys.start()
    [(title, message)] = eventually(lambda: list(notified))
    assert title == "*** yellow" and '(stderr: "***")' in message and "is not a port" in message
    assert not re.search("z[0-9a-f]{2}", message + run["reason"])


def test_a_capital_m_is_refused_in_a_new_file_and_stays_minutes_in_an_old_one(ys, shop, inline):
    body = f"timeout: 1M\n{PASSES}"
    workflow, test = shop.workflow("w", body), shop.test("t", body)
    assert "2:10: '1M' is ambiguous" in inline("workflow", "add", workflow, refused=True)
    for kind, path in ("workflow", workflow), ("test", test):
        assert "2:10: '1M' is ambiguous" in ys(kind, "validate", path, code=1).stdout
    workflows.store(Home(str(ys.home)), "w", workflow.read_bytes())
    (ys.home / "workflows" / "w" / "1.yaml").unlink()
    assert inline("workflow", "add", workflow)["version"] == 1
    shop.approve("t")
    for kind, id in ("workflow", "w"), ("test", "t"):
        assert "timeout: 1m" in ys(kind, "show", id).stdout
        assert ys.json(kind, "run", id, "--wait")["status"] == "succeeded"


def test_a_worktree_that_cannot_be_examined_is_kept_with_the_cause(ys, shop, inline):
    inline("workflow", "add", shop.workflow("w", "steps: [{id: a, action: shell, line: echo junk > .git}]"))
    run = ys.json("workflow", "run", "w", "--worktree", "main", "--wait")
    assert os.path.isdir(run["worktree"])
    assert "could not be cleaned up: git status failed" in inline("run", "logs", run["id"])["output"]


def test_add_warns_of_a_shell_step_that_works_in_the_background(shop, inline):
    inline("workflow", "add", shop.workflow("w", "steps: [{id: a, action: shell, line: 'make &'}]"))
    warning = "In its step 'a': An & puts the work in the background"
    assert warning in inline.stderr
    inline("schedule", "add", "--name", "build", "--manual", "--workflow", "w")
    assert warning in inline.stderr
    inline("workflow", "add", shop.workflow("w", "steps: [{id: a, action: shell, line: 'make & wait $!'}]"))
    assert "background" not in inline.stderr
