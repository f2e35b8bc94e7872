"""Conservation laws by the multiplier method, and the calculus of variations that it needs."""
