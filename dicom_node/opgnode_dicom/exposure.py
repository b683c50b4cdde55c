"""Tell the images of one exposure, which a unit may send both For Presentation and For Processing."""

from pydicom import Dataset
from pydicom.uid import DigitalXRayImageStorageForProcessing

_MAX_CHARS = 64


def is_for_processing(dataset: Dataset) -> bool:
    """Whether it is the detector's raw image, which is not meant to be looked at."""
    intent = str(dataset.get("PresentationIntentType") or "").strip()
    return bool(dataset.get("SOPClassUID") == DigitalXRayImageStorageForProcessing or intent == "FOR PROCESSING")


def exposure_of(dataset: Dataset) -> str:
    """Return what is the same in both images of an exposure, and differs in a retake. Empty if nothing is known."""
    for keyword in ("IrradiationEventUID", "AcquisitionDateTime", "AcquisitionTime"):
        value = str(dataset.get(keyword) or "").strip("\0 ")
        if value and value.isprintable():
            return f"{keyword} {value[:_MAX_CHARS]}"
    return ""


def is_same_exposure(one: str, other: str) -> bool:
    """Whether two images of one study may be of one exposure, going by `exposure_of`."""
    comparable = one.partition(" ")[0] == other.partition(" ")[0]
    return one == other or not comparable
