"""Errors whose message is written for the user. The command line prints them with no traceback."""


class GroundingError(Exception):
    """The work failed after it had started."""

    exit_status = 1


class InputError(GroundingError):
    """The request is wrong or cannot be served, and nothing was started."""

    exit_status = 2


class DownloadError(InputError):
    """A pretrained model cannot be fetched from the hub."""


class NoGpuEngineError(InputError):
    """A GPU was to be used, and no engine works on it."""


class VideoError(GroundingError):
    """One video cannot be read. `code` is the stable word of the `error_code` column."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM ended the work."""

    def __init__(self, signal_number: int) -> None:
        super().__init__()
        self.exit_status = 128 + signal_number
