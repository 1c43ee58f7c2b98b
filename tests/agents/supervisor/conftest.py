from support.supervision import bay, kind, new_bay

__all__ = ["bay", "kind", "new_bay"]
