"""Write a SEG whose frames come one at a time, so that its pixel data is never in memory as a whole.

pydicom encodes everything but the frames. It could stream those too, but not into a deflated file.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from pydicom import Dataset
from pydicom.filebase import DicomBytesIO, DicomFileLike
from pydicom.filewriter import write_dataset, write_file_meta_info
from pydicom.uid import DeflatedExplicitVRLittleEndian, ExplicitVRLittleEndian

_PREAMBLE = bytes(128) + b"DICM"
_PIXEL_DATA_TAG = (0x7FE0, 0x0010)


def write_in_pieces(path: Path, dataset: Dataset, length: int, pieces: Iterable[memoryview], *, deflate: bool) -> None:
    """Write `dataset` in Explicit VR Little Endian, followed by `pieces` as its Pixel Data.

    The pieces must come to `length` bytes, and the data set must have nothing that sorts after Pixel Data.
    """
    encoded = DicomBytesIO()
    encoded.is_implicit_VR = False
    encoded.is_little_endian = True
    write_dataset(encoded, dataset)
    padding = bytes(length % 2)
    pixel_data_header = struct.pack("<HH2s2xI", *_PIXEL_DATA_TAG, b"OB", length + len(padding))  # PS3.5 7.1.2
    body: Iterator[bytes | memoryview] = chain([encoded.getvalue(), pixel_data_header], pieces, [padding])
    dataset.file_meta.TransferSyntaxUID = DeflatedExplicitVRLittleEndian if deflate else ExplicitVRLittleEndian
    with path.open("wb") as file:
        file.write(_PREAMBLE)
        write_file_meta_info(DicomFileLike(file), dataset.file_meta)
        file.writelines(_deflated(body) if deflate else body)
        file.write(bytes(file.tell() % 2))


def _deflated(pieces: Iterable[bytes | memoryview]) -> Iterator[bytes]:
    deflater = zlib.compressobj(level=1, wbits=-zlib.MAX_WBITS, strategy=zlib.Z_RLE)  # masks are long runs
    yield from map(deflater.compress, pieces)
    yield deflater.flush()
