"""The calls that answer a whole question."""
