"""Picture files, wrapped as DICOM so that results have an image to refer to."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from pydicom import Dataset
from pydicom.misc import is_dicom
from pydicom.uid import SecondaryCaptureImageStorage, generate_uid

from opgnode_dicom import problems, tiff
from opgnode_dicom.admission import PRODUCER, check_pixel_count
from opgnode_dicom.conformance import Limits
from opgnode_dicom.files import check_size, first_bytes

Pixels = NDArray[np.uint8] | NDArray[np.uint16]

_PILLOW_FORMATS = {
    b"\x89PNG": "PNG",
    b"\xff\xd8\xff": "JPEG",
    b"\0\0\0\x0cjP  ": "JPEG2000",
    b"\xff\x4f\xff\x51": "JPEG2000",  # a bare codestream
    b"BM": "BMP",
    b"RIFF": "WEBP",
}
"""By the bytes that their files begin with."""
SIGNATURES = (*_PILLOW_FORMATS, *tiff.SIGNATURES)
_EMPTY_TYPE_2 = (
    "PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime", "StudyID",
    "AccessionNumber", "ReferringPhysicianName", "PatientOrientation",
)  # fmt: skip


def read_picture(path: Path, limits: Limits) -> Dataset:
    """Read a file that `is_picture` recognises as a Secondary Capture. Raises Unreadable or NotPanoramic."""
    check_size(path, limits)
    decode = tiff.read_tiff if first_bytes(path).startswith(tiff.SIGNATURES) else _read_with_pillow
    try:
        with problems.PICTURE_DAMAGED.on_error(Image.DecompressionBombError):
            return wrap_pixels(_in_8_or_16_bits(decode(path, limits)))
    except Image.DecompressionBombError as error:
        raise problems.TOO_MANY_PIXELS(limit=limits.megapixels) from error


def is_picture(path: Path) -> bool:
    """Whether a file has the signature of a picture format."""
    return first_bytes(path).startswith(SIGNATURES) and not is_dicom(path)


def wrap_pixels(pixels: Pixels) -> Dataset:
    """Wrap grey or RGB pixels as a Secondary Capture without a patient. The same pixels always get the same UIDs."""
    digest = hashlib.sha256(pixels.tobytes()).hexdigest()
    dataset = Dataset()
    dataset.SOPClassUID = SecondaryCaptureImageStorage
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
        setattr(dataset, keyword, generate_uid(entropy_srcs=[keyword, digest, str(pixels.shape)]))
    for keyword in _EMPTY_TYPE_2:
        setattr(dataset, keyword, "")
    dataset.Modality = "OT"
    dataset.ConversionType = "WSD"
    dataset.BodyPartExamined = "JAW"
    dataset.SeriesNumber = 1
    dataset.InstanceNumber = 1
    photometric = "RGB" if pixels.ndim == 3 else "MONOCHROME2"
    dataset.set_pixel_data(pixels, photometric, pixels.itemsize * 8, generate_instance_uid=False)
    return dataset


def _read_with_pillow(path: Path, limits: Limits) -> NDArray[Any]:
    with Image.open(path, formats=list(_PILLOW_FORMATS.values())) as image:
        check_pixel_count(image.height, image.width, limits)
        if image.info.get("Software") == PRODUCER:
            raise problems.OWN_RESULT()
        upright = ImageOps.exif_transpose(image)
    if upright.mode.startswith("I"):
        return np.asarray(upright)
    return np.asarray(upright.convert("L" if upright.mode in ("1", "L", "LA") else "RGB"))


def _in_8_or_16_bits(pixels: NDArray[Any]) -> Pixels:
    """Return unsigned pixels of 8 or 16 bits. Values of any other type are stretched over 16 bits."""
    if pixels.dtype in (np.uint8, np.uint16):
        return np.ascontiguousarray(pixels)
    values = np.nan_to_num(pixels.astype(np.float64))
    stretched = np.interp(values, (values.min(), values.max()), (0, np.iinfo(np.uint16).max))
    return np.asarray(stretched.round(), np.uint16)
