"""The error for input that cannot be used."""


class InputError(ValueError):
    """Input that cannot be used. The message is one line that names the cause."""
