"""The one family of errors that callers see. Each message names the cause and what would work."""


class Problem(Exception):
    status = 503


class Unauthorized(Problem):
    status = 401


class Forbidden(Problem):
    status = 403


class NotFound(Problem):
    status = 404


class Conflict(Problem):
    status = 409


class TooLarge(Problem):
    status = 413


class UnsupportedFormat(Problem):
    status = 415


class InvalidInput(Problem):
    status = 422


class QueueFull(Problem):
    status = 429


class Unavailable(Problem):
    status = 503


def quoted(value: object) -> str:
    """A caller's text, cut short and quoted for a message."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")
