"""Whatever form a unit stores an image in, the experts are shown the same picture."""

from functools import partial

import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

from opgnode.errors import UnreadableImage, UnsuitableImage
from opgnode.pipeline.image.radiograph import open_radiograph
from opgnode_dicom.conformance import READ_CLASSES, Limits
from opgnode_reporting.view import View
from tests.support.images import dicom, save, synthetic
from tests.support.programs import run

GREY = synthetic()[:599, :1197]
CLEAN = (GREY - GREY.min()) / np.ptp(GREY)
FLAT = np.full_like(GREY, 128)


def deep(bits):
    """The picture, stretched over that many bits."""
    return (GREY / 255 * (2**bits - 1)).round().astype(np.uint16)


def dose():
    """What reached the detector, if the picture shows attenuation."""
    return (60000 * np.exp(-3.5 * CLEAN)).round().astype(np.uint16)


def unprocessed(sign):
    return {
        "SOPClassUID": uid.DigitalXRayImageStorageForProcessing,
        "PixelIntensityRelationship": "LIN",
        "PixelIntensityRelationshipSign": sign,
    }


def shown(path):
    return open_radiograph(path, Limits()).standard


def encapsulated(frame, syntax, **attributes):
    dataset = dicom(**attributes)
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.PixelData = encapsulate([frame], fragments_per_frame=2)
    dataset["PixelData"].VR = "OB"
    dataset["PixelData"].is_undefined_length = True
    return dataset


def compressed(syntax, **attributes):
    dataset = dicom(**attributes)
    dataset.compress(syntax)
    return dataset


def lut(values):
    item = Dataset()
    item.add_new("LUTDescriptor", "US", [len(values), 0, 16])
    item.add_new("LUTData", "OW", np.asarray(values).round().astype("<u2").tobytes())
    return [item]


def falling_palette():
    data = (np.arange(255, -1, -1) * 257).astype("<u2").tobytes()
    attributes = {}
    for colour in ("Red", "Green", "Blue"):
        attributes[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        attributes[f"{colour}PaletteColorLookupTableData"] = data
    return attributes


FORMS = {
    **{f"{bits} bits": lambda bits=bits: dicom(deep(bits), bits=bits) for bits in (10, 12, 14, 16)},
    **{sop_class.keyword: partial(dicom, GREY, SOPClassUID=sop_class) for sop_class in READ_CLASSES},
    **{f"modality {name}": partial(dicom, GREY, Modality=name) for name in ("PX", "DX", "CR", "OT", None)},
    "8 bits in 16": lambda: dicom(GREY.astype(np.uint16)),
    "signed": lambda: dicom((deep(12).astype(np.int16) - 2000), bits=16),
    "overlay in the high bits": lambda: dicom(
        deep(12) | (np.eye(599, 1197, dtype=np.uint16) << 15), BitsStored=12, HighBit=11
    ),
    "MONOCHROME1": lambda: dicom(4095 - deep(12), bits=12, photometric="MONOCHROME1"),
    "MONOCHROME1 and INVERSE": lambda: dicom(255 - GREY, photometric="MONOCHROME1", PresentationLUTShape="INVERSE"),
    "INVERSE": lambda: dicom(255 - GREY, PresentationLUTShape="INVERSE"),
    "negative slope": lambda: dicom(255 - GREY, RescaleSlope=-1, RescaleIntercept=0),
    "empty rescale": lambda: dicom(GREY, RescaleSlope="", RescaleIntercept=""),
    "window": lambda: dicom(GREY, WindowCenter=[128, 90], WindowWidth=[256, 40]),
    "useless window": lambda: dicom(deep(16), WindowCenter=128, WindowWidth=0),
    "VOI LUT": lambda: dicom(
        (np.sqrt(GREY / 255) * 4095).round().astype(np.uint16),
        bits=12,
        VOILUTSequence=lut(np.linspace(0, 1, 4096) ** 2 * 65535),
    ),
    "RGB": lambda: dicom(np.dstack([GREY] * 3), photometric="RGB"),
    "RGB by plane": lambda: dicom(
        np.dstack([GREY] * 3), photometric="RGB", PlanarConfiguration=1, PixelData=GREY.tobytes() * 3 + b"\0"
    ),
    "interleaved RGB said to be by plane": lambda: dicom(
        np.dstack([GREY] * 3), photometric="RGB", PlanarConfiguration=1
    ),
    "RGB by plane said to be interleaved": lambda: dicom(
        np.dstack([GREY] * 3), photometric="RGB", PixelData=GREY.tobytes() * 3 + b"\0"
    ),
    "linear in dose": lambda: dicom(dose(), photometric="MONOCHROME1", **unprocessed(1)),
    "linear in dose, with bone dark": lambda: dicom(dose(), **unprocessed(1)),
    "linear and falling with dose": lambda: dicom(65535 - dose(), **unprocessed(-1)),
    "processed, but still called linear": lambda: dicom(
        GREY, PixelIntensityRelationship="LIN", PixelIntensityRelationshipSign=1
    ),
    "tinted RGB": lambda: dicom(np.dstack([deep(12), deep(12), deep(12) + 90]), photometric="RGB"),
    "palette": lambda: dicom(255 - GREY, photometric="PALETTE COLOR", **falling_palette()),
    "YBR_FULL": lambda: dicom(np.dstack([GREY, FLAT, FLAT]), photometric="YBR_FULL"),
    "grey mislabelled YBR_FULL": lambda: dicom(np.dstack([GREY] * 3), photometric="YBR_FULL"),
    "YBR mislabelled RGB": lambda: dicom(np.dstack([GREY, FLAT, FLAT]), photometric="RGB"),
    "mirrored": lambda: dicom(GREY[:, ::-1], PatientOrientation=["R", "F"]),
    "upside down": lambda: dicom(GREY[::-1], PatientOrientation=["L", "H"]),
    "rotated": lambda: dicom(np.rot90(GREY), PatientOrientation=["F", "R"]),
    "oblique letters": lambda: dicom(GREY[:, ::-1], PatientOrientation=["RP", "FA"]),
    "no orientation": lambda: dicom(GREY, PatientOrientation=None),
    "RLE": lambda: compressed(uid.RLELossless, pixels=deep(12), bits=12),
    "JPEG-LS": lambda: compressed(uid.JPEGLSLossless, pixels=deep(12), bits=12),
    "JPEG 2000": lambda: compressed(uid.JPEG2000Lossless, pixels=deep(12), bits=12),
    "JPEG 2000 RGB": lambda: compressed(uid.JPEG2000Lossless, pixels=np.dstack([GREY] * 3), photometric="RGB"),
    "HTJ2K": lambda: encapsulated(imagecodecs.htj2k_encode(GREY, reversible=True), uid.HTJ2KLossless, pixels=GREY),
    "a PAN + CEPH study": lambda: dicom(
        GREY, StudyDescription="CEPH", ManufacturerModelName="OPT_EL_CEPH", ProtocolName="PANORAMIC/CEPH"
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_shows_the_clean_picture(tmp_path, form):
    assert np.abs(shown(save(FORMS[form](), tmp_path / "a.dcm")) - CLEAN).max() < 0.002


@pytest.mark.parametrize(
    ("command", "source", "tolerance"),
    [
        ("dcmconv +ti", "12 bits", 0),
        ("dcmconv +tb", "12 bits", 0),
        ("dcmconv +tb", "modality PX", 0),
        ("dcmconv +td", "12 bits", 0),
        ("dcmconv +ti -F", "12 bits", 0),  # no preamble
        ("dcmcjpeg +e1", "12 bits", 0),
        ("dcmcjpeg +el", "16 bits", 0),
        ("dcmcjpeg +e1", "RGB", 0),
        ("dcmcjpeg +e1", "8 bits in 16", 0),
        ("dcmcjpeg +eb", "modality PX", 0.03),
        ("dcmcjpeg +eb", "RGB", 0.03),
        ("dcmcjpeg +ee", "12 bits", 0.03),
        ("dcmcjpls +el", "16 bits", 0),
        ("dcmcjpls +en", "12 bits", 0.01),
        ("dcmcrle", "RGB", 0),
    ],
)
def test_dcmtks_transfer_syntaxes_show_the_clean_picture(tmp_path, command, source, tolerance):
    run(*command.split(), save(FORMS[source](), tmp_path / "a.dcm"), tmp_path / "b.dcm")
    assert np.abs(shown(tmp_path / "b.dcm") - CLEAN).mean() <= tolerance + 0.0002


def test_text_burned_in_far_above_the_anatomys_range_does_not_darken_it(tmp_path):
    pixels = deep(12)
    pixels[5:20, 5:200] = 65535
    assert np.abs(shown(save(dicom(pixels), tmp_path / "a.dcm")) - CLEAN)[20:].max() < 0.002


@pytest.mark.parametrize(
    ("photometric", "anatomy", "margin", "stated"),
    [
        ("MONOCHROME2", deep(12), 65535, {"PixelPaddingValue": 65535}),
        ("MONOCHROME2", deep(12), 65000, {"PixelPaddingValue": 65535, "PixelPaddingRangeLimit": 60000}),
        ("MONOCHROME2", deep(12), 4095, {"PixelPaddingValue": 4095}),  # as the crown has
        ("MONOCHROME2", deep(12).astype(np.int16), -2000, {"PixelPaddingValue": 63536}),
        ("MONOCHROME1", 9000 - deep(12), 0, {"PixelPaddingValue": 0}),
    ],
)
def test_declared_padding_is_black_and_leaves_the_anatomy_its_greys(photometric, anatomy, margin, stated):
    dataset = dicom(np.pad(anatomy, 300, constant_values=margin), photometric=photometric)
    for keyword, value in stated.items():
        dataset.add_new(keyword, "US", value)
    assert np.abs(shown(dataset) - np.pad(CLEAN, 300)).max() < 0.002


def test_an_unprocessed_image_is_presented_over_its_stored_values():
    window = open_radiograph(dicom(dose(), **unprocessed(1)), Limits()).grey_scale
    assert (window.PresentationLUTShape, window.WindowWidth) == ("INVERSE", np.ptp(dose()) + 1)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "value",
    ["ERECT", "R", "HFS", r"RIGHT\FOOT", r"RL\F", r"R\L", r"H\F", r"R\F\A", "R\\", r"\H", r"A\R", r"R\HEAD", r"A\F"],
)
def test_an_orientation_that_is_invalid_or_names_no_side_is_unknown(value):
    radiograph = open_radiograph(dicom(GREY, PatientOrientation=value), Limits())
    assert (radiograph.source.view, radiograph.sides) == (View(rows=599, columns=1197), "assumed")


@pytest.mark.parametrize(
    ("attributes", "rows"),
    [
        ({"ImagerPixelSpacing": [0.2, 0.1]}, 1198),
        ({"ImagerPixelSpacing": None, "PixelAspectRatio": [2, 1]}, 1198),
        ({"ImagerPixelSpacing": [0.1, 0.1], "PixelAspectRatio": [2, 1]}, 599),
        ({"ImagerPixelSpacing": [0.079, 0.08]}, 599),
        ({"ImagerPixelSpacing": None, "PixelAspectRatio": [0, 1]}, 599),
        ({"ImagerPixelSpacing": None, "PixelAspectRatio": [599, 1]}, 599),
        ({"pixels": np.rot90(GREY), "PatientOrientation": ["F", "R"], "ImagerPixelSpacing": [0.1, 0.2]}, 1198),
    ],
)
def test_the_experts_see_square_pixels(attributes, rows):
    assert open_radiograph(dicom(**{"pixels": GREY} | attributes), Limits()).film.shape == (rows, 1197)


@pytest.mark.parametrize(
    ("imager", "calibrated", "expected"),
    [
        ([0.1, 0.1], [0.079, 0.08], (0.079, 0.08, "PixelSpacing")),
        ([0.1, 0.1], None, (0.1, 0.1, "ImagerPixelSpacing")),
        ([0.1, 0.1], [0, 0], (0.1, 0.1, "ImagerPixelSpacing")),
        (None, [1, 1], None),
        ("", [0.1], None),
    ],
)
def test_the_pixel_spacing_is_the_calibrated_one_if_it_is_plausible(tmp_path, imager, calibrated, expected):
    path = save(dicom(ImagerPixelSpacing=imager, PixelSpacing=calibrated), tmp_path / "a.dcm")
    spacing = open_radiograph(path, Limits()).source.spacing
    assert (spacing and tuple(spacing.model_dump().values())) == expected


JPEG = imagecodecs.jpeg8_encode(GREY)
BAD = {
    "cut short": (lambda: dicom(PixelData=synthetic().tobytes()[:-1000]), UnreadableImage, "cut short"),
    "half a JPEG": (
        lambda: encapsulated(JPEG[:20000], uid.JPEGBaseline8Bit, pixels=GREY),
        UnreadableImage,
        "cut short",
    ),
    "no JPEG": (lambda: encapsulated(b"\1" * 999, uid.JPEGBaseline8Bit, pixels=GREY), UnreadableImage, "damaged"),
    "a JPEG larger than stated": (
        lambda: encapsulated(JPEG, uid.JPEGBaseline8Bit, pixels=GREY[:9, :9]),
        UnreadableImage,
        "size",
    ),
    "a JPEG 2000 larger than stated": (
        lambda: encapsulated(imagecodecs.jpeg2k_encode(GREY), uid.JPEG2000, pixels=GREY[:9, :9]),
        UnreadableImage,
        "size",
    ),
    "too many pixels": (
        lambda: encapsulated(JPEG, uid.JPEGBaseline8Bit, Rows=30000, Columns=60000),
        UnreadableImage,
        "36 megapixels",
    ),
    "no study": (lambda: dicom(StudyInstanceUID=None), UnreadableImage, "Study Instance UID"),
    "CT": (lambda: dicom(SOPClassUID=uid.CTImageStorage), UnsuitableImage, "CT Image"),
    "intra-oral": (lambda: dicom(Modality="IO"), UnsuitableImage, "IO"),
    "cephalostat": (lambda: dicom(PositionerType="CEPHALOSTAT"), UnsuitableImage, "cephalogram"),
    "chest": (lambda: dicom(Modality="CR", BodyPartExamined="CHEST"), UnsuitableImage, "CHEST"),
    "frames": (lambda: dicom(np.stack([GREY, GREY])), UnsuitableImage, "frames"),
    "blank": (lambda: dicom(FLAT), UnsuitableImage, "blank"),
    "colour": (
        lambda: dicom(np.dstack([GREY, ~GREY[::-1], GREY[:, ::-1] * 3]), photometric="RGB"),
        UnsuitableImage,
        "colour",
    ),
}


@pytest.mark.parametrize("kind", BAD)
def test_what_cannot_be_read_is_refused_with_its_cause(tmp_path, kind):
    make, error, cause = BAD[kind]
    with pytest.raises(error, match=cause):
        shown(save(make(), tmp_path / "a.dcm"))


@pytest.mark.slow
def test_a_small_file_cannot_inflate_or_unfold_past_the_limits(tmp_path):
    dataset = dicom(np.zeros((2000, 2000), np.uint8))
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    with pytest.raises(UnreadableImage, match="unpacks to more"):
        open_radiograph(save(dataset, tmp_path / "a.dcm"), Limits(file_mb=1))
    endless = b"\x41\x00\x01\x10SQ\0\0\xff\xff\xff\xff" + b"\xfe\xff\x00\xe0\0\0\0\0" * 500_000
    (tmp_path / "b.dcm").write_bytes(save(dicom(), tmp_path / "b.dcm").read_bytes() + endless)
    with pytest.raises(UnreadableImage, match="too many elements"):
        shown(tmp_path / "b.dcm")


@pytest.mark.filterwarnings("ignore")
@given(st.lists(st.tuples(st.integers(128, 1000), st.integers(0, 255)), max_size=6), st.none() | st.integers(0, 3000))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(tmp_path_factory, changes, cut):
    path = save(
        dicom(GREY[::16, ::16], StudyInstanceUID="1.2", SeriesInstanceUID="1.3", SOPInstanceUID="1.4"),
        tmp_path_factory.mktemp("damage") / "a.dcm",
    )
    data = bytearray(path.read_bytes())
    for offset, value in changes:
        data[offset] = value
    path.write_bytes(data[:cut])
    try:
        pixels = shown(path)
    except (UnreadableImage, UnsuitableImage) as error:
        assert "Zzyzx" not in str(error)
    else:
        assert cut is None
        assert 0 <= pixels.min() < pixels.max() <= 1
