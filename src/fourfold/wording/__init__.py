"""How numbers and notes are put to a reader."""
