"""Readers for score files from other systems."""
