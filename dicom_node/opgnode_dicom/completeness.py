"""Whether a file that is being copied seems to lack its end. No pixel is decoded.

Windows and Samba make a copy at its full size, and then fill it, so what is still missing may read as zeros.
"""

import zipfile
from contextlib import suppress
from pathlib import Path

from PIL import Image

from opgnode_dicom.admission import admit
from opgnode_dicom.conformance import Limits
from opgnode_dicom.errors import NotPanoramic, Unreadable
from opgnode_dicom.files import read_dicom
from opgnode_dicom.pictures import is_picture

_END_MARKS = {
    b"\x89PNG": b"IEND",
    b"\xff\xd8\xff": b"\xff\xd9",
    b"\0\0\0\x0cjP  ": b"\xff\xd9",
    b"\xff\x4f\xff\x51": b"\xff\xd9",
}
"""By the bytes that a format begins with."""
_END_MARK_WITHIN_BYTES = 1024
_BLANK_END_SHARE = 0.2
_BLOCK_BYTES = 4096
"""A copy is written in multiples of this."""
_LEAST_BREAK_BYTES = 64
"""A curved or slanting border moves by less than this from one row to the next."""


def seems_unfinished(path: Path, limits: Limits) -> bool:
    """Return whether a file seems to lack its end. A rare sound file does too, so wait for it, and never refuse it."""
    content = path.read_bytes()
    filled = len(content.rstrip(b"\0"))
    stops_at_a_block = filled % _BLOCK_BYTES == 0 and len(content) - filled >= _BLOCK_BYTES
    if filled <= (1 - _BLANK_END_SHARE) * len(content) or stops_at_a_block or breaks_off(path, limits):
        return True
    if content.startswith(b"BM"):
        return len(content) < int.from_bytes(content[2:6], "little")
    if content.startswith(b"RIFF"):
        return len(content) < int.from_bytes(content[4:8], "little") or len(content) - filled >= _BLOCK_BYTES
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


def breaks_off(path: Path, limits: Limits) -> bool:
    """Return whether uncompressed pixels turn into zeros in the middle of a row, and stay so to the file's end.

    A black border begins with a row, or else lies under black in the row before it.
    """
    content = path.read_bytes()
    filled = len(content.rstrip(b"\0"))
    if len(content) - filled < _BLOCK_BYTES:
        return False
    row_bytes = _row_bytes(path, limits)
    if not 0 < row_bytes < filled:
        return False
    rest_of_row = (len(content) - filled) % row_bytes
    above = content[filled - row_bytes :][:rest_of_row]
    return len(above.rstrip(b"\0")) >= max(_LEAST_BREAK_BYTES, rest_of_row / 4)


def _row_bytes(path: Path, limits: Limits) -> int:
    """Return the length of a row in an uncompressed DICOM, BMP or TIFF file, and 0 for any other."""
    with suppress(Exception):  # the readers say what is wrong with a header
        if not is_picture(path):
            header = read_dicom(path, limits)
            is_plain = not header.file_meta.TransferSyntaxUID.is_compressed
            return int(is_plain * header.Columns * header.SamplesPerPixel * header.BitsAllocated // 8)
        with Image.open(path, formats=["BMP", "TIFF"]) as picture:
            row_bytes = len(Image.new(picture.mode, (picture.width, 1)).tobytes())
            if picture.format == "BMP":
                return row_bytes + -row_bytes % 4
            return row_bytes if picture.info["compression"] == "raw" else 0
    return 0
