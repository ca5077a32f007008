"""Whether what a run waits for holds now."""

import ipaddress
import os
import re
import subprocess
import sys
import threading
from collections.abc import Mapping
from pathlib import Path

from ys.system import mounted, processes

POWER_SUPPLIES = Path("/sys/class/power_supply")

# Links to containers, virtual machines and VPNs keep their addresses while the Wi-Fi is down.
_VIRTUAL = re.compile(
    r"docker|br-[0-9a-f]{12}$|virbr|lx[cd]br|incusbr|mpqemubr|podman|cni|flannel|cilium|waydroid"
    r"|vboxnet|vmnet|vnic|bridge1[0-9][0-9]$|u?tun|wg|tailscale|zt|feth|ipsec"
)
_MODEM = re.compile(r"ppp|ww|rmnet|venet")  # point-to-point like a tunnel, but a real way out

_overdue: set[tuple[str, str]] = set()
"""Probes that ran out of time and have yet to die. On a dead mount they may never, and must not pile up."""


# The first process of a probe. When its stdin closes, as it does if ys is killed, it ends the probe's group.
_GUARD = """
exec 3<&0 </dev/null
{ read -r line <&3; kill -s KILL 0; } & guard=$!
"$@" 3<&-; code=$?
kill "$guard"; wait "$guard"; exit "$code"
"""


def holds(condition: str, cwd: str, env: Mapping[str, str], limit: float) -> bool:
    """Check a `--wait-for` condition. A probe that takes over `limit` seconds counts as no."""
    kind, _, value = condition.partition(":")
    if kind == "network":
        return _online()
    if kind == "power":
        return _on_mains()
    if kind == "path":
        if value.partition("/")[0] == "~":
            value = (env.get("HOME") or os.path.expanduser("~")) + value[1:]
        argv = [sys.executable, "-I", "-S", mounted.__file__, value, cwd]
    else:
        # The shell changes folder, since Popen would hang on a dead mount if it did so itself.
        argv = ["/bin/sh", "-c", 'cd -- "$1" && exec /bin/sh -c -- "$2"', "sh", cwd, value]
    return (condition, cwd) not in _overdue and _probe((condition, cwd), argv, env, limit)


def _probe(key: tuple[str, str], argv: list[str], env: Mapping[str, str], limit: float) -> bool:
    token, null = os.urandom(8).hex(), subprocess.DEVNULL
    child = subprocess.Popen(
        ["/bin/sh", "-c", _GUARD, "sh", *argv],
        stdin=subprocess.PIPE,
        stdout=null,
        stderr=null,
        env={**env, "YS_PROBE": token},
        start_new_session=True,
    )

    def end() -> None:
        try:
            with child:
                processes.stop([processes.identity(child.pid)], f"YS_PROBE={token}", grace=1)
        finally:
            _overdue.discard(key)

    try:
        child.wait(limit)
    except subprocess.TimeoutExpired:
        _overdue.add(key)
        threading.Thread(target=end, name="end-probe", daemon=True).start()
        return False
    with child:
        return child.returncode == 0


def _online() -> bool:
    import socket

    import psutil

    addresses = psutil.net_if_addrs()
    for name, link in psutil.net_if_stats().items():
        flags = link.flags.split(",")
        tunnel = "pointopoint" in flags and not _MODEM.match(name)
        if "running" not in flags or tunnel or _VIRTUAL.match(name):
            continue
        for found in addresses.get(name, []):
            if found.family in (socket.AF_INET, socket.AF_INET6) and "loopback" not in flags:
                address = ipaddress.ip_address(found.address)
                if not (address.is_loopback or address.is_link_local or address.is_unspecified):
                    return True
    return False


def _on_mains() -> bool:
    if sys.platform != "linux":
        import psutil

        battery = psutil.sensors_battery() if hasattr(psutil, "sensors_battery") else None
        return battery is None or battery.power_plugged is not False
    # psutil would take a wireless mouse's battery for the machine's.
    supplies = [path for path in POWER_SUPPLIES.glob("*") if _attribute(path, "scope") != "Device"]
    batteries = [path for path in supplies if _attribute(path, "type") == "Battery"]
    chargers = [path for path in supplies if path not in batteries]
    if any(_attribute(path, "online") in ("1", "2") for path in chargers):
        return True
    states = {_attribute(path, "status") for path in batteries if _attribute(path, "present") != "0"}
    unplugged = any(_attribute(path, "type") == "Mains" for path in chargers)
    return not states or not (unplugged or "Discharging" in states)


def _attribute(supply: Path, name: str) -> str:
    try:
        return (supply / name).read_text().strip()
    except OSError:
        return ""
