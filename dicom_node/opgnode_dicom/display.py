"""How a source is meant to be shown, for a presentation state to repeat."""

from pydicom import Dataset

from opgnode_dicom.pixels import first_window, has_rescale, is_inverted, is_monochrome


def grey_scale(dataset: Dataset, span: tuple[float, float]) -> Dataset:
    """Return the source's Modality LUT, VOI LUT and Presentation LUT Shape. Empty for an image stored in colour.

    `span` is the lowest and highest value to show, for an image that brings no usable window.
    """
    attributes = Dataset()
    if not is_monochrome(dataset):
        return attributes
    attributes.PresentationLUTShape = "INVERSE" if is_inverted(dataset) else "IDENTITY"
    attributes.update(_modality_lut(dataset))
    attributes.update(_voi_lut(dataset, span))
    return attributes


def _modality_lut(dataset: Dataset) -> Dataset:
    lut = Dataset()
    if dataset.get("ModalityLUTSequence"):
        lut.ModalityLUTSequence = dataset.ModalityLUTSequence[:1]
    elif has_rescale(dataset):
        lut.RescaleSlope = dataset.RescaleSlope
        lut.RescaleIntercept = dataset.RescaleIntercept
        lut.RescaleType = "US"  # unspecified
    return lut


def _voi_lut(dataset: Dataset, span: tuple[float, float]) -> Dataset:
    lut = Dataset()
    centre, width = first_window(dataset) or (0, 0)
    if dataset.get("VOILUTSequence"):
        lut.VOILUTSequence = dataset.VOILUTSequence[:1]
    elif width >= 1:
        lut.WindowCenter = centre
        lut.WindowWidth = width
        if dataset.get("VOILUTFunction") in ("SIGMOID", "LINEAR_EXACT"):
            lut.VOILUTFunction = dataset.VOILUTFunction
    else:
        low, high = span
        lut.WindowCenter = f"{(low + high + 1) / 2:.8g}"  # PS3.3 C.11.2.1.2.1
        lut.WindowWidth = f"{high - low + 1:.8g}"
    return lut
