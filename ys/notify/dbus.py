"""The freedesktop.org notification service, on the session bus."""

import html
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

from jeepney import DBusAddress, DBusErrorResponse, new_method_call
from jeepney.bus import get_bus
from jeepney.io.blocking import DBusConnection, prep_socket
from jeepney.wrappers import unwrap_msg

from ys.notify.channel import Undelivered

_NAME = "org.freedesktop.Notifications"
_SERVICE = DBusAddress("/org/freedesktop/Notifications", bus_name=_NAME, interface=_NAME)
_NORMAL, _CRITICAL = 1, 2


class _Connection(DBusConnection):  # type: ignore[misc]
    """A connection with one deadline for all calls, even jeepney's greeting, which would wait for ever."""

    def __init__(self, address: str, timeout: float) -> None:
        self._deadline = time.monotonic() + timeout
        super().__init__(prep_socket(get_bus(address), timeout=timeout))

    def send_and_get_reply(self, message: Any, *, timeout: float | None = None) -> Any:
        return super().send_and_get_reply(message, timeout=max(0, self._deadline - time.monotonic()))

    def call(self, method: str, signature: str | None = None, *arguments: object) -> Any:
        return unwrap_msg(self.send_and_get_reply(new_method_call(_SERVICE, method, signature, arguments)))


def _bus_address(env: Mapping[str, str]) -> str:
    if address := env.get("DBUS_SESSION_BUS_ADDRESS"):
        return address
    folder = env.get("XDG_RUNTIME_DIR")
    if folder and os.path.exists(f"{folder}/bus"):
        return f"unix:path={quote(folder)}/bus"
    raise Undelivered("there is no desktop here (no D-Bus session bus)", lasting=True)


def notify(title: str, body: str, urgent: bool, timeout: float) -> None:
    """Show a notification, or raise `Undelivered`."""
    hints = {"urgency": ("y", _CRITICAL if urgent else _NORMAL)}
    with _session_bus(os.environ, timeout) as bus:
        if "body-markup" in bus.call("GetCapabilities")[0]:
            body = html.escape(body, quote=False)
        bus.call("Notify", "susssasa{sv}i", "ys", 0, "", title, body, [], hints, -1)


def probe(env: Mapping[str, str], timeout: float) -> None:
    """Raise `Undelivered` unless a process with these variables reaches a desktop. Nothing is shown."""
    with _session_bus(env, timeout) as bus:
        bus.call("GetCapabilities")


@contextmanager
def _session_bus(env: Mapping[str, str], timeout: float) -> Iterator[_Connection]:
    """Connect to the session bus, and turn each failure into `Undelivered`.

    A bus with no notification service is no lasting fault: at login the desktop comes up after ys.
    """
    address = _bus_address(env)
    try:
        with _Connection(address, timeout) as bus:
            yield bus
    except TimeoutError:
        raise Undelivered(f"the desktop did not answer within {timeout:g}s") from None
    except DBusErrorResponse as error:
        if error.name.endswith(".ServiceUnknown") or ".Spawn." in error.name:
            raise Undelivered("there is no desktop here (no notification service is running)") from None
        raise Undelivered(f"the desktop refused the message ({error.name})") from None
    except OSError as error:
        cause = error.strerror or error
        raise Undelivered(f"there is no desktop here (the D-Bus session bus: {cause})") from None
    except (RuntimeError, ValueError) as error:  # an address that jeepney cannot use, or a refused login
        raise Undelivered(f"there is no desktop here (the D-Bus session bus: {error})", True) from None
