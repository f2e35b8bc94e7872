"""What follows from data or a fit: tracks, checks and advice."""
