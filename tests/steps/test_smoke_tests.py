import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.steps.hosting import OPEN_SHOP, smoke, statuses
from tests.support.waiting import eventually
from ys.steps.runtime.host import Answer
from ys.system.processes import identity

ESCAPE = """
import os, signal, time
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        open("pid.tmp", "w").write(str(os.getpid()))
        os.rename("pid.tmp", "pid")
        time.sleep(300)
    os._exit(0)
time.sleep(300)
"""


def test_steps_stop_at_the_first_failure_and_the_whole_teardown_runs(host):
    outcome = host.go(
        smoke("""
        setup: [{id: a, action: shell, line: echo hello}]
        steps:
          - id: b
            action: shell
            line: 'echo "{\\"n\\": 2}"; echo oops >&2; exit 3'
            expect:
              {stdout_contains: done, stdout_matches: ^x, stderr_empty: yes,
               stdout_json: {path: n, equals: 1}}
          - {id: c, action: shell, line: touch c}
        teardown:
          - {id: d, action: run, program: echo, args: ["{{ steps.c.stdout }}"]}
          - {id: e, action: shell, line: echo tidy > e}
        """)
    )
    assert statuses(outcome) == {
        "a": "succeeded",
        "b": "failed",
        "c": "skipped",
        "d": "failed",
        "e": "succeeded",
    }
    assert (outcome.status, outcome.retry) == ("failed", True)
    assert outcome.reason.split("; ") == [
        'step b: expected exit 0, got exit 3 (stderr: "oops")',
        r'expected stdout to contain "done", got "{\"n\": 2}\n"',
        r'expected stdout to match "^x", got "{\"n\": 2}\n"',
        r'expected stderr to be empty, got "oops\n"',
        'expected stdout JSON at "n" to be 1, got 2',
        "step d: steps.c.stdout has no value",
    ]
    assert host.read("e") == "tidy\n"
    assert host.output.startswith("a: started (shell)\na | hello\na: succeeded after ")
    assert host.reports[-1] == outcome.details["steps"]


@pytest.mark.parametrize(
    ("line", "expect", "passes"),
    [
        ("exit 2", "exit: nonzero", True),
        ("exit 0", "exit: nonzero", False),
        ("exit 2", "exit: 2", True),
        ("echo a; echo b", "stdout_matches: ^b$", True),
        ("echo abc", "stdout_matches: '{{ inputs.dots }}'", False),
        ("cat x.json", "stdout_json: {path: a.0.ok, equals: true}", True),
        ("cat x.json", "stdout_json: {path: '$.a[0].ok', equals: 1}", False),
        ("cat x.json", "stdout_json: {path: /a/0, equals: {ok: true}}", False),
        ("cat x.json", "stdout_json: {path: '.a[0].v', equals: 1.10}", True),
        ("cat x.json", "stdout_json: {path: 'a[0].v', equals: 1.1}", False),
        ("cat x.json", "stdout_json: {path: b, equals: null}", False),
        ("echo nope", "stdout_json: {path: a, equals: 1}", False),
    ],
)
def test_expectations_of_a_program(host, line, expect, passes):
    (host.workspace / "x.json").write_text('{"a": [{"ok": true, "v": "1.10"}]}')
    step = f"steps: [{{id: a, action: shell, line: {line}, expect: {{{expect}}}}}]"
    outcome = host.go(smoke("inputs: [{id: dots, default: ...}]\n", step))
    assert outcome.reason is None if passes else outcome.reason.startswith("step a: expected")


def test_a_program_gets_its_folder_stdin_and_environment(host):
    (host.workspace / "sub").mkdir()
    outcome = host.go(
        smoke("""
        inputs: [{id: first-name, default: Ada}]
        steps:
          - {id: a, action: run, program: cat, stdin: '{{ workspace.branch }} \\{{ run.id }} {{ run.id }}'}
          - id: b
            action: shell
            cwd: sub
            env: {A: "{{ steps.a.stdout }}", PORT: "{{ run.port }}"}
            line: |
              test "$PORT" = "$YS_RUN_PORT" && test -d "$YS_RUN_DIR" || exit 1
              cat; echo "$A,$YS_INPUT_FIRST_NAME,$YS_WORKSPACE_PATH,$YS_ENV_PASSWORD" > seen
        """)
    )
    assert outcome.reason is None
    password = host.facts.test_environment["PASSWORD"]
    assert host.read("sub/seen") == f"main {{{{ run.id }}}} 7f3a,Ada,{host.workspace},{password}\n"


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ("program: pwd, cwd: link", 'the folder "link" is outside the workspace'),
        ("program: pwd, cwd: /", 'the folder "/" is outside the workspace'),
        ("program: pwd, cwd: gone", "there is no folder"),
        ("program: no-such-program", 'cannot start "no-such-program": No such file or directory'),
        ("program: sh, args: [-c, kill $$]", "expected exit 0, got signal 15"),
    ],
)
def test_a_program_that_cannot_run_says_why(host, keys, reason):
    (host.workspace / "link").symlink_to(host.bin)
    assert host.go(smoke(f"steps: [{{id: a, action: run, {keys}}}]")).reason.startswith(f"step a: {reason}")


def test_http_steps_against_a_started_app(host):
    outcome = host.go(
        smoke(
            OPEN_SHOP,
            """
            steps:
              - {id: ready, action: wait_for, url: "http://localhost:{{ run.port }}/"}
              - id: in
                action: http
                post: "http://localhost:{{ run.port }}/session"
                json: {user: demo, password: "{{ env.PASSWORD }}"}
                expect: {json: {user: {name: demo}}, header: {name: Content-Type, contains: json}}
              - {id: follow, action: http, get: &cart "http://localhost:{{ run.port }}/cart"}
              - {id: stay, action: http, get: *cart, expect: {status: 3xx}}
              - id: put
                action: http
                put: "http://localhost:{{ run.port }}/echo"
                headers: {X-Token: "{{ steps.in.headers.Content-Type }}"}
                body: "{{ steps.stay.status }}"
                expect: {json: {method: PUT, body: "302", token: application/json}}
              - id: wrong
                action: http
                post: "http://localhost:{{ run.port }}/session"
                json: {}
                expect: {status: 200, json: {ok: true}, header: {name: X-Id, contains: a}}
            teardown:
              - {id: log, action: run, program: tee, args: [log],
                 stdin: "{{ steps.app.pid }} {{ steps.app.stderr }}"}
            """,
        )
    )
    assert outcome.reason.startswith("step wrong: expected status 200, got 401 (body: ")
    assert outcome.reason.endswith(
        'expected body JSON at "ok" to be true, got false; '
        'expected header "X-Id" to contain "a", got no such header'
    )
    assert "PUT /echo" in host.read("log")
    assert identity(int(host.read("log").split()[0])) is None


def test_a_refused_connection_names_the_url(host):
    outcome = host.go(smoke('steps: [{id: a, action: http, get: "http://127.0.0.1:{{ run.port }}/x"}]'))
    assert outcome.reason.startswith('step a: GET "http://127.0.0.1:') and "got no answer" in outcome.reason


def test_a_started_program_that_ends_early_fails_the_run_at_once(host):
    outcome = host.go(
        smoke("""
        setup:
          - {id: app, action: start, program: sh, args: [-c, "until [ -e go ]; do sleep .05; done; echo bye"]}
        steps: [{id: long, action: shell, line: touch go; sleep 300}]
        teardown: [{id: tidy, action: shell, line: "true"}]
        """)
    )
    assert outcome.reason == 'step app: "sh" ended early with exit 0, after printing "bye"'
    assert statuses(outcome) == {"app": "failed", "long": "interrupted", "tidy": "succeeded"}


def test_the_teardown_may_stop_a_started_program(host):
    outcome = host.go(
        smoke("""
        steps: [{id: app, action: start, program: sleep, args: [300]}]
        teardown: [{id: end, action: shell, env: {P: "{{ steps.app.pid }}"}, line: kill $P; sleep 0.1}]
        """)
    )
    assert outcome.status == "succeeded"


def test_a_descendant_that_hides_and_ignores_term_is_stopped(host):
    (host.workspace / "escape.py").write_text(ESCAPE)
    outcome = host.go(
        smoke("""
        setup: [{id: app, action: start, program: python3, args: [escape.py]}]
        steps:
          - {id: file, action: wait_for, file: pid, interval: 50ms}
          - {id: background, action: shell, line: "sleep 300 & echo $! > other"}
          - id: unmarked
            action: shell
            line: env -i /bin/sh -c '/bin/sleep 300 & echo $! > bare' > /dev/null 2>&1
          - {id: lives, action: wait_for, program: sh, args: [-c, "kill -0 $(cat other bare)"], timeout: 30s}
        """)
    )
    assert outcome.status == "succeeded"
    assert [identity(int(host.read(name))) for name in ("pid", "other", "bare")] == [None] * 3


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ("action: run, program: sleep, args: [300]", "its 0.3s ran out"),
        ("action: wait_for, file: never", 'its 0.3s ran out waiting for file "never": it does not exist'),
    ],
)
def test_a_step_times_out(host, keys, reason):
    outcome = host.go(smoke(f"steps: [{{id: a, timeout: 300ms, {keys}}}]"))
    assert (outcome.status, outcome.reason, statuses(outcome)) == (
        "failed",
        f"step a: {reason}",
        {"a": "timed_out"},
    )


def test_the_whole_run_times_out_and_is_still_torn_down(host):
    outcome = host.go(
        smoke("""
        timeout: 1s
        steps: [{id: a, action: run, program: sleep, args: [300]}, {id: b, action: run, program: "true"}]
        teardown: [{id: tidy, action: run, program: "true"}]
        """)
    )
    assert (outcome.status, outcome.reason) == ("timed_out", "its 1s ran out in step a")
    assert statuses(outcome) == {"a": "interrupted", "b": "skipped", "tidy": "succeeded"}
    assert any(report[0]["status"] == "running" for report in host.reports)


def test_a_person_answers_a_manual_step(host):
    test = smoke('steps: [{id: look, action: manual, prompt: "Is {{ project.name }} blue?"}]')
    assert "needs a person" in host.go(test).reason
    host.has(attended=True)
    assert host.go(test).status == "succeeded"
    host.answer = Answer(False, "it is red")
    assert host.go(test).reason == 'step look: the answer was fail: "it is red"'
    assert host.prompts == ["Is shop blue?"] * 2


WORKER = """
import json, pathlib, signal, sys
from tests.steps.hosting import KeepingHost, flow, smoke
signal.signal(signal.SIGTERM, signal.default_int_handler)
host = KeepingHost(pathlib.Path(sys.argv[1]))
host.knows(smoke('''
setup: [{id: app, action: start, program: sh, args: [-c, "echo $$ > app; exec sleep 300"]}]
steps: [{id: long, action: shell, line: "echo $$ > long; touch going; exec sleep 300"}]
teardown:
  - {id: slow, action: shell, line: "touch tidying; until [ -e finish ]; do sleep 0.05; done"}
  - {id: last, action: shell, line: "kill -0 $(cat app)"}
'''))
outcome = host.go(flow('''
steps: [{id: child, action: run_test, test: t}, {id: next, action: notify, title: next, needs: child}]
on_failure: [{id: tell, action: notify, title: failed}]
'''))
print(json.dumps([outcome.reason, outcome.retry, host.notified, outcome.details["steps"]]))
"""


def test_term_stops_the_steps_but_never_the_teardown(tmp_path):
    workspace, command = tmp_path / "workspace", [sys.executable, "-c", WORKER, str(tmp_path)]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], stdout=-1, stderr=-1) as worker:
        try:
            for sign in ("going", "tidying"):
                eventually((workspace / sign).exists)
                worker.terminate()
        finally:
            (workspace / "finish").touch()
        stdout, stderr = worker.communicate()
    reason, retry, notified, steps = json.loads(stdout)
    assert (reason, retry, notified, stderr) == ("interrupted", False, [], b"")
    assert [step["status"] for step in steps] == ["interrupted", "skipped", "skipped"]
    assert [step["status"] for step in steps[0]["steps"]] == [
        "succeeded",
        "interrupted",
        "succeeded",
        "succeeded",
    ]
    assert [identity(int((workspace / name).read_text())) for name in ("app", "long")] == [None, None]
