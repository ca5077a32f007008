"""Keeping OpenSSL, which takes 4 MB, out of the daemon. Only its children use the network."""

import sys
from importlib import import_module
from importlib.util import find_spec


def import_without_openssl() -> None:
    """Import hashlib and asyncio, which APScheduler wants, as they are in a Python built without OpenSSL.

    Call it before anything else imports them. `ssl` can still be imported afterwards.
    """
    # Some distributions leave Python's own hashes out.
    has_own_hashes = all(map(find_spec, ("_md5", "_sha1", "_sha3"))) and any(
        map(find_spec, ("_sha2", "_sha256"))
    )
    hidden = {"_hashlib", "ssl"} - sys.modules.keys() if has_own_hashes else set()
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None makes an import fail
    try:
        import_module("hashlib")
        import_module("asyncio")
    finally:
        for name in hidden:
            del sys.modules[name]
