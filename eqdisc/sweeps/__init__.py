"""Many runs on an executor: planned, stored as they end, and tabulated."""
