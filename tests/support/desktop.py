"""A private D-Bus session bus with a notification service that records what it is told."""

import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from tests.support.waiting import need

# With no service folders, the bus cannot start one of the machine's own notification programs.
_CONFIG = """<busconfig>
  <listen>unix:path={folder}/bus</listen>
  <policy context="default">
    <allow user="*"/><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/>
  </policy>
</busconfig>"""


@dataclass
class Screen:
    address: str
    """For DBUS_SESSION_BUS_ADDRESS."""
    messages: list = field(default_factory=list)
    """(title, body), as they came over the bus."""
    urgencies: list = field(default_factory=list)
    frozen: bool = False


@contextmanager
def bus():
    """A bus with nothing on it; gives its address. Its socket is named `bus`, as in XDG_RUNTIME_DIR."""
    need("dbus-daemon")
    with tempfile.TemporaryDirectory(prefix="ys-bus-") as folder:
        config = Path(folder, "bus.conf")
        config.write_text(_CONFIG.format(folder=folder))
        argv = ["dbus-daemon", "--nofork", "--print-address", f"--config-file={config}"]
        with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as daemon:
            try:
                assert daemon.stdout.readline(), "dbus-daemon did not start"
                yield f"unix:path={folder}/bus"
            finally:
                daemon.kill()


def _serve(connection, screen, capabilities):
    from jeepney import HeaderFields, new_method_return

    with suppress(ConnectionError):
        while True:
            call = connection.receive()
            method = None if screen.frozen else call.header.fields.get(HeaderFields.member)
            if method == "GetCapabilities":
                connection.send(new_method_return(call, "as", (capabilities,)))
            elif method == "GetServerInformation":
                connection.send(new_method_return(call, "ssss", ("test", "ys", "1", "1.2")))
            elif method == "Notify":
                _, _, _, title, body, _, hints, _ = call.body
                screen.urgencies.append(hints.get("urgency", ("y", 1))[1])
                screen.messages.append((title, body))
                connection.send(new_method_return(call, "u", (len(screen.messages),)))


@contextmanager
def desktop(markup=False):
    pytest.importorskip("jeepney")
    from jeepney.bus_messages import message_bus
    from jeepney.io.blocking import open_dbus_connection

    with bus() as address:
        screen = Screen(address)
        connection = open_dbus_connection(address, auth_timeout=30)
        connection.send_and_get_reply(message_bus.RequestName("org.freedesktop.Notifications"), timeout=30)
        capabilities = ["body", "body-markup"] if markup else ["body"]
        thread = threading.Thread(target=_serve, args=(connection, screen, capabilities), daemon=True)
        thread.start()
        yield screen
    thread.join()
    connection.close()
