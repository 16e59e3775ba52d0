"""The one way in which a command is refused."""


class UserError(Exception):
    """Bad input or set-up. The message names the cause and the cure, and is all that the user sees."""
