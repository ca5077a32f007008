import pytest

from tests.steps.hosting import flow, smoke, statuses
from ys.agents.task import AgentChoice
from ys.errors import Refused
from ys.steps.format.parse import parse_workflow
from ys.steps.library import built_in
from ys.steps.runtime.checks import check

ECHO_TEST = """
inputs: [{id: code, kind: choice, options: [0, 1], required: true}]
steps: [{id: go, action: shell, line: 'touch "$YS_RUN_DIR/$YS_INPUT_CODE"; exit $YS_INPUT_CODE'}]
"""


def test_steps_run_in_parallel_and_a_failure_skips_only_what_needs_it(host):
    outcome = host.go(
        flow("""
        steps:
          - {id: both, action: shell, needs: [left, right], line: test -e left -a -e right}
          - {id: left, action: shell, line: "touch left; until [ -e right ]; do sleep 0.02; done"}
          - {id: right, action: shell, line: "touch right; until [ -e left ]; do sleep 0.02; done"}
          - {id: bad, action: shell, line: echo partial; exit 4}
          - {id: after, action: run, program: "true", needs: bad}
          - {id: later, action: run, program: "true", needs: [after, both]}
        on_failure:
          - {id: worse, action: run, program: "false"}
          - id: tell
            action: notify
            title: "{{ steps.bad.outcome }}: {{ steps.bad.stdout }}{{ steps.after.stdout }}"
            body: "{{ run.reason }}"
        result: {code: "{{ steps.bad.exit }}", none: "{{ steps.after.exit }}"}
        """)
    )
    assert statuses(outcome) == {
        **dict.fromkeys(["both", "left", "right", "tell"], "succeeded"),
        **dict.fromkeys(["bad", "worse"], "failed"),
        **dict.fromkeys(["after", "later"], "skipped"),
    }
    assert (outcome.status, outcome.details["result"]) == ("failed", {"code": 4, "none": None})
    assert host.notified == [("failed: partial", "step bad: expected exit 0, got exit 4")]


def test_on_failure_runs_after_a_timeout_and_not_after_success(host):
    text = """
    timeout: %s
    steps: [{id: a, action: shell, line: %s}]
    on_failure: [{id: t, action: notify, title: x}]
    """
    assert statuses(host.go(flow(text % ("1m", "exit 0")))) == {"a": "succeeded", "t": "skipped"}
    assert statuses(host.go(flow(text % ("300ms", "sleep 300")))) == {"a": "interrupted", "t": "succeeded"}


@pytest.mark.parametrize(
    ("condition", "runs"),
    [
        ("value: '{{ steps.a.stdout }}', equals: yes", True),
        ("value: '{{ steps.a.stdout }}', equals: true", False),
        ("value: '{{ steps.a.stdout }}', not_equals: yes", False),
        ("value: '{{ steps.a.exit }}', equals: 0", True),
        ("value: '{{ inputs.flag }}', equals: no", True),
        ("value: '{{ inputs.version }}', equals: 1.10", True),
        ("value: '{{ inputs.version }}', not_equals: 1.1", True),
    ],
)
def test_a_condition(host, condition, runs):
    outcome = host.go(
        flow(f"""
        inputs: [{{id: flag, kind: boolean, default: false}}, {{id: version, default: 1.10}}]
        steps:
          - {{id: a, action: shell, line: echo yes}}
          - {{id: b, action: notify, title: x, needs: a, if: {{{condition}}}}}
        """)
    )
    assert (outcome.status, statuses(outcome)["b"]) == ("succeeded", "succeeded" if runs else "skipped")


EACH = """
inputs: [{id: list, kind: json}]
steps:
  - id: each
    action: shell
    for_each: "{{ inputs.list }}"
    max_items: 3
    if: {value: "{{ item }}", not_equals: skip}
    line: echo "$YS_ITEM"; test "$YS_ITEM" != bad
result: {all: "{{ steps.each.stdout }}"}
"""


@pytest.mark.parametrize(
    ("items", "result", "reason"),
    [
        (["a b", "skip", {"n": 1}], ["a b", None, '{"n": 1}'], None),
        ([], [], None),
        (["bad", "a"], ["bad"], 'step each: for the item "bad": expected exit 0, got exit 1'),
        ([1, 2, 3, 4], None, "step each: 4 items are over the limit of 3. Raise max_items."),
        ("words", None, 'step each: for_each needs a list, or JSON text of one, and got "words"'),
    ],
)
def test_for_each(host, items, result, reason):
    outcome = host.go(flow(EACH), list=items)
    assert (outcome.details["result"]["all"], outcome.reason) == (result, reason)


def test_for_each_takes_the_json_that_a_step_printed(host):
    host.go(
        flow("""
        steps:
          - {id: a, action: run, program: echo, args: ['[{"n": 1}, {"n": 2}]']}
          - {id: b, action: notify, needs: a, for_each: "{{ steps.a.stdout }}", title: "n={{ item.n }}"}
        """)
    )
    assert host.notified == [("n=1", ""), ("n=2", "")]


def test_a_failed_verdict_that_is_read_is_not_a_failed_step(host):
    host.knows(smoke(ECHO_TEST, id="login"))
    outcome = host.go(
        flow("""
        steps:
          - {id: good, action: run_test, test: login, inputs: {code: 0}}
          - {id: bad, action: run_test, test: login, inputs: {code: 1}}
        result: {good: "{{ steps.good.verdict }}", bad: "{{ steps.bad.verdict }}: {{ steps.bad.summary }}"}
        """)
    )
    assert outcome.status == "succeeded"
    assert outcome.details["result"] == {
        "good": "passed",
        "bad": "failed: step go: expected exit 0, got exit 1",
    }
    assert outcome.details["steps"][1]["steps"][0]["status"] == "failed"
    assert "bad/go: failed" in host.output
    assert len({path.parent for path in host.run_facts.scratch.glob("*/[01]")}) == 2


FAILING = "{id: t, action: run_test, test: login, inputs: {code: 1}}"
VERDICT = "'{{ steps.t.verdict }}'"


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (f"steps: [{FAILING}]", "failed"),
        (f"steps: [{FAILING}, {{id: n, action: notify, needs: t, title: deployed}}]", "failed"),
        (f"steps: [{FAILING}]\nresult: {{a: '{{{{ steps.t.outcome }}}}'}}", "failed"),
        (f"steps: [{FAILING}]\non_failure: [{{id: n, action: notify, title: {VERDICT}}}]", "failed"),
        (f"steps: [{FAILING.replace('id: t', 'id: t, for_each: [a, b]')}]", "failed"),
        (f"steps: [{FAILING}, {FAILING.replace('id: t', 'id: u')}]\nresult: {{a: {VERDICT}}}", "failed"),
        (f"steps: [{FAILING}, {{id: n, action: notify, needs: t, title: {VERDICT}}}]", "succeeded"),
        ("steps: [{id: c, action: workflow, workflow: ignores}]", "failed"),
        ("steps: [{id: c, action: workflow, workflow: hands-up}]", "failed"),
        (
            "steps: [{id: c, action: workflow, workflow: hands-up}]\nresult: {a: '{{ steps.c.result.a }}'}",
            "succeeded",
        ),
    ],
)
def test_a_failed_verdict_that_nothing_reads_fails_the_step(host, text, status):
    host.knows(
        smoke(ECHO_TEST, id="login"),
        flow(f"steps: [{FAILING}]", id="ignores"),
        flow(f"steps: [{FAILING}]\nresult: {{a: {VERDICT}}}", id="hands-up"),
    )
    outcome = host.go(flow(text))
    assert outcome.status == status
    assert status == "succeeded" or "the test login failed: step go: expected exit 0" in outcome.reason
    assert host.notified == ([("failed", "")] if f"title: {VERDICT}" in text else [])


def test_a_test_named_by_an_input_is_checked_at_its_step(host):
    workflow = flow('inputs: [{id: which}]\nsteps: [{id: a, action: run_test, test: "{{ inputs.which }}"}]')
    check(workflow, {"which": "new"}, host)
    outcome = host.go(workflow, which="new")
    assert (outcome.status, outcome.retry) == ("failed", False)
    assert outcome.reason == 'step a: the test "new" gave no verdict. It is not approved.'


def test_a_child_workflow_takes_typed_inputs_and_gives_its_result(host):
    child = """
    inputs: [{id: code, kind: number}]
    steps: [{id: go, action: shell, line: exit $YS_INPUT_CODE}]
    result: {codes: ["{{ inputs.code }}"]}
    """
    host.knows(flow(child, id="child"))
    parent = flow("""
    inputs: [{id: code}]
    steps: [{id: c, action: workflow, workflow: child, inputs: {code: "{{ inputs.code }}"}}]
    result: {first: "{{ steps.c.result.codes.0 }}"}
    """)
    assert parent.child_workflows == ["child"]
    assert host.go(parent, code="0").details["result"] == {"first": 0}
    assert (
        host.go(parent, code="2").reason
        == "step c: the workflow child failed: step go: expected exit 0, got exit 2"
    )
    assert host.go(parent, code="two").status == "refused"


def test_a_result_past_the_limit_is_left_out_with_a_note(host):
    workflow = flow("""
    steps: [{id: a, action: run, program: python3, args: [-c, "print('x' * 65536)"]}]
    result: {all: "{{ steps.a.stdout }}"}
    """)
    outcome = host.go(workflow)
    assert (outcome.status, outcome.details["result"]) == ("succeeded", None)
    assert "over the limit of 64 KiB" in outcome.details["notes"][0]


def test_two_hundred_steps_are_reported_in_batches(host):
    steps = "".join(f"- {{id: s{n}, action: run, program: 'true'}}\n" for n in range(200))
    outcome = host.go(flow(f"steps:\n{steps}"))
    assert list(statuses(outcome).values()) == ["succeeded"] * 200
    assert len(host.reports) < 400


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("action: run, program: '{{ env.PASWORD }}'", ["env.PASWORD", "Did you mean 'PASSWORD'"]),
        ("action: run_test, test: new", ["workflow 'w'", "test 'new'", "not approved"]),
        ("action: run_test, test: eyes", ["workflow 'w'", "test 'eyes'", "needs a person"]),
        ("action: run_test, test: web", ["test 'web'", "No browser was found"]),
        ("action: run_test, test: login", ["'code'", "required"]),
        ("action: run_test, test: login, inputs: {code: 2}", ["'2' is not one of"]),
        ("action: run_test, test: login, inputs: {code: 0, x: '{{ run.id }}'}", ["'x' is not an input"]),
        ("action: workflow, workflow: gone", ["no workflow 'gone'"]),
        ("action: workflow, workflow: back", ["cycle: w -> back -> w"]),
        ("action: workflow, workflow: pull", ["no pull request"]),
        ("action: agent, prompt: hi, agent: nobody", ["no agent 'nobody'"]),
    ],
)
def test_what_can_be_known_beforehand_is_refused_and_nothing_runs(host, step, words):
    host.pull = None
    host.has(environment={"PATH": str(host.bin)})
    host.knows(
        smoke(ECHO_TEST, id="login"),
        smoke("steps: [{id: a, action: manual, prompt: ok}]", id="eyes"),
        smoke("steps: [{id: a, action: browser, do: [goto: /]}]", id="web"),
        flow("steps: [{id: a, action: workflow, workflow: w}]", id="back"),
        flow("steps: [{id: a, action: notify, title: '{{ pr.title }}'}]", id="pull"),
    )
    workflow = flow(f"steps: [{{id: first, action: notify, title: x}}, {{id: s, {step}}}]")
    with pytest.raises(Refused) as raised:
        check(workflow, {}, host)
    assert [word for word in words if word not in str(raised.value)] == []
    outcome = host.go(workflow)
    assert (outcome.status, outcome.reason, host.notified) == ("refused", str(raised.value), [])


def test_the_pull_request_is_asked_for_only_if_used(host):
    assert host.go(flow("steps: [{id: a, action: notify, title: x}]")).status == "succeeded"
    assert host.pulls_asked == 0


def test_an_agent_is_stopped_at_its_timeout_and_a_denial_is_not_retried(host):
    outcome = host.go(
        flow("""
        steps:
          - {id: a, action: agent, prompt: hi, agent: slow, model: m, effort: low, tools: [Bash], timeout: 2s}
          - {id: b, action: agent, prompt: hi, agent: denied}
        """)
    )
    assert (outcome.reason, outcome.retry) == (
        "step a: its 2s ran out; step b: it was denied the tool Bash",
        False,
    )
    assert host.agent_stopped
    assert host.choices == [AgentChoice("slow", "m", "low", ("Bash",)), AgentChoice("denied")]


def test_code_review_hands_the_agent_the_diff(host):
    host.install("gh", 'echo "+ diff of $* {{ env.PASSWORD }}"')
    review = parse_workflow(built_in("code-review"), "code-review")
    assert host.go(review, reviewer="nobody").status == "refused"
    outcome = host.go(review, reviewer="claude", focus="rounding")
    [prompt] = host.prompts
    assert prompt.endswith("Title: Add a cart\n\n+ diff of pr diff 12 --color never {{ env.PASSWORD }}\n")
    assert "attention on: rounding" in prompt
    answer = f"I read {len(prompt.splitlines())} lines"
    assert outcome.details["result"] == {"review": answer, "pull_request": host.pull.url}
    assert (outcome.details["steps"][1]["agent"], host.pulls_asked) == ({"cost": 0.25}, 1)
