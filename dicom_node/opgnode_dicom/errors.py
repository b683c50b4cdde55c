"""This package's errors. `problems` lists their codes. No message quotes a header, so all are safe to log."""

from typing import Protocol


class Described(Protocol):
    """A kind of failure: one of `problems`, or one of the application's own."""

    @property
    def code(self) -> str:
        """What programs store and compare."""

    @property
    def words(self) -> str:
        """The English message, with a {place} for each parameter."""


class DicomError(Exception):
    """The base of this package's errors. Each has a `code` and its `parameters`, and reads as an English message."""

    def __init__(self, problem: Described, **parameters: int | str) -> None:
        super().__init__(problem.words.format(**parameters))
        self.code = problem.code
        self.parameters = parameters


class Unreadable(DicomError):
    """The file is damaged, incomplete or past a limit. Trying again will not help."""


class NotPanoramic(DicomError):
    """The file is sound, but it is not a panoramic radiograph."""


class OwnOutput(NotPanoramic):
    """One of our results, routed back to us."""


class PeerError(DicomError):
    """Another system did not do what was asked."""

    def __init__(
        self, problem: Described, *, peer_words: str = "", retry_after_s: float = 0, **parameters: int | str
    ) -> None:
        super().__init__(problem, **parameters)
        self.peer_words = peer_words
        """How the peer explained it. That may name a patient, so it is for the operator and never for a log."""
        self.retry_after_s = retry_after_s


class Unreachable(PeerError):
    """The peer cannot be reached or does not let us in, whatever we would send."""


class Deferred(PeerError):
    """The peer could not take this object now. Trying again may help."""


class Refused(PeerError):
    """The peer will not take this object. Trying again will not help."""
