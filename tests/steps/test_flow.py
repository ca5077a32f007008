"""Branching, recovering and retrying, and what the record of a step keeps."""

import json
from datetime import datetime

import pytest

from tests.steps.hosting import PASSWORD, flow, smoke, statuses
from ys.steps.format.dead_steps import dead_steps
from ys.steps.format.definition import Invalid
from ys.steps.runtime import conditions, excerpts, step_runner

OK = "action: run, program: 'true'"
BAD = "action: run, program: 'false'"
THIRD_TIME = "action: shell, line: 'echo x >> tries$YS_ITEM; test $(wc -l < tries$YS_ITEM) -ge 3'"
X = 'value: "{{ inputs.x }}"'


def steps(*lines, id="w"):
    listed = "".join(f"  - {{{line}}}\n" for line in lines)
    return flow(f"inputs: [{{id: x, kind: json}}]\nsteps:\n{listed}", id)


@pytest.fixture
def waits(monkeypatch):
    """The waits between attempts, which are noted and not made."""
    asked, real = [], step_runner.retry_wait
    monkeypatch.setattr(step_runner, "retry_wait", lambda *given: asked.append(real(*given)) or 0)
    return asked


def test_two_branches_rejoin_unless_one_was_cut_off_by_a_failure(host):
    def branches(first):
        return steps(
            f"id: first, {first}",
            f"id: a, needs: first, if: {{{X}, equals: a}}, action: shell, line: echo A",
            f"id: b, needs: first, if: {{{X}, not_equals: a}}, action: shell, line: echo B",
            "id: join, needs: [a, b], when: none_failed, action: run, program: echo, "
            "args: ['{{ steps.a.stdout }}{{ steps.b.stdout }}']",
            f"id: mend, needs: join, when: failed, {OK}",
            f"id: tidy, needs: mend, when: always, {OK}",
        )

    good, bad = host.go(branches(OK), x="b"), host.go(branches(BAD), x="b")
    ran = [[id for id, status in statuses(each).items() if status == "succeeded"] for each in (good, bad)]
    assert ran == [["first", "b", "join", "tidy"], ["mend", "tidy"]]
    assert (good.status, good.details["steps"][3]["output"], bad.status) == ("succeeded", "B", "failed")


def test_a_tolerated_failure_is_shown_and_fail_fails_the_run(host):
    tolerated = [f"id: lint, continue_on_error: true, {BAD}", f"id: build, needs: lint, {OK}"]
    outcome = host.go(steps(*tolerated))
    assert (outcome.status, statuses(outcome)) == ("succeeded", {"lint": "failed", "build": "succeeded"})
    assert outcome.details["steps"][0]["continued"] and "lint failed" in outcome.details["notes"][0]
    stop = "id: stop, needs: lint, when: failed, action: fail, "
    stop += "reason: '{{ steps.lint.exit }} {{ env.PASSWORD }}'"
    outcome = host.go(steps(*tolerated, stop))
    assert (outcome.status, outcome.reason, outcome.retry) == ("failed", "step stop: 1 ***", False)


@pytest.mark.parametrize(("most", "status", "waited"), [(2, "failed", [200]), (5, "succeeded", [200, 300])])
def test_attempts_wait_as_a_schedule_does(host, waits, most, status, waited):
    outcome = host.go(steps(f"id: s, attempts: {most}, retry_delay: 200s, {THIRD_TIME}"))
    assert (outcome.status, waits, outcome.details["steps"][0]["attempts"]) == (status, waited, min(most, 3))


def test_attempts_are_for_each_item_and_for_a_test_whose_verdict_is_read(host, waits):
    host.knows(smoke(f"steps: [{{id: s, {THIRD_TIME}}}]"))
    outcome = host.go(
        steps(
            f"id: loop, for_each: [a, b], attempts: 3, {THIRD_TIME}",
            "id: t, action: run_test, test: t, attempts: 3",
            "id: say, needs: t, action: notify, title: '{{ steps.t.verdict }}'",
            "id: denied, action: agent, agent: denied, prompt: p, attempts: 3, max_cost: 0.50",
        )
    )
    loop, test, _, denied = outcome.details["steps"]
    assert ([item["attempts"] for item in loop["steps"]], loop["items"], loop["items_done"]) == ([3, 3], 2, 2)
    assert (test["attempts"], len(test["steps"]), host.notified) == (3, 1, [("passed", "")])
    assert (denied["attempts"], host.choices[0].max_cost, host.tests) == (1, 0.5, ["t"])


@pytest.mark.parametrize(
    ("condition", "x", "status"),
    [
        (f"{X}, contains: ell", "hello", "succeeded"),
        (f"{X}, contains: ell", ["hello"], "skipped"),
        (f"{X}, contains: 2", [1, 2], "succeeded"),
        (f"{X}, matches: '^b+$'", "a\nbb", "succeeded"),
        ("value: ab, matches: '{{ inputs.x }}'", "a.", "skipped"),
        (f"{X}, greater_than: 9", 10, "succeeded"),
        (f"{X}, less_than: 10", 10, "skipped"),
        (f"{X}, less_than: 10", None, "skipped"),
        (f"{X}, less_than: 10", "many", "failed"),
        (f"all: [{{{X}, greater_than: 1}}, {{{X}, less_than: 3}}]", 3, "skipped"),
        (f"any: [{{{X}, equals: 1}}, {{all: [{{{X}, greater_than: 2}}]}}]", 3, "succeeded"),
        (f"any: [{{{X}, equals: 1}}, {{{X}, equals: 2}}]", 3, "skipped"),
        (f"all: [{{{X}, not_equals: none}}, {{{X}, greater_than: 2}}]", "none", "skipped"),
    ],
)
def test_conditions(host, condition, x, status):
    assert statuses(host.go(steps(f"id: s, if: {{{condition}}}, {OK}"), x=x)) == {"s": status}


def test_an_endless_match_fails_its_step(host, monkeypatch):
    monkeypatch.setattr(conditions, "MATCH_SECONDS", 0.05)
    outcome = host.go(steps(f"id: s, if: {{{X}, matches: '^(a+)+$'}}, {OK}"), x="a" * 80 + "b")
    assert outcome.status == "failed" and "of CPU time" in outcome.reason


def test_a_record_keeps_a_masked_end_of_the_output_and_the_answer(host):
    filler = excerpts.OUTPUT_CHARACTERS - 5  # so that the cut falls within the secret
    line = f'printf "start %s%0{filler}d" "$YS_ENV_PASSWORD" 0'
    outcome = host.go(steps(f"id: s, action: shell, line: '{line}'", "id: a, action: agent, prompt: p"))
    shell, agent = outcome.details["steps"]
    assert (shell["output"], shell["output_truncated"]) == ("0" * filler, True)
    assert (agent["answer"], agent["answer_truncated"]) == ("I read 1 lines", False)
    assert datetime.fromisoformat(shell["started_at"]).tzinfo
    assert PASSWORD[-4:] not in json.dumps(outcome.details, ensure_ascii=False)


def test_a_run_saves_room_for_the_output_of_failures(host, monkeypatch):
    monkeypatch.setattr(excerpts, "RUN_CHARACTERS", 10)
    outcome = host.go(
        steps("id: s, for_each: [1, 2, 3], action: shell, line: 'echo four; test $YS_ITEM != 3'")
    )
    items = [(item["output"], item["output_truncated"]) for item in outcome.details["steps"][0]["steps"]]
    assert items == [("four", False), ("", True), ("four", False)]


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (f"when: faild, {OK}", "Did you mean 'failed'"),
        (f"attempts: 6, {OK}", "limit of 5"),
        (f"attempts: 2, retry_delay: 6m, {OK}", "1s to 5m"),
        (f"retry_delay: 1s, {OK}", "goes with attempts"),
        (f"if: {{{X}, greater_than: few}}, {OK}", "not a number"),
        (f"if: {{{X}, matches: '('}}, {OK}", "not a regular expression"),
        (f"if: {{all: []}}, {OK}", "1 to 100"),
        ("action: fail, reason: r, continue_on_error: true", "always fails"),
        ("action: agent, prompt: p, max_cost: 0", "not an amount"),
        (f"runAt: noon, {OK}", "Use one of"),
        ("action: start_session, harness: a, skip: b", "From other formats"),
    ],
)
def test_a_mistake_gets_one_message(step, words):
    with pytest.raises(Invalid) as raised:
        steps(f"id: s, {step}")
    [problem] = raised.value.problems
    assert words in problem


FAILED_A = "if: {value: '{{ steps.a.outcome }}', equals: failed}"


@pytest.mark.parametrize(
    ("last", "words"),
    [
        ("needs: [a, b]", "when: none_failed"),
        ("needs: [after, b]", "inputs.x to be '1'"),
        (f"needs: a, if: {{{X}, equals: 2}}", "inputs.x to be '2'"),
        (f"needs: after, {FAILED_A}", "when: failed"),
        (f"needs: a, when: none_failed, {FAILED_A}", "when: failed"),
        ("needs: a, if: {value: '{{ steps.a.outcome }}', contains: fail}", "when: failed"),
        ("needs: a, if: {value: '{{ steps.a.outcome }}', contains: succ}", None),
        ("needs: a, when: none_failed, if: {value: '{{ steps.a.outcome }}', equals: skipped}", None),
        ("needs: soft, when: none_failed, if: {value: '{{ steps.soft.outcome }}', equals: failed}", None),
        ("needs: [a, mend]", "steps.a.outcome"),
        ("when: failed", "no needs"),
        (
            "needs: soft, if: {value: '{{ steps.soft.outcome }}', equals: failure}",
            "only be: succeeded, failed",
        ),
        (f"if: {{all: [{{{X}, greater_than: 5}}, {{{X}, less_than: 5}}]}}", "less than '5'"),
        (f"if: {{all: [{{{X}, equals: 5}}, {{{X}, less_than: 5}}]}}", "less than '5'"),
        ("needs: sh, if: {value: '{{ steps.sh.exit }}', not_equals: 0}", "when: failed"),
        ("needs: sh, if: {value: '{{ steps.sh.exit }}', greater_than: 0}", "when: failed"),
        ("needs: stop", "only be: failed"),
        ("needs: stop, when: failed", None),
        ("needs: sh, if: {value: '{{ steps.sh.exit }}', less_than: 1}", None),
        ("needs: odd, if: {value: '{{ steps.odd.exit }}', not_equals: 0}", None),
        ("needs: [a, b], when: none_failed", None),
        (f"needs: a, when: always, {FAILED_A}", None),
        (f"needs: a, if: {{{X}, equals: 1.0}}", None),
        (f"needs: a, if: {{any: [{{{X}, equals: 2}}, {{{X}, equals: 1}}]}}", None),
        ("needs: soft, if: {value: '{{ steps.soft.outcome }}', equals: failed}", None),
    ],
)
def test_a_step_that_can_never_run_is_named(last, words):
    definition = steps(
        f"id: a, if: {{{X}, equals: 1}}, {OK}",
        f"id: b, if: {{{X}, not_equals: 1}}, {OK}",
        f"id: after, needs: a, {OK}",
        f"id: mend, needs: a, when: failed, {OK}",
        f"id: soft, continue_on_error: true, {OK}",
        "id: sh, action: shell, line: make",
        "id: odd, action: shell, line: make, expect: {exit: nonzero}",
        "id: stop, action: fail, reason: r",
        f"id: last, {last}, {OK}",
        f"id: follower, needs: last, {OK}",
    )
    found = [(each.line, "'last'" in each.message, words in each.message) for each in dead_steps(definition)]
    assert found == ([(12, True, True)] if words else [])
