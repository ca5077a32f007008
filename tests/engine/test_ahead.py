"""A due time's pass is made just before that time, and thrown away if anything happens meanwhile."""

import json
import os

import pytest


@pytest.fixture
def due(world):
    world.add(hourly="30")
    world.tick()
    return world


def test_nothing_is_recorded_or_started_until_the_time_has_come(due):
    def meanwhile():
        assert (due.history(), due.started) == ([], []) and os.listdir(due.home.runs)
        return True

    due.ahead(meanwhile)
    assert (due.story(), len(due.started)) == (["04 12:30 running"], 1)
    due.go("2027-01-04 12:30")
    assert (due.story(), len(due.started)) == (["04 12:30 running"], 1)


def test_a_pass_that_is_thrown_away_leaves_nothing_and_loses_no_time(due):
    due.ahead(lambda: False)
    assert (due.history(), due.started, os.listdir(due.home.runs)) == ([], [], [])
    due.go("2027-01-04 12:30")
    assert (due.story(), len(due.started)) == (["04 12:30 running"], 1)


def test_an_edit_by_hand_at_the_last_moment_is_in_force(due):
    def switch_off():
        document = json.loads(due.home.schedules.read_text())
        document["schedules"][0]["enabled"] = False
        due.home.schedules.write_text(json.dumps(document))
        return True

    due.ahead(switch_off)
    due.go("2027-01-04 12:30")
    assert not due.started
