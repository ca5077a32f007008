"""A shell whose TZ is not the daemon's, where 09:00 would mean another time to each."""

import os

from ys.app.changes import Changes
from ys.app.session import Session
from ys.core.errors import Refused
from ys.core.schedule import Schedule
from ys.store.presence import running_daemon
from ys.system.zone import zone_mark, zone_name, zone_under

_BY_THE_WALL_CLOCK = ("at", "hourly", "daily", "weekly", "monthly", "cron", "rrule", "start", "until")


def with_shell_zone(session: Session, given: Changes, base: Schedule | None) -> Changes:
    """Give the schedule the shell's zone if the daemon has another, so that the times shown are true."""
    if "tz" in given or (base and base.timing.tz) or not any(given.get(key) for key in _BY_THE_WALL_CLOCK):
        return given
    daemon = running_daemon(session.home)
    if not daemon or daemon.tz == os.environ.get("TZ"):
        return given
    theirs = zone_under(daemon.tz)
    if zone_mark(theirs) == zone_mark(session.zone):
        return given
    name = zone_name(session.zone)
    difference = f"This shell's zone is {name} and the daemon's is {zone_name(theirs)}"
    if "/" not in name and name != "UTC":
        raise Refused(f"{difference}. Say which you mean with --tz.")
    session.warn(f"{difference}, so the schedule gets --tz {name}.")
    return {**given, "tz": name}
