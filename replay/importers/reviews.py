"""A file's rows as reviews."""

import unicodedata
from pathlib import Path
from typing import Any, cast

import pyarrow as pa
import pyarrow.compute as pc

from ...streams.columns import schema
from ...streams.events.health import Review
from ...streams.settings import Settings
from .options import ScoreOptions
from .scales import Scales
from .table import Array, Chunk, keep, note
from .times import TimeReader
from .values import names


class Reviews:
    """Converts the chunks of one file, in order."""

    def __init__(self, path: Path, options: ScoreOptions, settings: Settings) -> None:
        self._path = path
        self._options = options
        self._scales = Scales(options, settings)
        self._times = TimeReader(options.dates)
        self._spellings: dict[tuple[str, str], str] = {}
        self.signals: set[str] = set()
        """All that the file has had so far, chosen or not."""

    def convert(self, chunk: Chunk) -> pa.RecordBatch | None:
        if "signal" in chunk:
            signals = names(chunk["signal"]).fill_null("score")
            self.signals.update(cast(list[str], pc.unique(signals).to_pylist()))
            if self._options.signals:
                chunk = keep(pc.is_in(signals, pa.array(list(self._options.signals))), chunk)
        if not (count := len(chunk["score"].values)):
            return None

        given = {
            name: names(chunk[name])
            for name in ("group", "agent", "signal", "task", "session", "id")
            if name in chunk
        }
        chunk["agent"].refuse(
            given["agent"].is_null(), "cannot be an agent; fill it in or remove the row"
        )
        for name, default in (("group", self._options.group), ("signal", "score")):
            given[name] = (
                given[name].fill_null(default) if name in given else pa.repeat(default, count)
            )
        for name in ("group", "agent", "signal"):
            self._compare_spellings(name, given[name])
        if "task" in given and pc.any(pc.ends_with(given["task"], ".0")).as_py():
            # A data frame writes whole numbers so once their column has a blank.
            given["task"] = pc.replace_substring_regex(given["task"], r"^(\d+)\.0$", r"\1")
        if "time" in chunk:
            given["time"] = self._times(chunk["time"])
        for name in chunk.keys() & {"rules", "judge"}:
            given[name] = self._scales.shares(chunk[name], name)
        binary = chunk["binary"].values if "binary" in chunk else None
        given["score"] = self._scales.scores(
            chunk["score"], given["group"], given["signal"], binary
        )
        if given["score"].null_count:
            given["judged"] = cast(Array, pc.if_else(given["score"].is_null(), "abstained", None))
        return _batch(given | {"offset": chunk["score"].rows}, count)

    def _compare_spellings(self, kind: str, values: Array) -> None:
        for name in cast(list[str], pc.unique(values).to_pylist()):
            loosely = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
            if (first := self._spellings.setdefault((kind, loosely), name)) != name:
                note(self._path, f"has both {first!r} and {name!r}, which count as two {kind}s")


def _batch(given: dict[str, Array], count: int) -> pa.RecordBatch:
    columns: list[Array] = []
    for name in schema(Review).names:
        kind: Any = schema(Review).field(name).type
        field = Review.model_fields.get(name)
        if name in given:
            columns.append(given[name])
        elif field and field.default is not None:
            columns.append(pa.repeat(pa.scalar(field.default, kind), count))
        else:
            columns.append(pa.nulls(count, kind))
    return pa.RecordBatch.from_arrays(columns, schema=schema(Review))
