"""Keeps enough of the scores to draw them."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ...detectors.records import ABSENT
from ...streams.health.scores import Scores
from .database import Columns, Database, insert_parts
from .history import Selection
from .intake import Piece
from .places import Places

MOST_KEPT = 1_000_000


class Sample:
    """Fills the table `sample`: with every score if they fit, and else with an even share."""

    def __init__(self, db: Database, selection: Selection) -> None:
        self._db, self._selection = db, selection
        self._lots = np.random.default_rng(0)
        self._seen = 0

    def add(self, pieces: Sequence[Piece], places: Places) -> None:
        table = places.table
        keys, values = np.full(len(table), ABSENT), np.zeros(len(table))
        for intake, item, rows in pieces:
            if isinstance(item, Scores):
                seats = item.records["seat"].astype(np.int64)
                keys[rows] = np.where(seats == ABSENT, ABSENT, intake.first_key + seats)
                values[rows] = item.records["value"]
        wanted = keys != ABSENT
        if (shown := self._selection.holds(places.places)) is not None:
            wanted &= shown
        self._seen += int(wanted.sum())
        share, lots = MOST_KEPT / max(self._seen, 1), self._lots.random(len(table))
        rows = np.flatnonzero(wanted & (lots < share))
        columns: Columns = {"key": keys[rows], "lot": lots[rows]}
        columns["place"] = pa.array(places.places[rows], from_pandas=True)
        columns["value"] = pa.array(values[rows], from_pandas=True)
        for name in {"signal", "mode", "standby", "role"}.intersection(table.column_names):
            columns[name] = table[name].take(rows)
        self._db.execute("DELETE FROM sample WHERE lot >= ?", [share])
        insert_parts(self._db, "sample", [columns])
