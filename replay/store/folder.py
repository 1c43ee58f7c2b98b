"""The store on disk. Every change is one new manifest, published by rename.

    manifests/000000000042.json    the newest is the store; readers pin older ones
    segments/review-1f3a.parquet   kept for as long as any manifest names it
    empty/review.parquet           gives a table with no segments its columns

So a killed writer leaves only files that no manifest names, and the next writer removes them.
"""

import os
from collections.abc import Generator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO

import pyarrow.parquet as pq
from filelock import BaseFileLock, FileLock
from pydantic import ValidationError

from ...streams.errors import SickbayError
from ...streams.settings import Settings
from . import pins, tables
from .manifest import FORMAT, Manifest, Segment


class StoreError(SickbayError):
    pass


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.segments = path / "segments"
        self._manifests = path / "manifests"

    @classmethod
    def of(cls, settings: Settings, identity: str) -> "Folder":
        """One for each log and layout, so a new log or an upgrade starts a store of its own."""
        return cls(settings.data_dir / "store" / f"{_digest(identity)}-{_layout()}")

    @classmethod
    def all(cls, settings: Settings) -> list["Folder"]:
        """The one that was written last comes last."""
        found = (settings.data_dir / "store").glob("*/manifests")
        return [cls(each.parent) for each in sorted(found, key=lambda each: each.stat().st_mtime)]

    @property
    def has_our_layout(self) -> bool:
        return self.path.name.endswith(_layout())

    def rows_file(self, segment: Segment) -> Path:
        return self.segments / f"{segment.name}.parquet"

    def prints_file(self, segment: Segment) -> Path:
        return self.segments / f"{segment.name}.npy"

    def empty_file(self, table: str) -> Path:
        return self.path / "empty" / f"{table}.parquet"

    def lease(self, purpose: str) -> BaseFileLock:
        """Ends with its process, even under SIGKILL."""
        return FileLock(self.path / f"{purpose}.lock")

    def unusable(self, why: str) -> StoreError:
        return StoreError(f"the store {why}; delete {self.path} to have it rebuilt from the log")

    def manifest(self) -> Manifest:
        with self.pinned() as manifest:
            return manifest

    @contextmanager
    def pinned(self) -> Generator[Manifest]:
        """The newest manifest. Its segments stay on disk until the block ends."""
        while published := self._published():
            if file := pins.pin(published[-1]):
                with file:
                    yield self._parse(file)
                return
        yield Manifest()

    def publish(self, manifest: Manifest) -> None:
        """Needs the `write` lease, held since the manifest that this one follows was read."""
        if not manifest.generation:
            for table in tables.FIELDS:
                with durable(self.empty_file(table)) as file:
                    pq.write_table(tables.schema(table).empty_table(), file)
        generation = manifest.generation + 1
        manifest = manifest.model_copy(update={"generation": generation})
        draft = self._manifests / "draft"
        with durable(draft) as file:
            file.write(manifest.model_dump_json().encode())
        draft.replace(self._manifests / f"{generation:012}.json")
        self.sweep()

    def sweep(self) -> None:
        """Removes what no reader can need. Needs the `write` lease."""
        for older in self._published()[:-1]:
            pins.remove_unless_pinned(older)
        needed: set[str] = set()
        for path in self._published():
            with path.open("rb") as file:
                held = self._parse(file).segments.values()
            needed.update(segment.name for segments in held for segment in segments)
        for path in self.segments.glob("*"):
            if path.stem not in needed:
                path.unlink()

    def _published(self) -> list[Path]:
        return sorted(self._manifests.glob("*.json"))

    def _parse(self, file: BinaryIO) -> Manifest:
        try:
            return Manifest.model_validate_json(file.read())
        except ValidationError:
            raise self.unusable("is damaged") from None


def _layout() -> str:
    return f"v{FORMAT}-{_digest(repr(sorted(tables.FIELDS.items())))}"


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:10]


@contextmanager
def durable(path: Path) -> Generator[BinaryIO]:
    """A new file that is on the disk when the block ends."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
