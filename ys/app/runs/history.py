"""All that is known of one entry."""

import time
from contextlib import suppress
from typing import Any
from zoneinfo import ZoneInfo

from ys.app.schedules.views import entry_json
from ys.app.session import Session
from ys.core.entry import Entry
from ys.core.times.parse import rfc3339
from ys.errors import Refused
from ys.store import outbox
from ys.store.outbox import Delivery


def zone_of(session: Session, entry: Entry) -> ZoneInfo:
    """Its schedule's zone. A run can be read without one, whatever has become of schedules.json."""
    with suppress(Refused):
        item = session.schedules.items.get(entry.schedule_id or "")
        if item and item.schedule:
            return item.schedule.zone(session.zone)
    return session.zone


def whole_entry(session: Session, entry: Entry) -> dict[str, Any]:
    zone = zone_of(session, entry)
    document = entry_json(entry, zone, whole=True)
    notes = list(document.get("notes", []))
    with suppress(OSError):  # a ping may fail after the run's end is recorded
        notes += (session.home.runs / entry.id / "notes").read_text(errors="replace").splitlines()

    def held_until(delivery: Delivery) -> str | None:
        until = outbox.held_until(session.db, delivery) if delivery.state == "pending" else 0
        return rfc3339(until, zone) if until > time.time() else None

    notifications = [
        {
            "channel": delivery.channel,
            "title": delivery.title,
            "state": delivery.state,
            "delivered": delivery.state == "sent",
            "tries": delivery.tries,
            "error": delivery.error,
            "sent_at": rfc3339(delivery.settled_at or 0, zone) if delivery.state == "sent" else None,
            "held_until": held_until(delivery),
        }
        for delivery in outbox.of_entry(session.db, entry.id)
    ]
    return document | {"notes": notes, "notifications": notifications}
