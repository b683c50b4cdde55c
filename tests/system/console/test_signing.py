"""Chromium, from login to signature, against `opgnode serve` with a real PACS and a real FHIR server."""

import highdicom as hd
import numpy as np
import pytest

from opgnode.access import accounts
from opgnode.storage.ledger.schema import State
from tests.support import servers
from tests.support.browser import expect
from tests.support.console import PASSWORD
from tests.support.console_page import READER, answer_dialog, chart_tooth, finding, log_in, on_screen, press
from tests.support.images import dicom, synthetic
from tests.support.nodes import Served
from tests.support.peers import store
from tests.support.waiting import free_port, wait_for

pytestmark = pytest.mark.slow

NAME = "<script>alert(1)</script><b>"


def test_a_mirrored_study_is_reviewed_and_the_revision_reaches_the_pacs_and_the_ehr(tmp_path, fhir, page):
    source = dicom(synthetic()[:, ::-1], PatientOrientation=["R", "F"], PatientName=NAME, PatientID="REVIEWED")
    port = free_port()
    with (
        servers.orthanc(tmp_path / "pacs") as pacs,
        Served(tmp_path, "--pacs", pacs.address, "--fhir", fhir.url, "--console-port", port) as node,
    ):
        accounts.add(node.ledger, READER, "Test Reader", PASSWORD)
        assert store(node.port, source) == 0
        page.goto(f"http://127.0.0.1:{port}/")
        log_in(page)
        node.wait_until([State.DELIVERED])
        open_from_the_worklist(page)
        drafted = page.request.get(f"http://127.0.0.1:{port}/api/jobs/1").json()["report"]["findings"]
        reject_the_filling_on_16(page)
        renumber_47_into_the_gap(page)
        add_caries_on_36_with_a_box(page)
        sign_by_keyboard(page)
        wait_for(lambda: [(job.revision, job.state) for job in node.jobs()] == [(2, State.DELIVERED)])
        results = pacs.study(source.StudyInstanceUID)

    assert sorted(result.Modality for result in results) == ["KO", "OT", "OT", "SEG", "SEG", "SR", "SR"]
    signed_sr = check_structured_reports(results)
    check_signed_segmentation(results)
    check_ehr(fhir, signed_sr, drafted)
    assert "script" not in node.log.read_text()


def open_from_the_worklist(page):
    expect(page.get_by_role("link", name=NAME)).to_be_visible()
    press(page, "j Enter")
    page.wait_for_selector(".footer")
    expect(page.get_by_role("heading", level=1)).to_have_text(NAME)
    page.mouse.click(*on_screen(page, 790, 370))
    expect(page.locator(".chart [aria-pressed=true]")).to_have_attribute("data-tooth", "36")


def reject_the_filling_on_16(page):
    chart_tooth(page, "16").click()
    press(page, "r")
    expect(finding(page, "16Filling")).to_contain_class("reject")


def renumber_47_into_the_gap(page):
    chart_tooth(page, "47").click()
    answer_dialog(page, "n", "46")
    expect(finding(page, "47Not seen")).to_be_visible()
    expect(finding(page, "46Not seen")).to_have_count(0)


def add_caries_on_36_with_a_box(page):
    chart_tooth(page, "35").click()
    press(page, "ArrowRight f")
    page.get_by_label("What").select_option(label="Caries")
    page.get_by_label("draw a box").check()
    page.get_by_role("button", name="Add", exact=True).click()
    page.wait_for_selector(".picked", state="attached")
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.mouse.move(*on_screen(page, 800, 340))
    page.mouse.down()
    page.mouse.move(*on_screen(page, 820, 360))
    with page.expect_response("**/saved-draft"):
        page.mouse.up()


def sign_by_keyboard(page):
    press(page, "s")
    expect(page.get_by_role("dialog")).to_contain_text("Renumbered: 47 → 46")
    expect(page.get_by_label("that I have not marked")).to_be_focused()
    press(page, "Space Shift+Tab Shift+Tab")
    page.keyboard.type("Example Dental")
    press(page, "Tab")
    page.keyboard.type("<b>Watch 36</b>")
    press(page, "Tab Enter")
    page.locator("#alert a").click()
    expect(page.locator(".status")).to_contain_text("Reviewed and signed by Test Reader")


def check_structured_reports(results):
    """Return the signed one."""
    by_flag = {result.VerificationFlag: result for result in results if result.Modality == "SR"}
    signed = by_flag["VERIFIED"]
    assert signed.VerifyingObserverSequence[0].VerifyingObserverName == "Test Reader^"
    assert signed.VerifyingObserverSequence[0].VerifyingOrganization == "Example Dental"
    assert by_flag["UNVERIFIED"].SOPInstanceUID in str(signed.PredecessorDocumentsSequence[0])
    return signed


def check_signed_segmentation(results):
    segmentations = [result for result in results if result.Modality == "SEG"]
    (signed,) = [seg for seg in segmentations if "unreviewed" not in seg.SeriesDescription]
    labels = [segment.SegmentLabel for segment in signed.SegmentSequence]
    frames = dict(zip(labels, signed.pixel_array, strict=True))
    ys, xs = np.nonzero(frames["Caries 36"])
    assert (xs.min(), xs.max(), ys.min(), ys.max()) == pytest.approx((380, 400, 340, 360), abs=3)
    assert "Tooth 46" in frames
    assert "Tooth 47" not in frames


def check_ehr(fhir, signed_sr, drafted):
    (patient,) = fhir.search("Patient", identifier="REVIEWED")
    (report,) = fhir.search("DiagnosticReport", subject=f"Patient/{patient['id']}")
    observations = fhir.search("Observation", subject=f"Patient/{patient['id']}")
    assert report["status"] == "final"
    assert "&lt;b&gt;Watch 36" in report["text"]["div"]
    assert {observation["status"] for observation in observations} == {"final", "entered-in-error"}

    names = {finding["id"]: f"{finding['location']} {finding['value']}" for finding in drafted}
    retracted = [one["identifier"][-1]["value"].split(".")[-1] for one in observations if one["status"] != "final"]
    assert {names[finding_id] for finding_id in retracted} == {"16 filling", "47 filling", "46 missing"}
    content = hd.sr.ComprehensiveSR.from_dataset(signed_sr).content
    outlined = content.get_planar_roi_measurement_groups()
    assert len(content.get_image_measurement_groups()) == 1  # the gap at 47, which nobody has outlined
    assert len(report["result"]) == len(outlined) + 1 == len(observations) - 3
