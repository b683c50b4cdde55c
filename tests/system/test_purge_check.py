"""Orthanc answers Success and drops an image. The node asks it before a purge, and keeps its own copy."""

import pytest

from opgnode import causes
from opgnode.jobs import retention
from opgnode.storage.ledger.schema import State
from opgnode_dicom.conformance import Limits, Status
from opgnode_dicom.listener import Access, Listener
from tests.support import servers
from tests.support.images import dicom
from tests.support.nodes import DAY_S, Bench

pytestmark = pytest.mark.slow

FILTER = """
function ReceivedInstanceFilter(dicom, origin, info)
  return dicom.PatientID ~= 'DROPPED' or dicom.Modality ~= 'PX'
end
"""


@pytest.fixture(scope="module")
def listener():
    running = Listener(("127.0.0.1", 0), "OPGNODE", lambda _: Status.STORED, Limits(), Access())
    yield running
    running.stop()


@pytest.fixture(scope="module")
def orthanc(tmp_path_factory, listener):
    """It gives storage commitment only to the title that it knows, and reports on an association of its own."""
    folder = tmp_path_factory.mktemp("pacs")
    (folder / "filter.lua").write_text(FILTER)
    node = {"AET": "OPGNODE", "Host": "127.0.0.1", "Port": listener.port}
    settings = {"LuaScripts": [str(folder / "filter.lua")], "DicomModalities": {"node": node}}
    with servers.orthanc(folder, DicomAlwaysAllowFind=True, **settings) as server:
        yield server


@pytest.mark.parametrize("way", ["storage commitment", "C-FIND", "QIDO-RS"])
def test_the_only_copy_of_an_image_that_the_pacs_dropped_is_kept(tmp_path, orthanc, way, monkeypatch):
    address = f"{orthanc.url}/dicom-web" if way == "QIDO-RS" else orthanc.address
    ae_title = "STRANGER" if way == "C-FIND" else "OPGNODE"
    clinic = Bench(tmp_path, ae_title=ae_title, pacs={"address": address, "objects": ["sr"], "forward": "absent"})
    for job_id, patient_id in enumerate(["KEPT", "DROPPED"], 1):
        clinic.read(dicom(PatientID=patient_id))
        clinic.sign(job_id)
    assert [(job.state, job.archived) for job in clinic.jobs()] == [(State.DELIVERED, True)] * 2
    if way == "storage commitment":
        monkeypatch.delattr("opgnode.jobs.archive.instance_uids")

    clinic.pass_time(40 * DAY_S)
    retention.purge(clinic.node)

    kept, dropped = clinic.jobs()
    assert (kept.state, dropped.state) == (State.PURGED, State.DELIVERED)
    assert (dropped.archived, causes.NOT_IN_ARCHIVE() in dropped.reasons) == (False, True)
    assert clinic.node.spool.source(dropped.folder).exists()
