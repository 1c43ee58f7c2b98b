"""The commands. Each module adds its own to an `app`, and imports what it needs on use."""
