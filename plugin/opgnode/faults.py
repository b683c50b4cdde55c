"""Decide whose fault a library's error is, and which reason it has. This is the only place that does."""

import errno
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from opgnode import causes, errors
from opgnode.extras import missing_extra_message
from opgnode_dicom import errors as dicom_errors
from opgnode_models import errors as model_errors
from opgnode_reporting.reasons import Reason

_APPLICATION_FOLDER = Path(__file__).parent
_TRANSLATIONS: dict[type[Exception], type[errors.OpgnodeError]] = {
    dicom_errors.OwnOutput: errors.OwnResult,
    dicom_errors.NotPanoramic: errors.UnsuitableImage,
    dicom_errors.Unreadable: errors.UnreadableImage,
    dicom_errors.PeerError: errors.TransientError,
    model_errors.DeviceError: errors.GpuFailure,
    model_errors.ModelsError: errors.OperatorError,
}
"""The first row that fits counts, so a subclass stands before its base."""


@contextmanager
def translated_errors() -> Iterator[None]:
    """Raise the libraries' errors as the application's. Any other error passes unchanged."""
    try:
        yield
    except errors.OpgnodeError:
        raise
    except Exception as error:
        if is_disk_full(error):
            raise errors.TransientError(causes.DISK_FULL()) from error
        for theirs, ours in _TRANSLATIONS.items():
            if isinstance(error, theirs):
                raise ours(reason_of(error)) from error
        raise


def is_disk_full(error: BaseException | None) -> bool:
    """Return whether a write failed for lack of space or quota. pydicom wraps such an error in another."""
    if error is None:
        return False
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return True
    return is_disk_full(error.__cause__)


def reason_of(error: BaseException) -> Reason:
    """Return the reason for any error. It is safe to log: a foreign error is given by its type and its place alone."""
    if isinstance(error, errors.OpgnodeError):
        return error.reason
    if isinstance(error, dicom_errors.DicomError):
        return Reason(code=error.code, parameters={**error.parameters})
    if isinstance(error, model_errors.MissingExtra):
        return causes.MODELS_FAILED(detail=missing_extra_message(error.extra, error.purpose))
    if isinstance(error, model_errors.DeviceError):
        return causes.GPU_FAILED(detail=str(error))
    if isinstance(error, model_errors.ModelsError):
        return causes.MODELS_FAILED(detail=str(error))
    if isinstance(error, OSError) and error.strerror:
        return causes.SYSTEM_ERROR(detail=error.strerror)
    frames = traceback.extract_tb(error.__traceback__)
    our_frames = [frame for frame in frames if Path(frame.filename).is_relative_to(_APPLICATION_FOLDER)]
    innermost = [*frames[-1:], *our_frames[-1:]]
    places = dict.fromkeys(f"{Path(frame.filename).name}:{frame.lineno}" for frame in innermost)
    return causes.UNEXPECTED_ERROR(error=type(error).__name__, place=tuple(places))
