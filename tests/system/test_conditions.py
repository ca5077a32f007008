import os
import subprocess
import sys

import pytest

from tests.support.waiting import eventually, need
from ys.core.job import parse_condition
from ys.errors import BadValue
from ys.system import conditions
from ys.system.conditions import holds
from ys.system.processes import identity

ENV = {"PATH": os.environ["PATH"]}


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        (" Network ", "network"),
        ("power", "power"),
        ("PATH: /media/My Disk", "path:/media/My Disk"),
        ("command:nc -z NAS 22 && echo a:b", "command:nc -z NAS 22 && echo a:b"),
    ],
)
def test_conditions_as_people_type_them(typed, stored):
    assert parse_condition(typed) == stored


@pytest.mark.parametrize(
    ("typed", "hint"),
    [
        ("netwrok", "Did you mean 'network'?"),
        ("wifi", "Did you mean 'network'?"),
        ("ac", "Did you mean 'power'?"),
        ("/media/Backup", "Did you mean 'path:/media/Backup'?"),
        ("mount:/media/backup", "Did you mean 'path:/media/backup'?"),
        ("cmd:test -d /path", "Did you mean 'command:test -d /path'?"),
        ("path:", "Write it like path:/media/backup"),
        ("command", "lacks its command"),
        ("network:eth0", "takes no value"),
        ("command:a\0", "NUL"),
        ("", "Use network, power, path:DIR or command:LINE."),
    ],
)
def test_a_wrong_condition_gets_a_suggestion(typed, hint):
    with pytest.raises(BadValue) as caught:
        parse_condition(typed)
    assert hint in str(caught.value)


def test_a_command_has_the_folder_and_variables_of_the_schedule(tmp_path):
    condition, env = 'command:test -e "$WANTED"', {**ENV, "WANTED": "a b"}
    assert not holds(condition, str(tmp_path), env, 30)
    (tmp_path / "a b").touch()
    assert holds(condition, str(tmp_path), env, 30)


def test_a_command_never_runs_in_another_folder(tmp_path):
    assert not holds("command:true", str(tmp_path / "missing"), ENV, 30)


def test_a_hung_command_is_ended_with_its_descendants(tmp_path):
    escape = f"{sys.executable} -c 'import os, time; os.setsid(); time.sleep(600)'"
    line = f"trap '' TERM; ({escape} & echo $! > orphan); echo $$ > shell; sleep 600"
    shell = tmp_path / "shell"

    def probed():
        assert not holds(f"command:{line}", str(tmp_path), ENV, 0.5)
        return shell.exists() and shell.read_text()

    eventually(probed)
    for name in ("orphan", "shell"):
        pid = int((tmp_path / name).read_text())
        eventually(lambda pid=pid: identity(pid) is None)


def test_a_condition_is_tried_again_after_it_hung(tmp_path):
    condition = "command:test -e ready || sleep 600"
    assert not holds(condition, str(tmp_path), ENV, 0.1)
    (tmp_path / "ready").touch()
    eventually(lambda: holds(condition, str(tmp_path), ENV, 30))


@pytest.mark.parametrize("path", ["{}/my disk", "my disk", "~/my disk"])
def test_a_path_holds_once_it_exists(tmp_path, path):
    arguments = (f"path:{path.format(tmp_path)}", str(tmp_path), {"HOME": str(tmp_path)}, 30)
    assert not holds(*arguments)
    (tmp_path / "my disk").mkdir()
    assert holds(*arguments)


MAINS_ON, MAINS_OFF = "type=Mains online=1", "type=Mains online=0"


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
@pytest.mark.parametrize(
    ("supplies", "on_mains"),
    [
        ([], True),
        (["type=Battery scope=Device status=Discharging"], True),
        ([MAINS_OFF, "type=Battery present=0"], True),
        ([MAINS_ON, "type=Battery status=Discharging"], True),
        ([MAINS_OFF, "type=USB online=1", "type=Battery status=Charging"], True),
        (["type=Battery status=Full"], True),
        ([MAINS_OFF, "type=Battery status=Unknown"], False),
        (["type=Battery status=Full", "type=Battery status=Discharging"], False),
        (["type=USB scope=Device online=1", "type=Battery status=Discharging"], False),
    ],
)
def test_power(tmp_path, monkeypatch, supplies, on_mains):
    for number, facts in enumerate(supplies):
        (tmp_path / str(number)).mkdir()
        for name, value in (fact.split("=") for fact in facts.split()):
            (tmp_path / str(number) / name).write_text(f"{value}\n")
    monkeypatch.setattr(conditions, "POWER_SUPPLIES", tmp_path)
    assert holds("power", "/", {}, 1) == on_mains


PRELUDE = """
import functools, os, subprocess
from tests.support.waiting import eventually
from ys.system.conditions import holds
sh = functools.partial(subprocess.run, shell=True, check=True)
def check(condition, limit=30):
    return holds(condition, "/", {}, limit)
"""


def in_namespace(kind, code, *files):
    """Run Python in a network or mount namespace of its own, and give the words that it prints."""
    need("unshare", "ip", "mount")
    for file in files:
        if not os.path.exists(file):
            pytest.skip(f"needs {file}")
    if subprocess.run(["unshare", kind, "true"], capture_output=True).returncode:
        pytest.skip(f"needs the right to unshare {kind}")
    root = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    argv = ["unshare", kind, sys.executable, "-c", PRELUDE + code]
    return subprocess.check_output(argv, cwd=root, text=True, timeout=120).split()


@pytest.mark.parametrize("address", ["192.168.1.7/24", "2001:db8::7/64"])
def test_the_network_comes_and_goes_with_its_link(address):
    code = f"""
sh("ip link set lo up && ip link add wlan0 type veth peer name router && ip addr add {address} dev wlan0")
print(check("network"))
sh("ip link set wlan0 up")  # with no carrier yet
print(check("network"))
sh("ip link set router up")
print(eventually(lambda: check("network")))
sh("ip link set router down")
eventually(lambda: not check("network"))
"""
    assert in_namespace("--net", code) == ["False", "False", "True"]


def test_containers_tunnels_and_link_local_addresses_are_no_network():
    code = """
import fcntl, psutil, struct
links = {"docker0": "172.17.0.1", "virbr0": "192.168.122.1", "br-0123456789ab": "172.18.0.1"}
links["wlan0"] = "169.254.3.4"
for number, (name, address) in enumerate(links.items()):
    sh(f"ip link add {name} type veth peer name peer{number} && ip link set peer{number} up")
for name, address in {"tailscale0": "100.64.0.1", "office": "10.8.0.2"}.items():
    TUNSETIFF, IFF_TUN = 0x400454CA, 1
    fcntl.ioctl(os.open("/dev/net/tun", os.O_RDWR), TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TUN))
    links[name] = address
for name, address in links.items():
    sh(f"ip addr add {address}/24 dev {name} && ip link set {name} up")
    eventually(lambda: "running" in psutil.net_if_stats()[name].flags)
print(check("network"))
sh("ip addr add 192.168.1.7/24 dev wlan0")
print(check("network"))
"""
    assert in_namespace("--net", code, "/dev/net/tun") == ["False", "True"]


def test_a_bare_mount_point_is_not_the_disk():
    code = """
sh("mount -t tmpfs none /mnt && mkdir /mnt/backup")
print(check("path:/mnt/backup"))
sh("mount -t tmpfs none /mnt/backup")
print(check("path:/mnt/backup"))
sh("mkdir /mnt/backup/empty")
print(check("path:/mnt/backup/empty"))
"""
    assert in_namespace("--mount", code, "/mnt") == ["False", "True", "True"]


def test_what_was_left_under_a_mount_point_of_fstab_is_not_the_disk(tmp_path):
    disk = tmp_path / "my disk"
    (disk / "repo").mkdir(parents=True)
    (tmp_path / "my disk 2").mkdir()
    (tmp_path / "fstab").write_text(f"# disks\nLABEL=b\t{tmp_path}/my\\040disk/ ext4 noauto 0 0")
    code = f"""
sh("mount --bind {tmp_path}/fstab /etc/fstab")
print(check("path:{disk}"), check("path:{disk}/repo"), check("path:{disk} 2"))
sh("mount --bind '{disk}' '{disk}'")
print(check("path:{disk}"), check("path:{disk}/repo"))
"""
    assert in_namespace("--mount", code, "/etc/fstab") == ["False", "False", "True", "True", "True"]


def test_a_dead_mount_holds_nothing_up(tmp_path):
    code = f"""
import psutil
fuse = os.open("/dev/fuse", os.O_RDWR)  # which nothing ever answers
sh(f"mount -i -t fuse -o fd={{fuse}},rootmode=40000,user_id=0,group_id=0 dead {tmp_path}", pass_fds=[fuse])
dead = "{tmp_path}/repo"
print(check("path:" + dead, 0.5), holds("command:true", dead, {{}}, 0.5), check("path:/"))
eventually(lambda: not psutil.Process().children())
"""
    assert in_namespace("--mount", code, "/dev/fuse") == ["False", "False", "True"]
