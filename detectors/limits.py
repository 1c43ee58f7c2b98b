"""Bounds that keep one group's state small enough to write once a batch."""

MAX_AGENTS = 256
MAX_SIGNALS = 16
MAX_WINDOW = 256
