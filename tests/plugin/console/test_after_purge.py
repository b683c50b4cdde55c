"""A signed report outlasts its source: it can be seen, amended, printed and exported."""

import io
import json

import numpy as np
import pypdf
import pytest
from PIL import Image

from opgnode.jobs import retention
from opgnode.jobs.retry import retry_job
from opgnode.review.export import export_reviews
from opgnode.storage.ledger.schema import DeliveryState, State
from tests.support.console import decision, logged_in, sign
from tests.support.images import PATIENT_ID, dicom, save, synthetic
from tests.support.nodes import DAY_S
from tests.support.programs import validation_errors

pytestmark = pytest.mark.slow

TEETH = np.s_[200:450, 300:900]
UTF_8 = {"SpecificCharacterSet": "ISO_IR 192"}


@pytest.fixture
def source():
    """Stored mirrored, so that a rendition on the wrong grid would show."""
    return dicom(synthetic()[:, ::-1], PatientOrientation=["R", "F"], PatientName="Müller^Zoë", **UTF_8)


@pytest.fixture
def http(bench, url, source):
    """A reader's client, once job 1 is signed and purged."""
    bench.read(source, calling="PACS")
    bench.sign()
    bench.pass_time(40 * DAY_S)
    retention.purge(bench.node)
    assert bench.states() == [State.PURGED]
    return logged_in(bench, url)


def resembles_the_standard_view(pixels):
    return np.corrcoef(pixels[TEETH].ravel(), synthetic()[TEETH].ravel())[0, 1] > 0.99


def test_its_image_its_pdf_and_its_labels_are_still_there(bench, http, tmp_path):
    shown = np.frombuffer(http.get("jobs/1/pixels").content, "<u2").reshape(synthetic().shape)
    assert resembles_the_standard_view(shown)

    page = pypdf.PdfReader(io.BytesIO(http.get("jobs/1/report.pdf").content)).pages[0]
    assert f"Müller, Zoë\nID {PATIENT_ID}" in page.extract_text()
    assert len(page.images) == 1

    assert export_reviews(bench.node, tmp_path / "export").exported == 1
    (entry,) = json.loads((tmp_path / "export" / "manifest.json").read_text())["images"]
    assert resembles_the_standard_view(np.asarray(Image.open(tmp_path / "export" / entry["file"])))


def test_an_amendment_has_every_object_and_is_purged_in_its_turn(bench, http, source, pacs, ehr, tmp_path):
    every_object = ["sr", "seg", "overlay", "gsps", "pdf"]
    bench.configure(pacs={"address": pacs.address, "objects": every_object}, fhir={"url": ehr.url})
    sign(http, decision("reject", "16 restoration filling"))
    bench.work()
    assert pacs.modalities()[7:] == ["SR", "SEG", "OT", "PR", "DOC"]
    files = [save(dataset, tmp_path / f"{number}.dcm") for number, dataset in enumerate([source, *pacs.datasets[6:9]])]
    assert validation_errors(*files) == []
    assert ehr.resources("DiagnosticReport")[-1]["status"] == "amended"
    assert ehr.resources("Patient")[-1] == ehr.resources("Patient")[0]
    bench.pass_time(40 * DAY_S)
    retention.purge(bench.node)
    assert bench.states() == [State.PURGED]
    assert "overlay.dcm" not in bench.files()


def test_a_pacs_that_takes_only_overlays_waits_for_pixels_where_none_are_left(bench, http, source, pacs):
    folder = bench.node.spool.folder(bench.jobs()[0].folder)
    for name in ("header.dcm", "grey_scale.dcm", "rendition.jpg"):  # as after a purge by 276ce0e
        (folder / name).unlink()
    bench.configure(pacs={"address": pacs.address, "objects": ["overlay"]})
    sign(http, comment="Seen again.")
    bench.work()
    assert bench.deliveries()["overlay", 3].state is DeliveryState.BLOCKED
    assert "default/pacs: its image has been purged" in retry_job(bench.node, 1)
    bench.receive(source)
    retry_job(bench.node, 1)
    bench.work()
    assert pacs.modalities()[7:] == ["OT"]
    assert bench.states() == [State.DELIVERED]
