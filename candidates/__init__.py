"""The built-in candidate libraries, one a file."""
