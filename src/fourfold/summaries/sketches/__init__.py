"""A ranking cut down to the few hundred thresholds that its charts need."""
