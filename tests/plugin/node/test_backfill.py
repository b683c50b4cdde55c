"""A fetch counts what has arrived, whatever the PACS answers."""

from pynetdicom import AE, evt
from pynetdicom.sop_class import StudyRootQueryRetrieveInformationModelFind as Find
from pynetdicom.sop_class import StudyRootQueryRetrieveInformationModelGet as Get

from opgnode_dicom.query import identifier_of
from tests.support.nodes import Bench
from tests.support.programs import in_process


def test_a_c_get_that_says_success_and_sends_nothing_has_failed(tmp_path):
    def list_one(event):
        uids = {"StudyInstanceUID": "1.2", "SeriesInstanceUID": "1.2.3", "SOPInstanceUID": "1.2.3.4"}
        yield 0xFF00, identifier_of(event.identifier.QueryRetrieveLevel, **uids)

    def send_none(_):
        yield 0

    ae = AE("PACS")
    for model in (Find, Get):
        ae.add_supported_context(model)
    handlers = [(evt.EVT_C_FIND, list_one), (evt.EVT_C_GET, send_none)]
    server = ae.start_server(("127.0.0.1", 0), block=False, evt_handlers=handlers)
    flags = ["--source", f"PACS@127.0.0.1:{server.server_address[1]}", "--modality", "PX"]
    try:
        done = in_process(
            "backfill", "--since", "2020-01-01", *flags, "--data-dir", Bench(tmp_path).node.settings.data_dir
        )
    finally:
        server.shutdown()

    assert (done.returncode, "0 fetched, 1 failed" in done.stdout) == (1, True)
    assert "1 of its images did not arrive" in done.stderr
