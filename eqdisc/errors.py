"""The exceptions that users see. Each message names the cause and what to change."""


class EqdiscError(Exception):
    """Base of every error that eqdisc raises on purpose."""


class InputError(EqdiscError, ValueError):
    """An argument or option cannot be used. The command line exits with status 2."""


class EquationError(InputError):
    """An equation is wrongly declared, or does not suit what was asked of it."""


class DataError(InputError):
    """Data cannot be read, are ambiguous, or do not suit the equation."""


class SolverError(EqdiscError, RuntimeError):
    """A computation on valid input failed. The command line exits with status 1."""
