"""Replay, sweeps, metrics and reports."""
