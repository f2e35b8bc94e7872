"""The forward problem: a network that solves an equation on a box."""
