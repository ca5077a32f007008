import pytest

from tests.agents.fake import FakeAgent
from ys.errors import Refused


@pytest.fixture(autouse=True)
def allowed(ys):
    ys.configure('agent_changes = "allow"')


def test_an_update_changes_only_what_is_given_and_null_clears(ys, tool):
    settings = {"cwd": ".", "env": {"A": "1", "B": "2"}, "until": "2099-01-01", "timeout": "5m", "tz": "UTC"}
    made = tool("create_schedule", name="job", argv=["true"], hourly=0, paused=True, lock=None, **settings)
    assert (made["schedule"]["when"], made["schedule"]["cwd"]) == ("Hourly at :00", str(ys.work))

    def update(**changes):
        return tool("update_schedule", schedule="job", **changes)["schedule"]

    now = update(env={"A": None, "C": "3"}, until=None, cwd=None, weekly="fri 5pm")
    assert (now["env"], now["timing"]) == ({"B": "2", "C": "3"}, {"weekly": "fri 17:00", "tz": "UTC"})
    assert (now["cwd"], now["timeout"], now["enabled"], now["revision"]) == (None, "5m", False, 2)
    assert update(argv=None, command="echo", env=None)["env"] == {}
    assert tool("update_schedule", schedule="job", command="echo", name=None)["status"] == "unchanged"
    for changes, message in [
        ({}, "Say what to change"),
        ({"command": None}, "command: a schedule must run something"),
        ({"weekly": None}, "Nothing says when to run"),
        ({"attempts": 2, "if_revision": 1}, "revision 3, not 1"),
    ]:
        with pytest.raises(Refused, match=message):
            update(**changes)


def test_an_agent_task_and_an_example(ys, tool, tmp_path):
    FakeAgent(tmp_path / "bin")
    ys.env["PATH"] = str(tmp_path / "bin")
    made = tool("create_schedule", prompt="Look", allow_tool=["web"], max_cost=0.5, every="1d")["schedule"]
    assert [made["target"][key] for key in ("agent", "allow_tool", "max_cost")] == ["claude", ["web"], 0.5]
    assert tool("create_schedule", example="release-notes")["schedule"]["when"] == "Fridays at 16:00"
    assert tool("create_schedule", example="release-notes")["status"] == "unchanged"


def test_history_is_the_newest_entries_oldest_first(clocked, tool):
    clocked.add("job", "--every", "1m", "--if-missed", "skip", "--grace", "0s", "--", "true")
    clocked.advance(70.5 * 60)
    clocked.start()
    everything = [entry["id"] for entry in clocked.settled("job", 70)]
    for limit, count in (None, 10), (3, 3), (500, 50):
        history = tool("get_schedule_history", schedule="job", limit=limit)
        assert [entry["id"] for entry in history["entries"]] == everything[-count:]
        assert ("warnings" in history) == (limit == 500)
