"""The results of real radiographs, opened in dcmqi and in dwv."""

import json
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from pydicom import dcmread

import opgnode
from opgnode.pipeline.results import RENDERINGS, ResultInputs
from opgnode_reporting.dicom.header import clean_header
from tests.support import browser
from tests.support.images import case_pixels, dicom, needs_cases, save, synthetic
from tests.support.programs import run

pytestmark = pytest.mark.slow

DCMQI = Path(sys.executable).parent
SOURCES = {
    "real, of odd size": lambda: dicom(case_pixels("akudental_25.jpg")),
    "real": lambda: dicom(case_pixels("akudental_35.jpg")[:1432]),
    "drawn": lambda: dicom(synthetic()),
}


@pytest.fixture(
    scope="module", params=[pytest.param(name, marks=needs_cases if "real" in name else ()) for name in SOURCES]
)
def results(request, tmp_path_factory):
    """The folder with a source and its results, and the report."""
    folder = tmp_path_factory.mktemp("viewers")
    source = SOURCES[request.param]()
    report = opgnode.read(source, out=folder)
    save(source, folder / "source.dcm")
    for kind in ("sr-standard", "seg-standard"):
        RENDERINGS[kind].write(ResultInputs(report, clean_header(source), None, None), folder / RENDERINGS[kind].file)
    return folder, report


def nrrd_mask(file):
    _, _, packed = file.read_bytes().partition(b"\n\n")
    return np.frombuffer(zlib.decompress(packed, wbits=31), "<i2") > 0


@pytest.mark.parametrize("profile", ["", "-standard"], ids=["ohif", "standard"])
def test_dcmqi_exports_every_mask_exactly_and_counts_every_finding(results, tmp_path, profile):
    folder, report = results
    seg, sr = folder / f"seg{profile}.dcm", folder / f"sr{profile}.dcm"

    run(DCMQI / "segimage2itkimage", "--inputDICOM", seg, "--outputDirectory", tmp_path)
    run(DCMQI / "tid1500reader", "--inputDICOM", sr, "--outputMetadata", tmp_path / "sr.json")

    masks = sorted(tmp_path.glob("*.nrrd"), key=lambda file: int(file.stem))
    for file, frame in zip(masks, dcmread(seg).pixel_array, strict=True):
        assert np.array_equal(nrrd_mask(file), frame.ravel() > 0)
    assert len(json.loads((tmp_path / "sr.json").read_text())["Measurements"]) == len(report.findings)


def test_dwv_draws_the_seg_on_the_teeth_and_names_the_srs_outlines(results):
    folder, report = results
    with browser.chromium() as chromium, browser.dwv(folder) as url:
        page = chromium.new_page(viewport={"width": 1500, "height": 900})
        page.goto(url)
        assert page.evaluate("show(['source.dcm', 'seg.dcm'])")["errors"] == []
        picture = browser.screenshot(page, path=folder / "dwv-seg.png")
        page.goto(url)
        shown = page.evaluate("show(['source.dcm', 'sr.dcm'])")
        page.screenshot(path=folder / "dwv-sr.png")

    view = report.source.view
    scale = min(1500 / view.columns, 900 / view.rows)
    origin = (np.array([1500, 900]) - scale * np.array([view.columns, view.rows])) / 2
    xs, ys = (origin + scale * np.array([np.mean(tooth.outline, axis=0) for tooth in report.teeth])).astype(int).T
    is_tinted = np.ptp(picture, axis=2) > 8
    assert is_tinted[ys, xs].mean() > 0.85
    assert is_tinted.mean() < 0.25
    assert shown["errors"] == []
    assert sorted(label[:2] for label in shown["labels"]) == sorted(finding.location[:2] for finding in report.findings)
