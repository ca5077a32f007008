"""A job that never ends is told, and nothing is told in a flood."""

import json

import pytest


def titles(world):
    return [title for title, _ in world.notified()]


@pytest.mark.parametrize(("notify", "messages"), [("failure", 1), ("never", 0)])
def test_a_run_that_makes_three_times_be_skipped_is_told_once(world, notify, messages):
    world.add(every="1m", notify=notify)
    for _ in range(3):
        world.go(60)
    assert not world.notified()
    for _ in range(4):
        world.go(60)
    assert not world.view().state.attention
    world.go(7200)
    cancel = f"ys run cancel {world.running()[0].id}"
    assert [cancel in body for _, body in world.notified()] == [True] * messages
    for _ in range(3):
        world.go(60)
    assert world.view().state.attention


def test_a_job_that_is_always_slow_is_told_once_an_hour(world):
    world.add(every="1m")
    for _ in range(30):
        for _ in range(4):
            world.go(60)
        world.end()
    assert titles(world) == ["job is still running"] * 2


def test_runs_that_are_always_replaced_are_told_once(world):
    world.add(hourly="0", if_running="replace")
    world.go(3600)
    for replaced in range(1, 7):
        world.go(3600)
        world.end()
        assert titles(world) == ["job does not finish"] * (replaced >= 3)


def test_a_refusal_that_comes_and_goes_is_limited_but_not_lost(world):
    world.add(every="1m")
    for status in ["refused", "succeeded"] * 10:
        world.go(60)
        world.end(status=status)
    assert titles(world) == ["job cannot run"] * 3
    for _ in range(100):
        world.go(60)
        world.end(status="refused")
    assert titles(world) == ["job cannot run"] * 4


def test_entries_that_break_together_share_a_message(world):
    entry = {"timing": {"every": "1h"}, "target": {"kind": "rocket"}}
    world.home.schedules.write_text(json.dumps({"schedules": [entry | {"name": f"n{n}"} for n in range(30)]}))
    world.tick()
    world.restart()
    world.tick()
    assert titles(world) == ["30 schedules cannot run"]


def test_a_backlog_that_moves_is_no_cause_for_alarm(world):
    world.add(hourly="0", if_missed="all")
    world.go(86400)
    for _ in range(12):
        world.go(600)
        world.end()
    assert not world.notified() and not world.view().state.attention
    world.go(3600)
    assert titles(world) == ["job has been waiting for an hour"]
