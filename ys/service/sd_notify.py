"""systemd's notification protocol, and the variables that a service manager sets."""

import os
import socket
from contextlib import suppress

SERVICE_VARIABLES = frozenset(
    {
        *("NOTIFY_SOCKET", "WATCHDOG_PID", "WATCHDOG_USEC", "INVOCATION_ID", "JOURNAL_STREAM"),
        *("MAINPID", "MAINPIDFDID", "MANAGERPID", "MANAGERPIDFDID", "SYSTEMD_EXEC_PID"),
        *("LISTEN_FDS", "LISTEN_FDNAMES", "LISTEN_PID", "LISTEN_PIDFDID", "FDSTORE"),
        *("MEMORY_PRESSURE_WATCH", "MEMORY_PRESSURE_WRITE"),
        *("XPC_SERVICE_NAME", "XPC_FLAGS"),
    }
)
"""Meant for the daemon alone. A job that saw them would take itself for the service."""


def send(state: str) -> None:
    """Send systemd a state such as `READY=1` or `WATCHDOG=1`. Never fails, and waits a second at most."""
    address = os.environ.get("NOTIFY_SOCKET", "")
    if not address.startswith(("/", "@")):
        return
    with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.settimeout(1)
        manager.sendto(state.encode(), "\0" + address[1:] if address[0] == "@" else address)
