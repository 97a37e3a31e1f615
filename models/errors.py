"""The one exception that reaches a user as a message."""


class UserError(Exception):
    """A failure that the user can mend. Its text gives the cause and the fix."""
