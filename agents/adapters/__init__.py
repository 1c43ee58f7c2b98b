"""Supervision for agents that are written in a framework."""
