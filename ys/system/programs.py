"""Whether a program can be started. The keeper imports this, so it uses the standard library only."""

import os


class CannotStart(Exception):
    """A job's folder, program or interpreter is missing or unusable."""


def check_folder(folder: str) -> None:
    """Raise CannotStart unless a job can run in the folder."""
    if not os.path.isdir(folder):
        raise CannotStart(f"the folder '{folder}' does not exist")
    if not os.access(folder, os.X_OK):
        raise CannotStart(f"the folder '{folder}' may not be entered")


def locate(program: str, folder: str, path: str) -> str:
    """Find the file that `program` names for a job in `folder` with this PATH, or raise CannotStart."""
    places = [""] if "/" in program else path.split(os.pathsep)
    files = [file for place in places if os.path.isfile(file := os.path.join(folder, place, program))]
    for file in files:
        if os.access(file, os.X_OK):
            return file
    if files:
        raise CannotStart(f"the program '{files[0]}' is not executable (chmod +x fixes that)")
    where = "does not exist" if "/" in program else "is not on its PATH"
    raise CannotStart(f"the program '{program}' {where}")


def check_script(file: str, folder: str, path: str, through_shell: bool = False) -> None:
    """Raise CannotStart for a script whose #! line cannot work. A shell itself runs one that has none."""
    try:
        with open(file, "rb") as script:
            start = script.read(256)
    except OSError:
        return  # a program need not be readable
    if not start.startswith(b"#!") or not (words := start[2:].partition(b"\n")[0].split()):
        if through_shell or b"\0" in start:
            return
        raise CannotStart(
            f"the script '{file}' has no #! line. Make its very first bytes #!/bin/sh or the like"
        )
    interpreter, *arguments = map(os.fsdecode, words)
    # perl and `env -S` take a carriage return after an option for a space.
    tolerant = arguments and (arguments[0].startswith("-S") or "perl" in interpreter)
    if start.partition(b"\n")[0].endswith(b"\r") and not tolerant:
        raise CannotStart(f"the #! line of '{file}' ends in CRLF. Save the script with Unix line endings")
    try:
        locate(os.path.join(".", interpreter), folder, path)  # the system searches no PATH for it
        named = arguments[1:] if arguments[:1] == ["-S"] else arguments
        if os.path.basename(interpreter) == "env" and named and named[0][0] != "-" and "=" not in named[0]:
            locate(named[0], folder, path)
    except CannotStart as error:
        raise CannotStart(f"the #! line of '{file}' cannot work: {error}") from None
