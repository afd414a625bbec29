"""The search for the slices in which a model is worse."""
