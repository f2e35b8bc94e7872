"""The weak-form estimator, the screen and the search for a missing term."""
