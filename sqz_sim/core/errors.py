"""The one error that users are meant to see."""


class InputError(Exception):
    """Bad input or usage. The message names the file or option, the cause and the fix."""


class TooLargeError(InputError):
    """Raised where the file is not known. Whoever reads the file adds its name."""
