"""Opening a home for one call of the client."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from ys.errors import SPELL_AS_FLAGS

if TYPE_CHECKING:
    from ys.app.session import Session


class Access:
    """What the parts of a client share: which home, where warnings go, and how options are spelled."""

    def __init__(self, home: str | None, warn: Callable[[str], None], flags: bool) -> None:
        self.folder = home or os.environ.get("YS_HOME")
        self.warn, self._flags = warn, flags

    @contextmanager
    def session(self) -> Iterator[Session]:
        """Open the home as it is now. Each call has a session of its own, so threads share nothing."""
        from ys.app.session import Session
        from ys.store.home import Home

        spelling = SPELL_AS_FLAGS.set(self._flags)
        try:
            with closing(Session(Home(self.folder), self.warn)) as session:
                yield session
        finally:
            SPELL_AS_FLAGS.reset(spelling)
