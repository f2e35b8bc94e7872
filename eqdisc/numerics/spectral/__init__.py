"""The periodic spectral solver and its solitary waves, derived from the canonical form."""
