"""Replays, sweeps and their reports."""
