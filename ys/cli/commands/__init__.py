"""One module for each command or group of commands."""


def report(result: object, as_json: bool, text: str) -> None:
    """Print a command's result: as JSON with --json, and otherwise as `text`."""
    from ys.cli.render.output import show, show_json  # completion loads this package, and prints no result

    if as_json:
        show_json(result)
    else:
        show(text)
