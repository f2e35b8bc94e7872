"""The sections of bench.py, and the jobs that they run in other processes.

A process inherits its parent's peak memory, so these modules load only the standard library.
A job imports the rest itself, and that is part of its time.
"""
