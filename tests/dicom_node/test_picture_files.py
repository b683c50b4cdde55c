"""Pictures as programs really save them, and what our own parsers make of damaged files."""

import io
import zipfile

import numpy as np
import pytest
import tifffile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate, get_frame

from opgnode.errors import ImageError, UnreadableImage, UnsuitableImage
from opgnode.pipeline.image.radiograph import open_radiograph
from opgnode_dicom.conformance import Limits
from tests.support.images import dicom, save, synthetic

GREY = synthetic(240)
DEEP = GREY.astype(np.uint16) * 257
RAMP = np.arange(256, dtype=np.uint16) * 257
TIFFS = {
    "white is zero": (~GREY, {"photometric": "miniswhite"}),
    "16 bits, white is zero": (~DEEP, {"photometric": "miniswhite"}),
    "big-endian": (DEEP, {"byteorder": ">"}),
    "signed": ((DEEP - np.int32(32768)).astype(np.int16), {}),
    "12 bits": (DEEP >> 4, {}),
    "float": (GREY / np.float32(255), {}),
    "double": (GREY / 255, {}),
    "32 bits": (DEEP.astype(np.uint32) << 15, {}),
    "tiled LZW": (DEEP, {"compression": "lzw", "tile": (64, 64), "predictor": True}),
    "JPEG": (np.dstack([GREY] * 3), {"compression": "jpeg", "compressionargs": {"level": 98}}),
    "BigTIFF": (GREY, {"bigtiff": True, "compression": "packbits"}),
    "48 bits": (np.dstack([DEEP >> 4] * 3), {"photometric": "rgb"}),
    "planar": (np.stack([GREY] * 3), {"photometric": "rgb", "planarconfig": "separate"}),
    "alpha": (np.dstack([DEEP, DEEP * 0 + 65535]), {"photometric": "minisblack", "extrasamples": ["unassalpha"]}),
    "palette": (~GREY, {"photometric": "palette", "colormap": np.stack([RAMP[::-1]] * 3)}),
    "CMYK": (np.dstack([GREY * 0] * 3 + [~GREY]), {"photometric": "separated"}),
    "mirrored": (GREY[:, ::-1], {"extratags": [(274, "H", 1, 2)]}),
    "turned": (np.rot90(GREY), {"extratags": [(274, "H", 1, 6)]}),
    "turned back": (np.rot90(GREY, -1), {"extratags": [(274, "H", 1, 8)]}),
}


def assert_shows_the_radiograph(path):
    assert np.corrcoef(open_radiograph(path, Limits()).standard.ravel(), GREY.ravel())[0, 1] > 0.995


def zipped(path, **members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def bytes_of(dataset):
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


@pytest.mark.parametrize("kind", TIFFS)
def test_every_ordinary_tiff_shows_the_same_picture(tmp_path, kind):
    pixels, options = TIFFS[kind]
    tifffile.imwrite(tmp_path / "a.tif", pixels, **options)

    assert_shows_the_radiograph(tmp_path / "a.tif")


def test_a_tiffs_preview_is_passed_over_and_a_second_page_is_not(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", GREY[::4, ::4])
    tifffile.imwrite(tmp_path / "a.tif", GREY, append=True)
    assert_shows_the_radiograph(tmp_path / "a.tif")

    tifffile.imwrite(tmp_path / "a.tif", GREY, append=True)
    with pytest.raises(UnsuitableImage, match="several pages"):
        open_radiograph(tmp_path / "a.tif", Limits())


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("a.bmp", "L"),
        ("a.bmp", "P"),
        ("a.bmp", "RGB"),
        ("a.webp", "RGB"),
        ("a.jp2", "L"),
        ("a.jp2", "RGB"),
        ("a.j2k", "L"),
    ],
)
def test_other_formats_show_the_same_picture(tmp_path, name, mode):
    Image.fromarray(GREY).convert(mode).save(tmp_path / name, lossless=True)

    assert_shows_the_radiograph(tmp_path / name)


def test_a_jpeg_2000_picture_keeps_its_16_bits_and_is_refused_if_cut_short(tmp_path):
    path = tmp_path / "a.jp2"
    Image.fromarray(DEEP).save(path)
    assert_shows_the_radiograph(path)

    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(UnreadableImage, match="cut short"):
        open_radiograph(path, Limits())


@pytest.mark.parametrize(("gain", "offset"), [((0.78, 0.9, 1), 0), ((0.4, 0.6, 0.8), (0, 20, 50)), ((1, 0.85, 0.6), 0)])
def test_a_tinted_picture_is_read_as_grey(tmp_path, gain, offset):
    Image.fromarray((GREY[..., None] * gain + offset).astype(np.uint8)).save(tmp_path / "a.jpg", quality=95)

    assert_shows_the_radiograph(tmp_path / "a.jpg")


def test_jpeg_ls_may_have_a_pad_byte_before_its_end(tmp_path):
    dataset = dicom(GREY)
    dataset.compress(uid.JPEGLSLossless)
    frame = get_frame(dataset.PixelData, 0, number_of_frames=1)
    dataset.PixelData = encapsulate([frame[: frame.rindex(b"\xff\xd9")] + b"\0\xff\xd9"])

    assert_shows_the_radiograph(save(dataset, tmp_path / "a.dcm"))


def test_a_zip_gives_its_one_panoramic(tmp_path):
    members = {"../IM0": bytes_of(dicom(GREY)), "IM1": bytes_of(dicom(~GREY, Modality="IO")), "VIEWER.EXE": b"MZ"}

    assert_shows_the_radiograph(zipped(tmp_path / "a.zip", **members))


@pytest.mark.parametrize(
    ("members", "limits", "cause"),
    [
        ({"a": b"", "b": b"", "c": b""}, Limits(zip_files=2), "has 3 files, and the limit is 2"),
        ({"a": bytes(3 << 20)}, Limits(zip_mb=2), "limit of 2 MB"),
        ({"a": b"\x89PNG" + bytes(3 << 20)}, Limits(file_mb=2), "limit of 2 MB"),
        ({"a": bytes_of(dicom(GREY)), "b": bytes_of(dicom(GREY))}, Limits(), "several radiographs"),
    ],
)
def test_a_zip_past_a_limit_is_refused_by_its_cause(tmp_path, members, limits, cause):
    with pytest.raises(UnreadableImage, match=cause):
        open_radiograph(zipped(tmp_path / "a.zip", **members), limits)


@pytest.fixture(scope="module")
def sound_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    small = np.ascontiguousarray(GREY[::6, ::6])
    for syntax in (uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.RLELossless):
        dataset = dicom(np.ascontiguousarray(GREY[::3, ::3]))
        dataset.compress(syntax)
        save(dataset, folder / f"{syntax}.dcm")
    deflated = dicom(small)
    deflated.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    save(deflated, folder / "deflated.dcm")
    save(dicom(small, PatientAge="012Y", TimezoneOffsetFromUTC="+0100", PatientName="Müller"), folder / "plain.dcm")
    zipped(folder / "a.zip", IM0=bytes_of(dicom(small)))
    for name in ("a.png", "a.bmp", "a.jpg", "a.jp2", "a.tif"):
        Image.fromarray(small).save(folder / name)
    return [file.read_bytes() for file in sorted(folder.iterdir())]


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_a_damaged_file_is_read_or_refused_as_the_images_fault(tmp_path, sound_files, data):
    content = bytearray(sound_files[data.draw(st.integers(0, len(sound_files) - 1))])
    for _ in range(data.draw(st.integers(1, 4))):
        start = data.draw(st.integers(0, len(content) - 1))
        content[start : start + data.draw(st.integers(0, 4))] = data.draw(st.binary(min_size=1, max_size=4))
    (tmp_path / "damaged").write_bytes(content)

    try:
        pixels = open_radiograph(tmp_path / "damaged", Limits()).pixels
    except ImageError as error:
        assert str(error)
    else:
        assert 0 <= pixels.min() <= pixels.max() <= 1
