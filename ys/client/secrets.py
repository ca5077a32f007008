"""Keeping a schedule's secrets off the screen. JSON output and exports do not come through here."""

import re
from typing import Any

from ys.core.masking import MASK, URL_PASSWORD, looks_secret

_URL = re.compile(r"(\w[\w+.-]*://)(?:[^/?#]*@)?([^/?#]*)")
_NAMES_A_SECRET_URL = re.compile(r"HOOK|(^|_)(DSN|PING)($|_)", re.IGNORECASE)


def masked(settings: Any) -> Any:
    """Return a schedule's JSON with its URLs and secret-looking variables masked. It may be invalid."""
    if not isinstance(settings, dict):
        return settings
    shown = dict(settings)
    shown |= {key: _host_only(str(settings[key])) for key in ("ping", "ping_ok") if settings.get(key)}
    if isinstance(timing := settings.get("timing"), dict) and timing.get("poll_url"):
        url = URL_PASSWORD.sub(rf"\1{MASK}@", str(timing["poll_url"]))
        shown["timing"] = timing | {"poll_url": re.sub(r"([\w.-]{0,64})=([^&]+)", _parameter, url)}
    if isinstance(settings.get("env"), dict):
        shown["env"] = {name: _variable(name, value) for name, value in settings["env"].items()}
    elif settings.get("env"):
        shown["env"] = MASK
    return shown


def _parameter(found: re.Match[str]) -> str:
    """Mask a value in a URL's query if it is named like a secret, or long enough to be a token."""
    name, value = found.groups()
    return f"{name}={MASK if looks_secret(name.replace('-', '_')) or len(value) >= 16 else value}"


def _variable(name: str, value: object) -> object:
    if value and looks_secret(name):
        return MASK
    if not isinstance(value, str):
        return value
    if _NAMES_A_SECRET_URL.search(name) and _URL.match(value):
        return _host_only(value)
    return URL_PASSWORD.sub(rf"\1{MASK}@", value)


def _host_only(url: str) -> str:
    parts = _URL.match(url)
    return f"{parts[1]}{parts[2]}/{MASK}" if parts else MASK
