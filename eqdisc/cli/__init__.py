"""The command line: arguments in, calls to the public API out."""
