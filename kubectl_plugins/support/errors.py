"""The exceptions that end a job."""

from kubectl_plugins.support.masking import masked


class Error(Exception):
    """The job couldn't be done. `message` names the thing and the cause; `fix` is the next step."""

    def __init__(self, message: str, *, fix: str = "") -> None:
        self.message = masked(message)
        self.fix = masked(fix)
        super().__init__(self.message)


class InvalidRequest(Error):
    """The options contradict each other, or one has a value that can never be right."""


class NotFound(Error):
    """Nothing answers to the name that was given."""


class Unreachable(Error):
    """The API server gave no answer."""


class TimedOut(Unreachable):
    """The time that the caller allowed ran out, on a server that was answering."""


class NoCluster(Unreachable):
    """No kubeconfig names a server."""


class Cancelled(Error):
    """The caller has called the job off."""


class ApiError(Error):
    """The API server said no. `reason` is that of its Status, such as NotFound or Conflict."""

    def __init__(self, message: str, *, status: int, reason: str, fix: str = "") -> None:
        super().__init__(message, fix=fix)
        self.status = status
        self.reason = reason
        self.repeated = False  # an earlier sending of this request may have been carried out


class Explained(Error):
    """The job couldn't be done, and the user has been told why."""

    def __init__(self) -> None:
        super().__init__("")
