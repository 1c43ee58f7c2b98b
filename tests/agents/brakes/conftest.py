from support.brakes import clock, desk
from support.supervision import bay, kind, new_bay

__all__ = ["bay", "clock", "desk", "kind", "new_bay"]
