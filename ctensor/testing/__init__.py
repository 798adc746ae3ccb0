"""Help for writing tests of tensor code."""

from ctensor.testing._comparison import assert_close

__all__ = ["assert_close"]
