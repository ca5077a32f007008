"""Noticing edits and requests at once. Whatever the watch misses, the heartbeat finds."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from ys.store.home import Home
from ys.system.files import stamp

log = logging.getLogger("ys")

# Reading a file raises events too, and state.db may be in the same folder.
_EDITS = [events.FileClosedEvent, events.FileMovedEvent, events.FileCreatedEvent, events.FileDeletedEvent]


class Watch(events.FileSystemEventHandler):
    """Wakes the daemon when a file of the user's changes, or a request appears in `wake/`."""

    def __init__(self, home: Home, wake: Callable[[], None]) -> None:
        self._home, self._wake = home, wake
        self._requests = os.path.realpath(home.wake)
        self._files: set[str] = set()
        self._watches: dict[str, ObservedWatch | None] = {}
        self._inodes: dict[str, int | None] = {}
        self._observer = Observer()
        self._observer.start()

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        if event.is_directory and os.fsdecode(event.src_path) in self._inodes:
            self._inodes[os.fsdecode(event.src_path)] = -1  # deleted, and its successor may get its inode
        paths = {os.fsdecode(event.src_path), os.fsdecode(event.dest_path)}
        if paths & self._files or any(os.path.dirname(path) == self._requests for path in paths):
            self._wake()

    def follow_links(self) -> None:
        """Watch the folders that the files are in now. An edit through a link shows only at its target."""
        files = (self._home.schedules, self._home.settings)
        self._files = {os.path.realpath(file) for file in files}
        self._files |= {os.path.join(os.path.realpath(file.parent), file.name) for file in files}
        folders = {self._requests, *(os.path.dirname(file) for file in self._files)}
        # A watch ends with its folder, so one that was deleted and made again needs another.
        inodes = {folder: found[0] if (found := stamp(Path(folder))) else None for folder in folders}
        stale = {folder for folder, inode in self._inodes.items() if inodes.get(folder, 0) != inode}
        self._inodes = inodes
        for folder in stale:
            if watch := self._watches.pop(folder):
                with suppress(KeyError):
                    self._observer.unschedule(watch)
        for folder in folders - self._watches.keys():
            self._watches[folder] = self._watch(folder) if os.path.isdir(folder) else None

    def _watch(self, folder: str) -> ObservedWatch | None:
        wanted: list[type[events.FileSystemEvent]] = [events.FileCreatedEvent]
        if folder != self._requests:
            wanted = [*_EDITS, *([] if os.uname().sysname == "Linux" else [events.FileModifiedEvent])]
        try:
            return self._observer.schedule(self, folder, event_filter=[*wanted, events.DirDeletedEvent])
        except OSError as error:
            log.warning("cannot watch %s (%s), so changes there take a few seconds", folder, error.strerror)
            return None

    def close(self) -> None:
        """Stop watching."""
        self._observer.stop()
