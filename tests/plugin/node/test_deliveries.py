"""Destinations that are down or refuse, and what an operator does about it."""

import json

import pytest
from pydicom.uid import ImplicitVRLittleEndian

from opgnode.errors import OperatorError, in_english
from opgnode.jobs import retention
from opgnode.jobs.retry import reread_job, retry_job
from opgnode.patients.identity import Assignment
from opgnode.storage.ledger.schema import DeliveryState, State
from opgnode_dicom.conformance import SENT_CLASSES
from tests.support.images import dicom
from tests.support.nodes import DAY_S, Bench
from tests.support.peers import Pacs

pytestmark = pytest.mark.slow


def test_a_pacs_that_is_down_holds_back_no_ehr_and_gets_the_same_bytes_later(clinic, pacs, ehr):
    pacs.down()
    clinic.read()
    assert (clinic.states(), len(ehr.bundles)) == ([State.SEALED], 1)
    offered = []

    def busy_at_first(dataset):
        offered.append(dataset)
        return 0xA700 if len(offered) <= 3 else 0

    pacs.answer = busy_at_first
    pacs.up()
    for _ in range(2):
        clinic.pass_time(20)
        clinic.work()
    assert clinic.states() == [State.DELIVERED]
    assert offered[:3] == offered[3:]


def test_a_refused_seg_holds_back_nothing_else(clinic, pacs):
    pacs.answer = lambda dataset: 0xC000 if dataset.Modality == "SEG" else 0xB000
    clinic.read()
    unsent = [delivery.kind for delivery in clinic.deliveries().values() if delivery.state is not DeliveryState.SENT]
    assert unsent == ["seg"]
    clinic.pass_time(2 * DAY_S)
    clinic.work()
    assert clinic.deliveries()["seg", 1].state is DeliveryState.BLOCKED
    pacs.answer = lambda dataset: 0
    retry_job(clinic.node, 1)
    clinic.work()
    assert (clinic.states(), len(pacs.datasets)) == ([State.DELIVERED], 3)


def test_an_old_pacs_gets_what_it_can_take_and_the_rest_can_be_dropped(tmp_path):
    with Pacs(SENT_CLASSES[::2], [ImplicitVRLittleEndian]) as pacs:
        clinic = Bench(tmp_path, pacs={"address": pacs.address})
        clinic.read()
        assert pacs.modalities() == ["SR", "OT"]
        assert in_english(*clinic.deliveries()["seg", 1].reasons) == "it does not accept this SOP class"
        clinic.configure(pacs={"address": pacs.address, "objects": ["sr", "overlay"]})
        retry_job(clinic.node, 1)
    assert clinic.states() == [State.DELIVERED]


def test_a_destination_that_is_left_out_by_mistake_keeps_its_results(clinic, pacs, ehr):
    pacs.down()
    clinic.read()
    clinic.configure(fhir={"url": ehr.url})
    retry_job(clinic.node, 1)
    assert (clinic.states(), clinic.deliveries()["sr", 1].state) == ([State.SEALED], DeliveryState.PENDING)


def test_without_a_patient_id_nothing_is_filed_anywhere_until_a_person_gives_one(clinic, pacs, ehr):
    clinic.read(dicom(PatientID=""))
    retry_job(clinic.node, 1)
    clinic.pass_time(DAY_S)
    clinic.work()
    assert (len(pacs.datasets), ehr.bundles, clinic.deliveries()["fhir", 1].state) == (0, [], DeliveryState.BLOCKED)
    retry_job(clinic.node, 1, assignment=Assignment("42", "1.2.3.4"))
    clinic.work()
    assert ehr.resources("Patient")[0]["identifier"] == [{"system": "urn:oid:1.2.3.4", "value": "42"}]
    assert (clinic.states(), len(pacs.datasets)) == ([State.DELIVERED], 3)


def test_an_operator_cannot_move_an_identified_image_to_another_patient(clinic, ehr):
    ehr.down()
    clinic.read()
    with pytest.raises(OperatorError, match="has a patient ID"):
        retry_job(clinic.node, 1, assignment=Assignment("42"))


def test_a_reread_is_a_new_revision_that_never_overtakes_the_old_one(clinic, pacs, ehr):
    ehr.answer = lambda request: 500 if request.body else 200
    clinic.read()
    clinic.configure(pacs={"address": pacs.address}, fhir={"url": ehr.url}, experts={"history": {"enabled": False}})
    reread_job(clinic.node, 1)
    clinic.work()
    ehr.answer = lambda request: 200
    clinic.pass_time(30)
    clinic.work()
    first, second = (dataset for dataset in pacs.datasets if dataset.Modality == "SR")
    cited = second.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence[0]
    assert cited.ReferencedSOPInstanceUID == first.SOPInstanceUID
    assert ["entered-in-error" in json.dumps(bundle) for bundle in ehr.bundles] == [False, True]
    assert clinic.states() == [State.DELIVERED]


def test_a_blocked_revision_is_dropped_once_a_later_one_is_delivered(clinic, ehr):
    ehr.answer = lambda request: 422
    clinic.read()
    ehr.answer = lambda request: 200
    reread_job(clinic.node, 1)
    clinic.work()
    clinic.pass_time(60)
    clinic.work()
    assert clinic.deliveries()["fhir", 1].state is DeliveryState.SUPERSEDED
    assert len(ehr.bundles) == 1
    assert clinic.states() == [State.DELIVERED]


def test_results_with_nowhere_to_go_are_kept_until_there_is_somewhere(tmp_path, pacs):
    clinic = Bench(tmp_path)
    clinic.read()
    clinic.pass_time(999 * DAY_S)
    retention.purge(clinic.node)
    clinic.configure(pacs={"address": pacs.address})
    retry_job(clinic.node, 1)
    clinic.work()
    assert (clinic.states(), len(pacs.datasets)) == ([State.DELIVERED], 3)


def test_an_object_that_is_wanted_later_is_made_and_one_that_is_wanted_again_is_sent(clinic, pacs):
    pacs.down()
    clinic.read()
    clinic.configure(pacs={"address": pacs.address, "objects": ["sr"]})
    retry_job(clinic.node, 1)
    clinic.configure(pacs={"address": pacs.address, "objects": ["sr", "seg", "gsps"]})
    retry_job(clinic.node, 1)
    pacs.up()
    clinic.work()
    assert sorted(pacs.modalities()) == ["PR", "SEG", "SR"]
    assert clinic.states() == [State.DELIVERED]
