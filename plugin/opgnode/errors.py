"""The application's errors. An error's class says whose fault it is, and so decides what happens next.

| Fault | A node | The command line |
|---|---|---|
| The image's | skips or quarantines the job, at once or after a few attempts | exits with 1 |
| The operator's | keeps the job waiting until the cause is put right | exits with 2 |
| Passing | keeps the job, and tries again | exits with 1 |

An error carries a reason: a code with parameters. One that only a terminal ever shows, such as a bad flag, may have a
plain message instead. Neither quotes a header, so both are safe to log. `opgnode.faults` translates libraries' errors.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the reporting package is slow to import, and `--help` does without it
    from opgnode_reporting.reasons import Reason


def in_english(*reasons: "Reason") -> str:
    """Put reasons into English words, for a terminal or a JSON output."""
    from opgnode_reporting.wording import ENGLISH

    text = ""
    for reason in reasons:
        if text:
            text += " " if text.endswith(".") else "; "
        text += ENGLISH.reason(reason)
    return text


class OpgnodeError(Exception):
    """The base of the application's errors."""

    def __init__(self, why: "Reason | str") -> None:
        super().__init__(why)
        self._why = why

    def __str__(self) -> str:
        return in_english(self.reason)

    @property
    def reason(self) -> "Reason":
        """Why it failed. A plain message is given word for word."""
        from opgnode_reporting.reasons import Reason

        return Reason.verbatim(self._why) if isinstance(self._why, str) else self._why


class ImageError(OpgnodeError):
    """The image's fault. Other images can still be read."""


class UnreadableImage(ImageError):
    """The file is damaged, incomplete or past a limit. Trying again will not help."""


class UnsuitableImage(ImageError):
    """The file is sound, but it is not a panoramic radiograph."""


class OwnResult(UnsuitableImage):
    """The file is one of our results, routed back to us."""


class OperatorError(OpgnodeError):
    """Something that the operator or the user can put right: a setting, a flag, an edit, a missing extra."""


class NotFound(OperatorError):
    """There is no such job or user."""


class Conflict(OperatorError):
    """Somebody else got there first, or the job is in no state for this."""


class TransientError(OpgnodeError):
    """Nobody's fault, and likely to pass: a full disk, a lost database, a server that is down."""


class GpuFailure(TransientError):
    """A GPU is full or has failed. The process may never be able to use it again."""


@contextmanager
def naming(subject: object, *caught: type[Exception]) -> Iterator[None]:
    """Raise any of these errors as an OperatorError whose message begins with the file, line or flag at fault."""
    try:
        yield
    except caught as error:
        raise OperatorError(f"{subject}: {error}") from None
