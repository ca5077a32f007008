"""The protocol of a notification channel, and its failure."""

from typing import Protocol


class Undelivered(Exception):
    """A message did not arrive. The reason holds no secret, so it can be stored and shown."""

    def __init__(self, reason: str, lasting: bool = False, retry_after: float | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.lasting = lasting
        """Whether trying again cannot help."""
        self.retry_after = retry_after
        """The wait that the other side asked for, in seconds."""


class Channel(Protocol):
    """A way to notify the user."""

    def send(self, title: str, body: str, urgent: bool) -> None:
        """Deliver the text as it stands, or raise `Undelivered`. Either happens within a timeout."""
