"""One definition for each metric: pure functions of counts, with their range and direction."""
