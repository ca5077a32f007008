"""`ys.Client`: the public Python API, and the only way in for the command line and MCP."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from ys.client.access import Access

if TYPE_CHECKING:
    from ys.client.approvals import Approvals
    from ys.client.machine import Channels, Daemon, Doctor, Service
    from ys.client.queue import Queue
    from ys.client.remote import Remote
    from ys.client.tests import Tests
    from ys.client.workflows import Workflows
    from ys.client.workspaces import Workspaces


class Client:
    """The schedules and runs of one home."""

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        on_warning: Callable[[str], None] = lambda _: None,
        flags: bool = False,
    ) -> None:
        """With `flags`, messages spell options as the command line does."""
        self._access = Access(os.fspath(home) if home else None, on_warning, flags)

    # Parts

    @property
    def queue(self) -> Queue:
        """The work queue."""
        from ys.client.queue import Queue

        return Queue(self._access)

    @property
    def workflows(self) -> Workflows:
        """Stored and built-in workflows."""
        from ys.client.workflows import Workflows

        return Workflows(self._access)

    @property
    def tests(self) -> Tests:
        """A workspace's smoke tests."""
        from ys.client.tests import Tests

        return Tests(self._access)

    @property
    def workspaces(self) -> Workspaces:
        """A repository's checkouts."""
        from ys.client.workspaces import Workspaces

        return Workspaces(self._access)

    @property
    def approvals(self) -> Approvals:
        """The tests and proposals that wait for a person."""
        from ys.client.approvals import Approvals

        return Approvals(self._access)

    @property
    def daemon(self) -> Daemon:
        """The home's daemon."""
        from ys.client.machine import Daemon

        return Daemon(self._access)

    @property
    def service(self) -> Service:
        """The user service that keeps the daemon running."""
        from ys.client.machine import Service

        return Service(self._access)

    @property
    def channels(self) -> Channels:
        """The notification channels."""
        from ys.client.machine import Channels

        return Channels(self._access)

    @property
    def doctor(self) -> Doctor:
        """The checks of the home and its surroundings."""
        from ys.client.machine import Doctor

        return Doctor(self._access)

    @property
    def remote(self) -> Remote:
        """The ys of other machines."""
        from ys.client.remote import Remote

        return Remote(self._access)
