"""Adding a reminder."""

import time

from ys.app.schedules import add_edit, pause_resume
from ys.app.schedules.changes import Changes
from ys.app.schedules.views import view_of
from ys.app.session import Session
from ys.core.times.parse import parse_zone
from ys.core.times.phrases import read_reminder_time
from ys.errors import BadValue


def remind(session: Session, when: str | None, text: str, options: Changes, here: str) -> add_edit.Change:
    """Add a schedule that sends `text`, and remove the reminders that have left the list.

    Only a shared reminder removes shared ones, so that a local one needs nothing of the fleet.
    """
    if not text.strip():
        raise BadValue("Say what to remind you of.", "As in: ys remind 20m tea", option="text")
    if when is not None:
        zone = parse_zone(options["tz"]) if options.get("tz") else session.zone
        options = {**options, **read_reminder_time(when, time.time(), zone)}
    ctx = session.reading()
    reminders = (item for item in ctx.schedules.having("message") if options.get("on") or not item.is_shared)
    if over := [item.id for item in reminders if (view_of(ctx, item).listed_until or ctx.now) < ctx.now]:
        pause_resume.remove(session, over)
    return add_edit.add(session, {**options, "message": text}, here)
