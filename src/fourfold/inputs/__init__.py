"""Turns what users pass into checked NumPy arrays."""
