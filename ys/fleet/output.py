"""A shared run's output: uploaded by its device as it grows, and downloaded by one that reads it."""

import os
from base64 import b64decode, b64encode
from contextlib import suppress
from pathlib import Path

from ys.core.entry import Entry
from ys.core.enums import Status
from ys.engine.inspection import current
from ys.fleet.replica import Replica
from ys.fleet.wire import Json
from ys.keeper import journal
from ys.keeper.output import PART, end_of, slice_from, write_slice
from ys.store import entries
from ys.store.shared import COMPLETE
from ys.system.files import write_atomically

_MOST_DOWNLOADS = 20
_WITHHELD = b"[ys: it ran with an env file before it was shared, so its output stays on its device]\n"


class Uploads:
    """Sends the output of this device's shared runs. After a restart it begins again, which does no harm."""

    def __init__(self) -> None:
        self._sent: dict[str, tuple[int, str | None]] = {}
        """By run, the position and the steps that the server has."""
        self.is_needed = self.is_behind = False

    def send(self, replica: Replica) -> None:
        """Send what is new, up to a few MiB."""
        ids = [id for (id,) in replica.db.execute("SELECT id FROM uploads")]
        pieces: list[Json] = []
        over, room = [], 2 * PART
        for id in ids:
            stored = entries.get(replica.db, id)
            entry = stored and current(replica.home, stored)  # first, so that an ended run's output is whole
            if not (stored and entry and (stored.started_at or entry.started_at)):
                over.append(id)
            elif room > 0 and (entry.status == Status.RUNNING or entry.started_at):
                piece = self._piece(replica.home.runs / id, entry)
                room -= len(piece["data"])
                if piece["data"] or piece["progress"] or piece["is_last"]:
                    pieces.append(piece)
        if pieces:
            encoded = [each | {"data": b64encode(each["data"]).decode()} for each in pieces]
            replica.link.call("upload", {"pieces": encoded})
        for each in pieces:
            _, progress = self._sent.get(each["id"], (0, None))
            self._sent[each["id"]] = each["position"] + len(each["data"]), each["progress"] or progress
        over += [each["id"] for each in pieces if each["is_last"]]
        if over:
            with replica.writing():
                replica.db.executemany("DELETE FROM uploads WHERE id = ?", [(id,) for id in over])
            self._sent = {id: sent for id, sent in self._sent.items() if id not in over}
        self.is_needed = len(ids) > len(over)
        self.is_behind = room <= PART

    def _piece(self, folder: Path, entry: Entry) -> Json:
        sent, known = self._sent.get(entry.id, (0, None))
        if _may_hold_secrets(folder):
            position, data, end = sent, _WITHHELD[sent:], 0
        else:
            (position, data), end = slice_from(str(folder), sent), end_of(str(folder))
        progress = None
        with suppress(OSError):
            progress = (folder / "progress.json").read_text() if entry.is_open else None
        is_last = not entry.is_open and position + len(data) >= end
        return {
            "id": entry.id,
            "position": position,
            "data": data,
            "is_last": is_last,
            "progress": None if progress == known else progress,
        }


def _may_hold_secrets(folder: Path) -> bool:
    """Say whether a run had an env file whose values its keeper did not mask."""
    facts, _ = journal.read(str(folder)) or ({}, False)
    return bool((facts.get("job") or {}).get("env_file")) and not facts.get("masks_output")


def download(replica: Replica, run_id: str) -> None:
    """Fetch what is new of another device's run into its folder here."""
    entry, folder = entries.get(replica.db, run_id), replica.home.runs / run_id
    if not entry or not entry.started_at or (folder / "journal").exists():
        return
    for _ in range(_MOST_DOWNLOADS):
        if not (answer := replica.link.call("download", {"id": run_id, "position": end_of(str(folder))})):
            return
        if answer["pieces"] or answer["progress"] or answer["is_complete"]:
            folder.mkdir(0o700, exist_ok=True)
        for position, data in answer["pieces"]:
            write_slice(str(folder), max(int(position), 0), b64decode(data))
        if answer["progress"]:
            write_atomically(folder / "progress.json", os.fsencode(answer["progress"]))
        if not answer["has_more"]:
            if answer["is_complete"]:
                (folder / COMPLETE).touch(0o600)
            return
