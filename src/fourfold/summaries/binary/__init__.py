"""The table and the ranking of two classes."""
