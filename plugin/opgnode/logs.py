"""One JSON object a line, on standard error, without patient data.

Libraries quote header values in their messages, warnings and exceptions. So only our own loggers are heard, and a
library's exception is given by its type and its place in the code, never by its message.
"""

import json
import logging
import traceback
import warnings
from datetime import UTC, datetime
from typing import Any

from opgnode.errors import in_english
from opgnode.faults import reason_of
from opgnode_reporting.reasons import Reason

_FIELDS = ("job", "state", "reason", "detail", "destination", "kind", "peer", "address", "device")
"""The keys of a record's `extra` that are written. Of a `Reason`, only the code is."""
_OUR_LOGGERS = ("opgnode", "opgnode_dicom")


def silence_libraries() -> None:
    """Drop all warnings, and the records of every logger that has no handler of its own."""
    warnings.simplefilter("ignore")
    logging.lastResort = logging.NullHandler()
    logging.getLogger().handlers = [logging.lastResort]


def configure(level: str) -> None:
    """Write our records of this level and above. At `debug`, an error comes with its traceback."""
    silence_libraries()
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    for name in _OUR_LOGGERS:
        logger = logging.getLogger(name)
        logger.handlers = [handler]
        logger.propagate = False
        logger.setLevel(level.upper())


def describe(error: BaseException) -> str:
    """Return one English line about an error, which is safe to log."""
    return in_english(reason_of(error))


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line: dict[str, Any] = {"time": time, "level": record.levelname.lower(), "event": record.getMessage()}
        for name in _FIELDS:
            if value := getattr(record, name, None):
                line[name] = _without_words(value)
        error = record.exc_info[1] if record.exc_info else None
        if error:
            line["reason"] = reason_of(error).code
            line["error"] = describe(error)
        if error and logging.getLogger("opgnode").level == logging.DEBUG:
            line["traceback"] = _traceback_lines(error)
        return json.dumps(line)


def _without_words(value: object) -> object:
    """Reduce a reason, or the first of several, to its code. Its parameters may quote a person or a peer."""
    first = value[0] if isinstance(value, tuple) else value
    return first.code if isinstance(first, Reason) else value


def _traceback_lines(error: BaseException) -> list[str]:
    """Return the frames and the type of an error, after those of its causes, as Python orders them."""
    cause = error.__cause__ or error.__context__
    lines = _traceback_lines(cause) if cause else []
    lines += [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in traceback.extract_tb(error.__traceback__)]
    return [*lines, type(error).__name__]
