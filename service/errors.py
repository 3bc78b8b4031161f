"""The one family of errors that callers see. Each message names the cause and what would work."""

import errno


class Problem(Exception):
    status = 500


class Unauthorized(Problem):
    status = 401


class Forbidden(Problem):
    status = 403


class NotFound(Problem):
    status = 404


class NotAcceptable(Problem):
    status = 406


class TimedOut(Problem):
    status = 408


class Conflict(Problem):
    status = 409


class PreconditionFailed(Problem):
    status = 412


class TooLarge(Problem):
    status = 413


class UnsupportedFormat(Problem):
    status = 415


class InvalidInput(Problem):
    status = 422


class QueueFull(Problem):
    status = 429


class HeadersTooLarge(Problem):
    status = 431


class Unavailable(Problem):
    status = 503


DISK_FULL = "The server's disk is full, so nothing was stored. Free some space, then try again."
READ_ONLY = "The server's storage is read-only, or denies it access. Try again when the operator has mended that."


def as_problem(error: BaseException) -> Problem:
    """What to tell a caller about any exception, without leaking its details."""
    if isinstance(error, Problem):
        return error
    if isinstance(error, MemoryError):
        return TooLarge("The server ran out of memory on this table. Send fewer rows or columns.")
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return Unavailable(DISK_FULL)
    if isinstance(error, OSError) and error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
        return Unavailable(READ_ONLY)
    if isinstance(error, OSError):
        return Unavailable("The server cannot reach its storage. Try again shortly.")
    return Problem(f"The server failed unexpectedly ({type(error).__name__}). Its log has the details.")


def quoted(value: object) -> str:
    """A caller's text, cut short and quoted for a message."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")
