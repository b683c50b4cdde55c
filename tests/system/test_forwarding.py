"""A radiograph that was sent only to the node reaches the PACS too."""

import numpy as np
import pytest
from pydicom.uid import JPEG2000Lossless

from opgnode.jobs import retention
from opgnode.jobs.retry import withdraw_job
from opgnode.storage.ledger.schema import DeliveryState, State
from opgnode_dicom.conformance import SENT_CLASSES
from tests.support import servers
from tests.support.images import dicom, save
from tests.support.nodes import Bench
from tests.support.peers import Pacs

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def orthanc(tmp_path_factory):
    with servers.orthanc(tmp_path_factory.mktemp("pacs"), DicomAlwaysAllowFind=True) as server:
        yield server


@pytest.fixture(params=["C-STORE", "STOW-RS"])
def clinic(request, tmp_path, orthanc):
    address = orthanc.address if request.param == "C-STORE" else f"{orthanc.url}/dicom-web"
    return Bench(tmp_path, pacs={"address": address, "objects": ["sr"], "forward": "absent"})


def test_the_pacs_gets_the_radiograph_as_it_came_and_then_ours_may_be_purged(clinic, orthanc):
    image = dicom()
    image.compress(JPEG2000Lossless, generate_instance_uid=False)
    clinic.read(image)
    (held,) = [one for one in orthanc.study(image.StudyInstanceUID) if one.Modality == "PX"]
    assert (held.SOPInstanceUID, held.PixelData) == (image.SOPInstanceUID, image.PixelData)

    clinic.read(held, calling="ORTHANC")
    clinic.sign()
    clinic.pass_time(40 * 24 * 3600)
    retention.purge(clinic.node)

    assert clinic.states()[0] is State.PURGED
    assert ("source", 2) not in clinic.deliveries()
    for note in [one for one in orthanc.study(image.StudyInstanceUID) if one.Modality == "KO"]:
        assert image.SOPInstanceUID not in str(note)


def test_a_radiograph_that_the_pacs_has_is_not_sent_again(clinic, orthanc, tmp_path):
    image = dicom()
    orthanc.upload(save(image, tmp_path / "a.dcm"))
    orthanc.http.delete("/changes")

    clinic.read(image)

    changes = orthanc.http.get("/changes").json()["Changes"]
    assert [change["ChangeType"] for change in changes].count("NewInstance") == 1
    assert clinic.jobs()[0].archived
    assert [reason.code for reason in clinic.deliveries()["source", 1].reasons] == ["pacs.has_it"]


@pytest.mark.parametrize(("forward", "expected"), [("absent", ["SR"]), ("always", ["PX", "SR"])])
def test_a_pacs_that_cannot_be_asked_gets_it_only_if_the_settings_say_so(tmp_path, forward, expected):
    image = dicom()
    image.compress(JPEG2000Lossless, generate_instance_uid=False)
    with Pacs(classes=[*SENT_CLASSES, image.SOPClassUID]) as pacs:
        clinic = Bench(tmp_path, pacs={"address": pacs.address, "objects": ["sr"], "forward": forward})
        clinic.read(image)
        assert (pacs.modalities(), clinic.states()) == (expected, [State.DELIVERED])
        assert (clinic.deliveries()["source", 1].state is DeliveryState.SENT) is (forward == "always")
        withdraw_job(clinic.node, 1, "a test")
        clinic.work()

    assert clinic.jobs()[0].archived is (forward == "always")
    assert forward == "absent" or np.array_equal(pacs.datasets[0].pixel_array, image.pixel_array)
    assert image.SOPInstanceUID not in str(pacs.datasets[-1])
