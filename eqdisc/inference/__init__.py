"""From an estimate to error bars, open directions and a verdict."""
