"""The handle that registering any hook returns."""

from ctensor._hooks import RemovableHandle

__all__ = ["RemovableHandle"]
