"""The compiled loops, and the code that spreads them over threads."""

from fourfold.kernels._objects import encode_objects

__all__ = ["encode_objects"]
