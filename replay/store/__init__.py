"""Parquet segments of the log, and the DuckDB views over them."""

from .compaction import expire
from .folder import StoreError
from .saved import save_table
from .snapshot import Snapshot
from .store import Store, connect

__all__ = ["Snapshot", "Store", "StoreError", "connect", "expire", "save_table"]
