"""Parquet segments of the log, and the DuckDB views over them."""
