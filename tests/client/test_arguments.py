"""An argument of the wrong type is a ys.Error that names it, and changes nothing."""

import pytest

import ys


@pytest.mark.parametrize(
    ("call", "option"),
    [
        (lambda client, saved: client.schedule(saved), "schedule"),
        (lambda client, _: client.pause(["job"]), "schedules"),
        (lambda client, _: client.pause("job", until="some day"), "until"),
        (lambda client, _: client.wait("abc", timeout="5s"), "timeout"),
        (lambda client, _: client.run("job", key=5), "key"),
        (lambda client, _: client.preview(daily="02:00", count="3"), "count"),
        (lambda client, _: client.add(daily="02:00", argv=["true"], paused="no"), "paused"),
        (lambda *_: ys.Client(home=""), "home"),
    ],
)
def test_a_wrong_argument_is_named(tmp_path, call, option):
    client = ys.Client(home=tmp_path / "home")
    saved = client.add(name="job", daily="02:00", argv=["true"])
    with pytest.raises(ys.BadValue) as caught:
        call(client, saved)
    assert caught.value.option == option
    assert [(each.name, each.enabled, each.last) for each in client.schedules()] == [("job", True, None)]
