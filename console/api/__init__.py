"""The HTTP API. The pages act through it too."""
