"""What a header alone rules out."""

import pytest

from opgnode_dicom.admission import admit
from opgnode_dicom.conformance import Limits
from opgnode_dicom.errors import NotPanoramic
from tests.support.images import dicom


def test_a_bitewing_is_left_to_its_pixels_only_if_a_panoramic_unit_took_it():
    admit(dicom(SeriesDescription="Bitewing", Modality="PX"), Limits())

    with pytest.raises(NotPanoramic, match="bitewing"):
        admit(dicom(SeriesDescription="Bitewing", Modality="DX"), Limits())
