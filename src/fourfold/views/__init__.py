"""Shows results. A view sees plain data only, so it cannot compute."""
