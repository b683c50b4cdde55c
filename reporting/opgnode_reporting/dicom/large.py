"""Write a file whose pixel data comes in pieces, and is never in memory as a whole."""

import struct
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from isal import isal_zlib
from pydicom import Dataset
from pydicom.filebase import DicomFileLike
from pydicom.filewriter import write_file_meta_info
from pydicom.uid import DeflatedExplicitVRLittleEndian

from opgnode_reporting.dicom.encoding import encoded


def write_in_pieces(path: Path, dataset: Dataset, length: int, pieces: Iterable[memoryview], *, deflate: bool) -> None:
    """`pieces` come to `length` bytes. The data set has nothing that sorts after its pixel data."""
    if deflate:
        dataset.file_meta.TransferSyntaxUID = DeflatedExplicitVRLittleEndian
    head = encoded(dataset) + struct.pack("<HH2s2xI", 0x7FE0, 0x0010, b"OB", length + length % 2)
    parts = chain([memoryview(head)], pieces, [memoryview(bytes(length % 2))])
    with path.open("wb") as file:
        file.write(bytes(128) + b"DICM")
        write_file_meta_info(DicomFileLike(file), dataset.file_meta)
        if deflate:
            packer = isal_zlib.compressobj(2, wbits=-isal_zlib.MAX_WBITS)  # forty times as fast as zlib on empty frames
            size = sum(file.write(packer.compress(part)) for part in parts) + file.write(packer.flush())
            file.write(bytes(size % 2))
        else:
            file.writelines(parts)
