"""The tallies and the score matrix of many classes or labels."""
