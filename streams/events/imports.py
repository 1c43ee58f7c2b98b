"""History from other systems."""

from typing import Literal

from .base import Event


class ScoresImported(Event):
    """Part of a score file. No processor reads it, so it moves no route."""

    type: Literal["scores_imported"] = "scores_imported"
    parquet: str
    """Thousands of scores as a Parquet file in base64, far smaller than a record for each."""
