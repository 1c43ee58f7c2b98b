"""The folders that hold the log, keys and tokens."""

from pathlib import Path

DEFAULT_DATA_DIR = Path(".sickbay")


def make_private(folder: Path) -> None:
    """Keeps a folder of ours from other users, and from `git add`. A user's own is left alone."""
    if folder.exists() and folder.name != DEFAULT_DATA_DIR.name:
        return
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    if not (ignore := folder / ".gitignore").exists():
        ignore.write_text("*\n")
