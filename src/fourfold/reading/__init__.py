"""The one way from a call's arguments, and the tables that they name, to checked rows."""
