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
    if dataset.get("ModalityLUTSequence"):
        attributes.ModalityLUTSequence = dataset.ModalityLUTSequence[:1]
    elif has_rescale(dataset):
        attributes.RescaleSlope = dataset.RescaleSlope
        attributes.RescaleIntercept = dataset.RescaleIntercept
        attributes.RescaleType = "US"  # unspecified

    centre, width = first_window(dataset)
    if dataset.get("VOILUTSequence"):
        attributes.VOILUTSequence = dataset.VOILUTSequence[:1]
    elif width >= 1:
        attributes.WindowCenter = centre
        attributes.WindowWidth = width
        if dataset.get("VOILUTFunction") in ("SIGMOID", "LINEAR_EXACT"):
            attributes.VOILUTFunction = dataset.VOILUTFunction
    else:
        low, high = span
        attributes.WindowCenter = f"{(low + high + 1) / 2:.8g}"  # PS3.3 C.11.2.1.2.1
        attributes.WindowWidth = f"{high - low + 1:.8g}"
    return attributes
