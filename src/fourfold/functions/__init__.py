"""The functions that take rows and give one summary or one number."""
