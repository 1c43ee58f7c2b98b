"""Files that cannot be removed while a process, however long it lives, is reading them."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

# On Windows an open file cannot be removed, which is all that the locks below achieve.
if sys.platform != "win32":
    import fcntl


def pin(path: Path) -> BinaryIO | None:
    """The open file, pinned until it is closed or the process dies. None if it has just gone."""
    try:
        file = path.open("rb")
    except FileNotFoundError:
        return None
    if sys.platform != "win32":
        fcntl.flock(file, fcntl.LOCK_SH)
    if path.exists():
        return file
    file.close()
    return None


def remove_unless_pinned(path: Path) -> None:
    with suppress(BlockingIOError, PermissionError):
        if sys.platform == "win32":
            path.unlink()
        else:
            with path.open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                path.unlink()
