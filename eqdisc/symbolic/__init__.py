"""Equations and what follows from them alone. SymPy only: no arrays."""
