from datetime import datetime, timedelta
from importlib.resources import files
from zoneinfo import ZoneInfo

import pytest

from ys.errors import Refused
from ys.system.zone import local_zone, zone_mark, zone_name


def zone_file(name):
    return files("tzdata.zoneinfo").joinpath(name).read_bytes()


def test_change_of_zone_is_seen_at_once(monkeypatch):
    for setting in ("Asia/Tokyo", ":Europe/Paris"):
        monkeypatch.setenv("TZ", setting)
        assert zone_name(local_zone()) == setting.lstrip(":")


def test_copied_zone_file_has_no_name_but_a_mark(monkeypatch, tmp_path):
    copy = tmp_path / "localtime"
    monkeypatch.setenv("TZ", str(copy))
    for name in ("Europe/Paris", "Asia/Tokyo"):
        copy.write_bytes(zone_file(name))
        assert zone_name(local_zone()) == "local"
        assert zone_mark(local_zone()) == zone_mark(ZoneInfo(name))


def test_mark_differs_with_the_rules():
    names = ("UTC", "Europe/London", "Europe/Athens", "Asia/Beirut", "Africa/Cairo", "Asia/Tokyo")
    assert len({zone_mark(ZoneInfo(name)) for name in names}) == len(names)


@pytest.mark.parametrize(
    ("rule", "winter", "summer"),
    [("UTC0", 0, 0), ("JST-9", 9, 9), ("<-03>3", -3, -3), ("CET-1CEST,M3.5.0,M10.5.0/3", 1, 2)],
)
def test_posix_rules(monkeypatch, rule, winter, summer):
    monkeypatch.setenv("TZ", rule)
    zone = local_zone()
    assert [zone.utcoffset(datetime(2027, month, 1)) / timedelta(hours=1) for month in (1, 7)] == [
        winter,
        summer,
    ]
    assert zone_name(zone) == rule


@pytest.mark.parametrize(
    "setting", ["Mars/Olympus", "Europe", "/no/such/file", "../x", ":", "ABC99", "ABC1,x", __file__]
)
def test_bad_tz_gives_one_message(monkeypatch, setting):
    monkeypatch.setenv("TZ", setting)
    with pytest.raises(Refused, match=r"TZ=.* is not a time zone\. Set TZ to a name like Europe/Paris"):
        local_zone()
