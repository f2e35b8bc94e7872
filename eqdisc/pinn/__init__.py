"""Physics-informed networks. The only layer that imports torch."""
