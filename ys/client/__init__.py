"""`ys.Client`: the public Python API, and the only way in for the command line and MCP."""

import os
from collections.abc import Callable

from ys.client.access import Access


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
