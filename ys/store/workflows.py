"""The stored versions of workflows: `workflows/ID/N.yaml`, with its SHA-256 beside it in `N.sha256`.

The `.sha256` file is what makes a version, so a number stays taken when its content is lost.
"""

import re
from hashlib import sha256

from ys.store.home import Home
from ys.system.files import MIB, read_bounded, write_atomically

_ID = re.compile(r"[a-z0-9-]{1,200}")
_NUMBER = re.compile(r"[1-9][0-9]*")


def ids(home: Home) -> set[str]:
    """Return the ids of the stored workflows."""
    return {folder.name for folder in home.workflows.glob("*") if versions(home, folder.name)}


def versions(home: Home, id: str) -> dict[int, str]:
    """Return the SHA-256 that each version had when it was stored, oldest first."""
    files = (home.workflows / id).glob("*.sha256") if _ID.fullmatch(id) else ()
    found = {int(file.stem): file for file in files if _NUMBER.fullmatch(file.stem)}
    return {
        number: read_bounded(found[number], MIB).decode(errors="replace")[:64] for number in sorted(found)
    }


def content(home: Home, id: str, version: int) -> bytes | None:
    """Return a version's bytes, or None if they are lost."""
    try:
        return read_bounded(home.workflows / id / f"{version}.yaml", 2 * MIB) if _ID.fullmatch(id) else None
    except OSError:
        return None


def store(home: Home, id: str, written: bytes) -> tuple[int, bool]:
    """Store a workflow, and return its version and whether that is new. Lost content is put back."""
    from filelock import FileLock

    home.prepare()
    folder, digest = home.workflows / id, sha256(written).hexdigest()
    with FileLock(home.state / "workflows.lock"):
        known = versions(home, id)
        version = next((number for number in known if known[number] == digest), max(known, default=0) + 1)
        folder.mkdir(parents=True, exist_ok=True)
        if content(home, id, version) != written:
            write_atomically(folder / f"{version}.yaml", written)
        if version not in known:
            write_atomically(folder / f"{version}.sha256", f"{digest}  {version}.yaml\n".encode())
    return version, version not in known
