class InputError(ValueError):
    """The user gave something unusable. The message is one line that names the cause."""
