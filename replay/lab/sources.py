"""From what a user names to the history behind it."""

from collections.abc import Generator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyarrow as pa

from ...streams.errors import BadInput
from ...streams.events.health import Review
from ...streams.settings import Settings
from ...streams.topics import REVIEWS
from ..importers import ScoreOptions
from ..store import Snapshot, connect
from .engine import Progress
from .history import History, file_history, table_history
from .logged import imported_history, log_history

Source = Path | str | pa.Table | Snapshot | None
"""A score file; `log`, `imported` or `kafka://host:port[/topic]`; a table; or an open store.

With none, or a store, it is the log, or the imported history if the log has no such scores.
"""

_KAFKA = "kafka://"


@contextmanager
def open_history(
    source: Source,
    settings: Settings,
    group: str | None = None,
    options: ScoreOptions | None = None,
    progress: Progress | None = None,
) -> Generator[History]:
    if isinstance(source, pa.Table):
        yield table_history(source)
    elif isinstance(source, Path | str) and not _names_a_store(source):
        yield file_history(Path(source), options, settings)
    elif options and options != ScoreOptions():
        raise BadInput(
            "options such as --column and --scale are for a score file, and none is named"
        )
    else:
        with ExitStack() as opened:
            if isinstance(source, str) and source.startswith(_KAFKA):
                settings = _on_kafka(source, settings)
            is_open = isinstance(source, Snapshot)
            if settings.missing_log and not is_open:
                raise BadInput(f"name a score file, as {settings.missing_log}")
            db = source if is_open else opened.enter_context(connect(settings, progress=progress))
            if source == "imported" or (not isinstance(source, str) and _only_imported(db, group)):
                yield imported_history(db, group)
            else:
                yield log_history(db, settings, group)


def _names_a_store(source: Path | str) -> bool:
    return isinstance(source, str) and (source in ("log", "imported") or source.startswith(_KAFKA))


def _only_imported(db: Snapshot, group: str | None) -> bool:
    def holds(view: str) -> bool:
        query = f'SELECT 1 FROM {view} WHERE $group IS NULL OR "group" = $group LIMIT 1'
        return bool(db.sql(query, {"group": group}).fetchall())

    return holds("imported_scores") and not (db.count(Review) and holds("reviews"))


def _on_kafka(address: str, settings: Settings) -> Settings:
    servers, _, topic = address.removeprefix(_KAFKA).partition("/")
    prefix = topic.removesuffix(f".{REVIEWS.name}")
    if topic and prefix == topic:
        raise BadInput(f"name the topic of reviews, as in {_KAFKA}{servers}/sickbay.{REVIEWS.name}")
    kafka = settings.kafka.model_copy(update={"prefix": prefix or settings.kafka.prefix})
    return settings.model_copy(update={"url": _KAFKA + servers, "kafka": kafka})
