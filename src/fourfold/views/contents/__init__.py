"""Chooses what a report says about a result, and in which order, as sections for any medium."""
