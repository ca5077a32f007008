"""Whatever an agent prints, its reader does not crash, and does not invent a success."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.agents.fake import recording
from ys.agents import BUILT_IN, Task
from ys.agents.catalog import adapter
from ys.agents.running import judge

pytestmark = pytest.mark.parametrize("agent", BUILT_IN)

SCENARIOS = ["answer", "denied", "401", "500", "dropped", "429"]
texts = st.text(st.characters(codec=None), max_size=20) | st.sampled_from(["\x1b[2J", "\ud800", "[" * 5000])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.just(10**400) | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=4,
)
noise = st.tuples(
    st.sampled_from([1, 2]), st.text(max_size=30) | values.map(json.dumps) | st.just("[" * 5000)
)


def read(agent, lines, exit_code=0):
    log = []
    report = adapter(agent).report(Task("Go.", agent), log.append)
    for stream, line in lines:
        (report.stdout if stream == 1 else report.stderr)(line)
    report.end(exit_code)
    return judge(report, exit_code, stopped=False, login="login"), log


def places(value):
    """Each container in a JSON value, with each of its keys."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []
    return [place for key in keys for place in [(value, key), *places(value[key])]]


@given(data=st.data())
def test_events_with_wrong_values_give_an_outcome_fit_to_store_and_a_log_fit_to_show(agent, data):
    lines = recording(agent, data.draw(st.sampled_from(SCENARIOS)))["lines"]
    for line in lines:
        if line[0] == 1:
            event = json.loads(line[1])
            spots = places(event)
            for index, value in data.draw(st.lists(st.tuples(st.integers(0, len(spots) - 1), values))):
                spots[index][0][spots[index][1]] = value
            line[1] = json.dumps(event)
    outcome, log = read(agent, lines, data.draw(st.sampled_from([0, 1, -9, None])))
    json.dumps(outcome._asdict(), allow_nan=False, ensure_ascii=False).encode()
    assert not {"\x1b", "\r", "\n", "\0"} & set("".join(log))
    assert outcome.retry <= (outcome.details["failure"] == "passing")


@given(data=st.data())
def test_noise_changes_no_status(agent, data):
    lines = recording(agent, data.draw(st.sampled_from(SCENARIOS)))["lines"]
    clean = read(agent, lines)[0]
    for line in data.draw(st.lists(noise, max_size=5)):
        lines.insert(data.draw(st.integers(0, len(lines))), line)
    noisy = read(agent, lines)[0]
    assert (noisy.status, noisy.details) == (clean.status, clean.details)


@given(data=st.data())
def test_output_cut_short_is_never_a_success(agent, data):
    lines = recording(agent, data.draw(st.sampled_from(SCENARIOS)))["lines"]
    output = "\n".join(line for stream, line in lines if stream == 1)
    cut = output[: data.draw(st.integers(0, len(output) - 1))]
    assert read(agent, [(1, line) for line in cut.split("\n")])[0].status == "failed"
