"""The HTTP API and the pages for the person on call."""
