"""Files and arrays in, Observations out. Knows nothing of equations."""
