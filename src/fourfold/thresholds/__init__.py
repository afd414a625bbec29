"""Finds the threshold that serves a goal."""
