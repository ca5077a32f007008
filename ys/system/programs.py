"""Whether a program can be started. The runner imports this, so it uses the standard library only."""

import os


class CannotStart(Exception):
    pass


def check_folder(folder: str) -> None:
    if not os.path.isdir(folder):
        raise CannotStart(f"the folder '{folder}' does not exist")
    if not os.access(folder, os.X_OK):
        raise CannotStart(f"the folder '{folder}' may not be entered")


def locate(program: str, folder: str, path: str) -> str:
    """The file that `program` names for a job in `folder` with this PATH."""
    places = [""] if "/" in program else path.split(os.pathsep)
    files = [file for place in places if os.path.isfile(file := os.path.join(folder, place, program))]
    for file in files:
        if os.access(file, os.X_OK):
            return file
    if files:
        raise CannotStart(f"the program '{files[0]}' is not executable (chmod +x mends that)")
    where = "does not exist" if "/" in program else "is not on its PATH"
    raise CannotStart(f"the program '{program}' {where}")
