"""The two failures that are not bugs."""

DRIFT_STATUS = 3
"""The exit status under --fail-on-drift, if there was an episode."""


class UserError(Exception):
    """The user must change something. The message is one line that says what; the exit status is 2."""


class UnavailableError(Exception):
    """A broker or a schema registry does not answer just now. Nothing was lost: wait and try again."""
