"""Check a compressed frame before a decoder sees it.

Decoders allocate what the stream claims, whatever the DICOM header says, and fill a missing end with grey.
"""

import struct

from pydicom import Dataset, uid
from pydicom.encaps import get_frame

from opgnode_dicom import problems

_MARKER_BYTES = 2
_FILL_BYTE = 0xFF
_JPEG_START_OF_FRAME = {0xC0, 0xC1, 0xC2, 0xC3, 0xF7}
"""Baseline, extended, progressive, lossless and JPEG-LS."""
_J2K_START_AND_SIZ = b"\xff\x4f\xff\x51"
_END_OF_IMAGE = b"\xff\xd9"
_TAIL_BYTES = 16
"""How far from the end the end marker may stand."""


def check_codestream(dataset: Dataset) -> None:
    """Raise Unreadable if a JPEG, JPEG-LS or JPEG 2000 frame is cut short, or not of the size that the header states.

    A frame that is no such stream at all raises whatever parsing it does.
    """
    syntax = dataset.file_meta.TransferSyntaxUID
    if not syntax.is_compressed or syntax == uid.RLELossless:
        return
    frame = get_frame(dataset.PixelData, 0, number_of_frames=1)
    size = _jpeg2000_size(frame) if syntax in uid.JPEG2000TransferSyntaxes else _jpeg_size(frame)
    if size != (dataset.Rows, dataset.Columns, dataset.SamplesPerPixel):
        raise problems.FRAME_WRONG_SIZE()
    if _END_OF_IMAGE not in frame.rstrip(b"\0")[-_TAIL_BYTES:]:
        raise problems.FRAME_CUT_SHORT()


def _jpeg_size(frame: bytes) -> tuple[int, int, int]:
    """Return rows, columns and samples from the frame header (ITU-T T.81 B.2.2, T.87 C.2.2)."""
    offset = _MARKER_BYTES  # past the start of image
    while frame[offset + 1] not in _JPEG_START_OF_FRAME:
        if frame[offset + 1] == _FILL_BYTE:
            offset += 1
        else:
            (segment_length,) = struct.unpack_from(">H", frame, offset + _MARKER_BYTES)
            offset += _MARKER_BYTES + segment_length
    _length, _precision, rows, columns, samples = struct.unpack_from(">HBHHB", frame, offset + _MARKER_BYTES)
    return rows, columns, samples


def _jpeg2000_size(frame: bytes) -> tuple[int, int, int]:
    """Return rows, columns and samples from the SIZ segment (ITU-T T.800 A.5.1)."""
    offset = frame.index(_J2K_START_AND_SIZ) + len(_J2K_START_AND_SIZ)
    # The skipped bytes are the segment's length and capabilities, and then the tiles' size and offset.
    right, bottom, left, top, samples = struct.unpack_from(">4x4I16xH", frame, offset)
    return bottom - top, right - left, samples
