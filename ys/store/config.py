"""Reading config.toml, the optional settings."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args, get_origin

from pydantic import Field, model_validator

from ys.core.fields import Duration, Filled, Listed, Model, validated
from ys.errors import BadValue
from ys.store.home import Home
from ys.system.files import MIB, read_bounded
from ys.text import HOUR, did_you_mean, quoted

_MOST_WARNINGS = 50
# tomllib takes time and memory in the square of the number of a dotted key's parts.
_DEEP_KEY = r"""(?:\.[ \t]*+(?:[\w-]++|"(?:\\.|[^"\\\n])*+"|'[^'\n]*+')[ \t]*+){16}[.=\]]"""

Count = Annotated[int, Field(ge=0, le=10**9)]
Positive = Annotated[int, Field(ge=1, le=10**9)]


class Notify(Model):
    """Where notifications go by default, and how often a failing streak is repeated."""

    to: Annotated[tuple[Filled, ...], Listed] = ("desktop",)
    repeat_after: Duration = HOUR


class ChannelSettings(Model):
    """A notification channel: its URL, or the variable that holds it."""

    url: str | None = Field(default=None, repr=False)
    url_env: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _one_source(cls, data: Any) -> Any:
        values = list(data.values()) if isinstance(data, dict) else []
        if len(values) != 1 or not isinstance(values[0], str) or "://" in data.get("url_env", ""):
            raise BadValue('Write it as { url = "…" } or { url_env = "NAME_OF_A_VARIABLE" }.')
        return data


class History(Model):
    """How much history is kept."""

    entries: Positive = 1000
    outputs: Positive = 100
    days: Positive = 30
    missed: Annotated[int, Field(ge=1, le=10_000)] = 500


class Agent(Model):
    """The command line of an agent that the user defines."""

    argv: Annotated[tuple[Filled, ...], Field(min_length=1)]


class Project(Model):
    """The settings of one repository."""

    env_file: Filled | None = None
    ask_every_time: bool = False


class HostSettings(Model):
    """How to reach ys on another computer."""

    destination: Filled | None = None
    ys: Filled = "ys"


class Config(Model):
    """All of config.toml."""

    max_running: Count = 64
    max_agents: Count = 2
    default_cwd: Filled | None = None
    agent: Filled | None = None
    agent_changes: Literal["ask", "allow", "deny"] = "ask"
    desktop: Literal["auto", "plyer"] = "auto"
    notify: Notify = Field(default_factory=Notify)
    history: History = Field(default_factory=History)
    channels: dict[str, ChannelSettings] = Field(default={})
    agents: dict[str, Agent] = Field(default={})
    projects: dict[str, Project] = Field(default={})
    hosts: dict[str, HostSettings] = Field(default={})

    @model_validator(mode="after")
    def _desktop_is_built_in(self) -> Self:
        if "desktop" in self.channels:
            raise BadValue("channels.desktop: That name is the built-in channel's.", "Choose another.")
        return self

    @property
    def channel_names(self) -> list[str]:
        return ["desktop", *self.channels]


# Made without validation, so that a home with no config.toml does not pay for building the validators.
DEFAULTS = Config.model_construct(notify=Notify.model_construct(), history=History.model_construct())


class Loaded(NamedTuple):
    """The result of reading config.toml."""

    config: Config
    """The settings in force: the last good ones while the file is broken."""
    content: bytes = b""
    warnings: tuple[str, ...] = ()
    broken: str | None = None


def load_config(home: Home) -> Loaded:
    """Read the settings, or fall back on the last good ones and say why."""
    try:
        return _read(home.settings)
    except (OSError, ValueError, RecursionError) as error:
        cause = f"It cannot be read: {error.strerror}." if isinstance(error, OSError) else str(error)
        broken = _without_urls(f"{home.settings}: {cause}")
    try:
        return Loaded(_read(home.good_settings).config, broken=broken)
    except (OSError, ValueError, RecursionError):
        return Loaded(DEFAULTS, broken=broken)


def _without_urls(text: str) -> str:
    """Mask each URL, which holds a channel's token wherever in the file it was put by mistake."""
    return re.sub(r"://[^\s']*", "://…", text)


def _read(path: Path) -> Loaded:
    if not path.exists() and not path.is_symlink():
        return Loaded(DEFAULTS)
    import tomllib

    content = read_bounded(path, MIB)
    text = content.decode("utf-8-sig")
    if deep := re.search(_DEEP_KEY, text):
        line = text.count("\n", 0, deep.start()) + 1
        raise BadValue(f"The key at line {line} has more than the limit of 16 parts.")
    data = tomllib.loads(text)
    unknown = list(_drop_unknown(data, Config, ""))
    config = validated(Config, data)
    warnings = [_unknown_key(*each) for each in unknown[:_MOST_WARNINGS]]
    missing = [name for name in config.notify.to if name != "desktop" and name not in config.channels]
    warnings += [
        f"notify.to names {quoted(name)}, which is not under [channels]."
        f"{did_you_mean(name, config.channel_names[:_MOST_WARNINGS])}"
        for name in missing[:_MOST_WARNINGS]
    ]
    return Loaded(config, content, tuple(_without_urls(f"{path}: {warning}") for warning in warnings))


def _unknown_key(prefix: str, key: str, model: type[Model]) -> str:
    nested = [f"notify.{name}" for name in Notify.model_fields] if model is Config else []
    hint = did_you_mean(key, [*model.model_fields, *nested]) or did_you_mean(key, Config.model_fields)
    return f"the unknown key {quoted(prefix + key)} is ignored.{hint}"


def _drop_unknown(table: object, model: type[Model], prefix: str) -> Iterator[tuple[str, str, type[Model]]]:
    """Take out the keys that `model` lacks, and yield each with its place. A typo must stop no schedule."""
    if not isinstance(table, dict):
        return
    fields = model.model_fields
    for key, value in list(table.items()):
        if key not in fields:
            del table[key]
            yield prefix, key, model
            continue
        kind: Any = fields[key].annotation
        if get_origin(kind) is dict and isinstance(value, dict):
            for name, item in value.items():
                yield from _drop_unknown(item, get_args(kind)[1], f"{prefix}{key}.{name[:120]}.")
        elif isinstance(kind, type) and issubclass(kind, Model):
            yield from _drop_unknown(value, kind, f"{prefix}{key}.")
