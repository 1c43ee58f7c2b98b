"""Counting guard stops, and telling people."""
