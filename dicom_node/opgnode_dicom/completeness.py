"""Whether a file that is being copied seems to lack its end. No pixel is decoded."""

import zipfile
from pathlib import Path

from opgnode_dicom.admission import admit
from opgnode_dicom.conformance import Limits
from opgnode_dicom.errors import NotPanoramic, Unreadable
from opgnode_dicom.files import read_dicom
from opgnode_dicom.pictures import is_picture

_END_MARKS = {b"\x89PNG": b"IEND", b"\xff\xd8\xff": b"\xff\xd9"}
"""By the bytes that a format begins with."""
_END_MARK_WITHIN_BYTES = 1024
_BLANK_END_SHARE = 0.2
"""Windows makes a copy at its full size, and then fills it."""


def seems_unfinished(path: Path, limits: Limits) -> bool:
    """Return whether a file seems to lack its end. A rare sound file does too, so wait for it, and never refuse it."""
    content = path.read_bytes()
    if not content or len(content.rstrip(b"\0")) < (1 - _BLANK_END_SHARE) * len(content):
        return True
    if content.startswith(b"BM"):
        return len(content) < int.from_bytes(content[2:6], "little")
    if is_picture(path):
        marks = [mark for start, mark in _END_MARKS.items() if content.startswith(start)]
        return any(mark not in content[-_END_MARK_WITHIN_BYTES:] for mark in marks)
    if content.startswith(b"PK"):
        return not zipfile.is_zipfile(path)
    try:
        admit(read_dicom(path, limits), limits)
    except (Unreadable, NotPanoramic) as error:
        return isinstance(error, Unreadable)
    return False
