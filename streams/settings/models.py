"""The models that judges and the reference workload use."""

from ..events.base import Value


class ModelSettings(Value):
    pass
