"""The log in DuckDB: SQL, replay under other settings, and reports."""
