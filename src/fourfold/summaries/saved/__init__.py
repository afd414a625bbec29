"""The saved format, which docs/format.md describes. Every release reads the files of all earlier ones."""
