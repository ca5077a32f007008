"""The workflows that come with ys."""

from importlib.resources import files

BUILT_IN = ("code-review",)


def built_in(id: str) -> bytes | None:
    """The file of the built-in workflow with this id."""
    return files("ys.steps").joinpath(f"{id}.yaml").read_bytes() if id in BUILT_IN else None
