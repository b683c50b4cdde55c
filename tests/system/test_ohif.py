"""What a radiologist sees: a real case goes through the node into Orthanc, and OHIF shows the results."""

import itertools
import re

import cv2
import numpy as np
import pytest

from opgnode.pipeline.results import new_uids
from opgnode.storage.results import load_report
from opgnode_reporting.dicom.header import clean_header
from opgnode_reporting.dicom.sr import build_sr
from opgnode_reporting.overlay.panels import heading
from opgnode_reporting.view import bounds
from tests.support import browser, servers
from tests.support.evidence import dentition, report_of, seen
from tests.support.images import CASES, case_labels, case_pixels, dicom, needs_cases, save, synthetic
from tests.support.nodes import Bench
from tests.support.peers import store
from tests.support.waiting import wait_for
from tests.system.ohif_screen import Screen

pytestmark = pytest.mark.slow

CASE = "akudental_35.jpg"


def real_case():
    """The pixels, and the published box of each tooth."""
    (case,) = (case for case in case_labels() if case["file"] == CASE)
    return case_pixels(CASE), {tooth["fdi"]: tooth["box"] for tooth in case["teeth"]}


def odd_size_without_spacing():
    pixels, boxes = real_case()
    assert pixels.size % 2
    return dicom(pixels, ImagerPixelSpacing=None), boxes


def monochrome1_whose_frames_are_an_odd_number_of_bytes():
    pixels, boxes = real_case()
    return dicom(4080 - pixels[:1428, :2942].astype(np.uint16) * 16, photometric="MONOCHROME1", bits=12), boxes


def drawn():
    return dicom(synthetic()[:599, :1197]), None


@pytest.fixture(scope="module")
def viewer(tmp_path_factory):
    with (
        servers.orthanc(tmp_path_factory.mktemp("pacs")) as archive,
        browser.ohif(archive) as url,
        browser.chromium(webgl=True) as chromium,
    ):
        yield archive, url, chromium


def tinted(picture):
    return np.ptp(picture, axis=2) > 12


def filled(outlines, shape):
    mask = np.zeros(shape, np.uint8)
    for outline in outlines:
        cv2.fillPoly(mask, [np.round(outline).astype(np.int32)], 1)
    return mask > 0


def grown(mask, by_px):
    side = 2 * by_px + 1
    return cv2.dilate(mask.astype(np.uint8), np.ones((side, side), np.uint8)) > 0


def centre(box):
    x0, y0, x1, y1 = box
    return int(x0 + x1) // 2, int(y0 + y1) // 2


def are_apart(first, second):
    """Lines of text may share two pixels of their height."""
    shared_width = min(first[2], second[2]) - max(first[0], second[0])
    shared_height = min(first[3], second[3]) - max(first[1], second[1])
    return shared_width <= 0 or shared_height <= 2


def has_its_own_colour(tooth, box, picture, slack_px):
    """Neighbours alternate between sand and blue, so an outline one tooth off has the wrong colour."""
    x, y = centre(box)
    red, _, blue = picture[y - slack_px : y + slack_px, x - slack_px : x + slack_px].mean(axis=(0, 1))
    if tooth.fdi.column % 2:
        return blue - red > 5
    return red - blue > 5


def check_seg(screen, report, boxes):
    screen.open("outlines")
    screen.page.get_by_text("open this Segmentation").wait_for()
    columns, rows = screen.size
    slack_px = columns // 300
    teeth = filled([tooth.outline for tooth in report.teeth], (rows, columns))

    def picture_with_tinted_teeth():
        picture = screen.picture()
        return [picture] if tinted(picture)[teeth].mean() > 0.8 else []

    (picture,) = wait_for(picture_with_tinted_teeth, what="the SEG")
    outlines = [item.outline for item in (*report.teeth, *report.structures, *report.unbound)]
    outlines += [lesion for finding in report.findings for lesion in finding.lesions]
    ragged_px = 15 if rows * columns % 8 else 0  # OHIF shuffles the bits of a frame that starts inside a byte
    stray = tinted(picture) & ~grown(filled(outlines, (rows, columns)), slack_px // 2 + ragged_px)
    assert stray[rows // 6 : -rows // 12, 10:-10].sum() < 0.001 * teeth.sum()  # OHIF draws along the edges
    known_teeth = [tooth for tooth in report.teeth if tooth.kind == "tooth" and tooth.fdi in boxes]
    in_place = [has_its_own_colour(tooth, boxes[tooth.fdi], picture, slack_px) for tooth in known_teeth]
    assert len(in_place) >= 20
    assert np.mean(in_place) >= 0.9, in_place


def check_sr_labels(screen, report):
    def all_labels():
        labels = screen.labels()
        return labels if len(labels) == len(report.findings) else []

    labels = wait_for(all_labels, what="labels")
    assert sorted(label.text[:2] for label in labels) == sorted(finding.location for finding in report.findings)
    assert any(re.match(r"\d\d not seen", label.text) for label in labels)
    assert min(label.font_px for label in labels) >= 12
    for first, second in itertools.combinations(labels, 2):
        assert are_apart(first.box, second.box), (first, second)


def check_sr_outlines(screen, report, boxes):
    columns, rows = screen.size
    near_a_line = grown(tinted(screen.picture()), columns // 300)
    for finding in report.findings:
        if finding.lesions:
            continue
        xs, ys = np.array(finding.outline, int).clip(0, (columns - 1, rows - 1)).T
        assert near_a_line[ys, xs].mean() > 0.95, finding.triple
        if finding.value != "missing" and finding.location in boxes:
            x, y = centre(bounds(finding.outline))
            left, top, right, bottom = boxes[finding.location]
            assert left < x < right, finding.triple
            past_the_apex = (ys.max() - ys.min()) / 2 if finding.field == "periapical" else 0
            assert top - past_the_apex < y < bottom + past_the_apex, finding.triple


def check_overlay(screen, overlay):
    screen.open("overlay")
    sent = overlay.pixel_array[heading().height * 3 :]

    def small(picture):
        return cv2.resize(picture.astype(np.float32), (200, 150), interpolation=cv2.INTER_AREA)

    def is_on_screen():
        shown = screen.picture((overlay.Columns, overlay.Rows))[-len(sent) :]
        return np.abs(small(shown) - small(sent)).mean() < 4

    wait_for(is_on_screen, what="the overlay")


def read_and_deliver(folder, archive, source):
    """Put the source and its results into the archive, and return the report."""
    bench = Bench(folder, pacs={"address": archive.address})
    assert store(archive.port, source, called="ORTHANC") == 0
    assert bench.receive(source) == 0
    bench.work()
    (job,) = bench.jobs()
    return load_report(bench.node.spool.folder(job.folder) / job.output)


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(odd_size_without_spacing, marks=needs_cases),
        pytest.param(monochrome1_whose_frames_are_an_odd_number_of_bytes, marks=needs_cases),
        pytest.param(drawn, marks=pytest.mark.skipif(CASES.is_dir(), reason="real radiographs take its place")),
    ],
)
def test_outlines_lie_on_the_right_teeth_and_labels_can_be_read(tmp_path, viewer, case):
    archive, url, chromium = viewer
    source, published_boxes = case()
    report = read_and_deliver(tmp_path, archive, source)
    results = {result.Modality: result for result in archive.study(source.StudyInstanceUID)}
    assert save(results["SEG"], tmp_path / "seg.dcm").stat().st_size < 3_000_000
    if published_boxes:
        assert len(report.findings) >= 20
    boxes = published_boxes or {tooth.fdi: tooth.box for tooth in report.teeth}

    with chromium.new_context(viewport={"width": 1600, "height": 900}, service_workers="block") as context:
        screen = Screen(context, url, source)
        try:
            check_seg(screen, report, boxes)
            screen.page.screenshot(path=tmp_path / "seg.png")
            screen.open_sr()
            check_sr_labels(screen, report)
            check_sr_outlines(screen, report, boxes)
            screen.page.screenshot(path=tmp_path / "sr.png")
            check_overlay(screen, results["OT"])
        finally:
            screen.page.screenshot(path=tmp_path / "last.png")


def test_a_finding_without_an_outline_is_listed_and_hides_no_other(tmp_path, viewer):
    archive, url, chromium = viewer
    source = dicom()
    report = report_of(*dentition(), seen("crown", "36"), seen("filling", "16"))
    filling, crown = report.findings
    report = report.model_copy(update={"findings": (filling.model_copy(update={"outline": ()}), crown)})
    archive.upload(save(source, tmp_path / "source.dcm"))
    archive.upload(save(build_sr(report, clean_header(source), new_uids()), tmp_path / "sr.dcm"))

    with chromium.new_context(viewport={"width": 1600, "height": 900}, service_workers="block") as context:
        screen = Screen(context, url, source)
        screen.open_sr()
        wait_for(lambda: sorted(label.text[:8] for label in screen.labels()) == ["16 filli", "36 crown"], what="labels")
        screen.page.screenshot(path=tmp_path / "sr.png")
