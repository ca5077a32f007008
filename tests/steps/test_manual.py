"""The examples in the manual run as they stand."""

import re
from pathlib import Path

import pytest

from tests.support.waiting import need
from ys.steps.format.parse import parse_test, parse_workflow


def examples(page, parse):
    text = (Path(__file__).parents[2] / "docs" / page).read_text()
    found = [parse(block.encode(), page) for block in re.findall(r"```yaml\n(.*?)```", text, re.DOTALL)]
    return {definition.id: definition for definition in found}


TESTS, WORKFLOWS = examples("smoke-tests.md", parse_test), examples("workflows.md", parse_workflow)


@pytest.mark.parametrize("id", TESTS)
def test_a_smoke_test_passes(host, id):
    if any(step.action == "browser" for step in TESTS[id].steps):
        need("chromium")
        pytest.importorskip("playwright")
    outcome = host.go(TESTS[id])
    assert (outcome.status, outcome.reason) == ("succeeded", None)


@pytest.mark.parametrize("id", WORKFLOWS)
def test_a_workflow_succeeds(host, id):
    host.knows(*TESTS.values(), *WORKFLOWS.values())
    outcome = host.go(WORKFLOWS[id])
    assert (outcome.reason, outcome.details["result"]["version"], host.notified) == (None, "passed", [])


def test_the_checks_notify_of_what_failed(host):
    host.knows(*TESTS.values())
    assert host.go(WORKFLOWS["checks"], files='["gone.py"]').status == "failed"
    [(title, body)] = host.notified
    assert title == "Checks failed in shop"
    assert body.startswith('step compile: for the item "gone.py": expected exit 0, got exit 1')
