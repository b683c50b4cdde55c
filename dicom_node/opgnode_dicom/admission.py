"""What the header alone can rule out. Whatever passes is still judged by its pixels, since headers lie."""

import re

from pydicom import Dataset
from pydicom.uid import UID

from opgnode_dicom import problems
from opgnode_dicom.conformance import READ_CLASSES, Limits

PRODUCER = "opgnode"
"""The Manufacturer of every result."""

_OTHER_MODALITIES = {"IO", "CT", "MR", "US", "MG", "NM", "PT", "XA", "RF", "XC", "ES", "GM", "SM", "OP", "DOC"}
_OTHER_BODY_PARTS = {
    "CHEST", "ABDOMEN", "PELVIS", "HIP", "KNEE", "ANKLE", "FOOT", "HAND", "WRIST", "ELBOW", "SHOULDER", "BREAST",
    "SPINE", "CSPINE", "TSPINE", "LSPINE", "EXTREMITY",
}  # fmt: skip
_PROGRAMME_KEYWORDS = ("PositionerType", "ProtocolName", "SeriesDescription")
"""Only this series' words count: a study is often "PAN + CEPH", and a unit's model name covers all that it can do."""
_PANORAMIC_PROGRAMME = re.compile(r"(?<![A-Z])(PAN|OPG|OPT|ORTHOPAN)")
_OTHER_PROGRAMMES = {
    problems.CEPHALOGRAM: re.compile(r"CEPH"),
    problems.BITEWING: re.compile(r"BITE.?WING"),
    problems.CBCT: re.compile(r"CBCT"),
}
_REQUIRED_UIDS = {"SOPInstanceUID": "SOP", "SeriesInstanceUID": "Series", "StudyInstanceUID": "Study"}
_UID = re.compile(r"[0-9.]{1,64}")
_MAX_SIDE_PX = 0xFFFF
"""The most that Rows and Columns can hold."""


def admit(dataset: Dataset, limits: Limits, *, force: bool = False) -> None:
    """Check that a header describes an image that can be read. Raises NotPanoramic or Unreadable.

    `force` is an operator's word that the image is a panoramic. It does not let in our own results.
    """
    with problems.HEADER_MALFORMED.on_error():  # pydicom parses a value when it is first used
        if is_own_result(dataset):
            raise problems.OWN_RESULT()
        if not force:
            _check_panoramic(dataset)
        _check_pixel_data(dataset, limits)
        _check_uids(dataset)


def says_panoramic(dataset: Dataset) -> bool:
    """Whether the header itself calls the image a panoramic."""
    return _upper(dataset, "Modality") == "PX" or bool(_PANORAMIC_PROGRAMME.search(_programme(dataset)))


def check_pixel_count(rows: int, columns: int, limits: Limits) -> None:
    """Raise Unreadable for an image that is larger than the limit, or than DICOM can describe."""
    if rows * columns > limits.megapixels * 1e6 or max(rows, columns) > _MAX_SIDE_PX:
        raise problems.IMAGE_TOO_LARGE(columns=columns, rows=rows, limit=limits.megapixels)


def is_own_result(dataset: Dataset) -> bool:
    """Whether a header, or an archive's answer about a series, names us as its maker."""
    return PRODUCER.upper() in (_upper(dataset, "Manufacturer"), _upper(dataset, "ManufacturerModelName"))


def _check_panoramic(dataset: Dataset) -> None:
    sop_class = UID(str(dataset.SOPClassUID))
    if sop_class not in READ_CLASSES:
        raise problems.OTHER_CLASS(name=sop_class.name) if sop_class.keyword else problems.PRIVATE_CLASS()
    modality = _upper(dataset, "Modality")
    if modality in _OTHER_MODALITIES:
        raise problems.OTHER_MODALITY(modality=modality)
    programme = _programme(dataset)
    if _PANORAMIC_PROGRAMME.search(programme):
        return
    for problem, pattern in _OTHER_PROGRAMMES.items():
        is_extraoral_bitewing = problem is problems.BITEWING and modality == "PX"
        if pattern.search(programme) and not is_extraoral_bitewing:
            raise problem()
    if modality == "PX":
        return
    body_part = _upper(dataset, "BodyPartExamined")
    if body_part in _OTHER_BODY_PARTS:
        raise problems.OTHER_BODY_PART(body_part=body_part)


def _check_pixel_data(dataset: Dataset, limits: Limits) -> None:
    if int(dataset.get("NumberOfFrames") or 1) > 1:
        raise problems.SEVERAL_FRAMES()
    if not (dataset.get("Rows") and dataset.get("Columns") and dataset.get("PixelData")):
        raise problems.NO_PIXELS()
    check_pixel_count(dataset.Rows, dataset.Columns, limits)
    samples = dataset.get("SamplesPerPixel") or 1
    bits = dataset.get("BitsAllocated")
    if samples not in (1, 3) or bits not in (8, 16):
        raise problems.PIXEL_FORMAT()
    syntax = dataset.file_meta.TransferSyntaxUID
    if not syntax.is_transfer_syntax:
        raise problems.PRIVATE_SYNTAX()
    has_halved_chroma = _upper(dataset, "PhotometricInterpretation").endswith("422")
    stored_samples = 2 if has_halved_chroma else samples
    expected_bytes = dataset.Rows * dataset.Columns * stored_samples * bits // 8
    if not syntax.is_compressed and len(dataset.PixelData) < expected_bytes:
        raise problems.PIXELS_CUT_SHORT()


def _check_uids(dataset: Dataset) -> None:
    for keyword, name in _REQUIRED_UIDS.items():
        if not _UID.fullmatch(str(dataset.get(keyword) or "")):
            raise problems.UID_INVALID(level=name)


def _programme(dataset: Dataset) -> str:
    return " ".join(_upper(dataset, keyword) for keyword in _PROGRAMME_KEYWORDS)


def _upper(dataset: Dataset, keyword: str) -> str:
    return str(dataset.get(keyword) or "").strip().upper()
