"""The spectral solver, solitary waves and weak-form integrals, on NumPy and SciPy."""
