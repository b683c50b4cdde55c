"""The SR, the SEG, FHIR and HL7 know a finding by its ID."""

import json

import highdicom as hd
import pytest
from pydicom import dcmread

from opgnode.pipeline.results import RENDERINGS, ResultInputs, reports_in
from opgnode_reporting.codes import site_code
from opgnode_reporting.dicom.header import clean_header
from opgnode_reporting.dicom.instance import tracking_uid
from opgnode_reporting.fhir import build_retraction
from opgnode_reporting.hl7 import build_message
from opgnode_reporting.report import Finding, ModelRecord
from opgnode_reporting.view import corners
from tests.support.evidence import report_of
from tests.support.images import dicom, save
from tests.support.programs import validation_errors

SOURCE = dicom()
HEADER = clean_header(SOURCE)
MODELS = (ModelRecord(name="teeth-7", sha256="cd" * 32), ModelRecord(name="hosted\\caries " + "x" * 70))


def finding(own_id, location, field, value, x=100, **further):
    outline = corners((x, 400, x + 40, 440))
    facts = {"confidence": 0.9, "evidence": ("d1",), "outline": outline, "lesions": (outline,)} | further
    return Finding(id=own_id, location=location, field=field, value=value, **facts)


CYST = "mandible.finding.lucent_lesion"
CYSTS = [finding(own_id, "mandible", "finding", "lucent_lesion", x) for own_id, x in (("f1", 100), ("f2", 900))]
BRIDGE = finding("f3", "34", "prosthesis", "fixed_bridge", span=("34", "35", "36"), lesions=())
GRADED = finding("f4", "26", "caries", "advanced", surfaces=("mesial",))
NOT_OUTLINED = finding("f5", "tmj_left", "morphology", "developmental", outline=(), lesions=())


def report_with(*findings):
    return report_of().model_copy(update={"findings": findings, "models": MODELS})


def sealed(folder, report, *earlier, kinds=("json", "fhir")):
    folder.mkdir()
    for kind in kinds:
        inputs = ResultInputs(report, HEADER, None, None, earlier_outputs=earlier)
        RENDERINGS[kind].write(inputs, folder / RENDERINGS[kind].file)
    return folder


def resources(bundle, kind):
    return [entry["resource"] for entry in json.loads(bundle)["entry"] if entry["resource"]["resourceType"] == kind]


def observations(bundle):
    found = resources(bundle, "Observation")
    by_key = {one["identifier"][0]["value"].partition(".")[2]: one for one in found}
    assert len(by_key) == len(found)
    return by_key


def statuses(bundle):
    return {key: one["status"] for key, one in observations(bundle).items()}


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    report = report_with(*CYSTS, BRIDGE, GRADED, NOT_OUTLINED)
    return sealed(tmp_path_factory.mktemp("job") / "r1", report, kinds=("sr", "seg", "sr-standard", "fhir"))


def test_the_sr_and_the_seg_track_each_finding_under_one_uid(output):
    groups = hd.sr.srread(output / "sr.dcm").content.get_planar_roi_measurement_groups()
    by_id = {group.tracking_identifier: group for group in groups}
    segments = {segment.TrackingID: segment.TrackingUID for segment in dcmread(output / "seg.dcm").SegmentSequence}

    assert list(by_id) == ["f1", "f2", "f3", "f4"]
    assert segments == {own_id: by_id[own_id].tracking_uid for own_id in ("f1", "f2", "f4")}
    assert len(set(segments.values())) == 3
    assert [site.value for site in by_id["f3"].finding_sites] == [site_code(tooth) for tooth in BRIDGE.span]
    evaluations = {one.name.value: one.value.value for one in by_id["f4"].get_qualitative_evaluations()}
    assert (evaluations["grade"], evaluations["surface"]) == ("advanced", "mesial")


def test_the_same_id_in_another_image_has_another_tracking_uid():
    assert tracking_uid("f1", HEADER) != tracking_uid("f1", clean_header(dicom()))


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_segment_of_a_paired_region_says_its_side(tmp_path, side):
    report = report_with(finding("f1", f"tmj_{side}", "morphology", "developmental"))

    (segment,) = dcmread(sealed(tmp_path / "r1", report, kinds=["seg"]) / "seg.dcm").SegmentSequence

    assert segment.AnatomicRegionSequence[0].AnatomicRegionModifierSequence[0].CodeMeaning.lower() == side


@pytest.mark.slow
def test_the_objects_are_valid(output, tmp_path):
    assert validation_errors(save(SOURCE, tmp_path / "source.dcm"), *output.glob("*.dcm")) == []


def test_every_object_names_each_model(output):
    for file in output.glob("*.dcm"):
        equipment = dcmread(file).ContributingEquipmentSequence
        assert [item.ManufacturerModelName[:13] for item in equipment[-2:]] == ["teeth-7", "hosted/caries"]
        assert equipment[-2].SoftwareVersions == "cd" * 32
    (device,) = resources((output / "fhir.json").read_text(), "Device")
    assert [version["value"] for version in device["version"][1:]] == [f"teeth-7 sha256:{'cd' * 32}", MODELS[1].name]


def test_fhir_has_an_observation_for_each_finding_with_its_span_and_grade(output):
    found = observations((output / "fhir.json").read_text()).values()
    by_id = {one["identifier"][1]["value"].partition(".")[2]: one for one in found}

    def components(own_id, name):
        return [one["valueCodeableConcept"] for one in by_id[own_id]["component"] if one["code"]["text"] == name]

    assert list(by_id) == ["f1", "f2", "f3", "f4", "f5"]
    assert [site["coding"][1]["code"] for site in components("f3", "span")] == ["34", "35", "36"]
    assert [grade["text"] for grade in components("f4", "grade")] == ["advanced"]


def test_hl7_has_each_finding_under_its_id():
    message = build_message(report_with(*CYSTS, BRIDGE, GRADED), HEADER, None, b"%PDF")

    _, *coded, _ = [line.split("|") for line in message.split("\r") if line.startswith("OBX")]
    assert len({(fields[3], fields[4]) for fields in coded}) == len(coded)
    sited = [fields for fields in coded if "Finding site" in fields[3]]
    sites = [(fields[4], site.split("^")[3]) for fields in sited for site in fields[5].split("~")]
    assert sites == [("f1", "mandible"), ("f2", "mandible"), ("f3", "34"), ("f3", "35"), ("f3", "36"), ("f4", "26")]
    assert ["grade^grade^99OPGNODE", "f4", "advanced^advanced^99OPGNODE"] in [fields[3:6] for fields in coded]


def test_an_observation_is_filed_under_its_triple_as_ehrs_hold_it_whatever_the_findings_id(tmp_path):
    """Never update these keys: with others, an image that is read again would double its Observations."""
    folder = sealed(tmp_path / "r1", report_with(*CYSTS, GRADED))

    assert list(statuses((folder / "fhir.json").read_text())) == [CYST, f"{CYST}.f2", "26.caries.advanced"]


def test_a_moved_finding_and_a_rejected_twin_leave_no_observation_behind_even_if_a_bundle_is_lost(tmp_path):
    first = sealed(tmp_path / "r1", report_with(*CYSTS, GRADED), kinds=["json"])

    second = sealed(tmp_path / "r2", report_with(CYSTS[1], GRADED.model_copy(update={"location": "27"})), first)
    retraction = build_retraction(report_with(), HEADER, None, reports_in([first, second]))

    expected = {
        CYST: "preliminary",
        f"{CYST}.f2": "entered-in-error",
        "26.caries.advanced": "entered-in-error",
        "27.caries.advanced": "preliminary",
    }
    assert statuses((second / "fhir.json").read_text()) == expected
    assert statuses(retraction) == dict.fromkeys(expected, "entered-in-error")


def test_each_sr_cites_the_earlier_one_of_its_own_profile(tmp_path):
    kinds = ("sr", "sr-standard")
    first = sealed(tmp_path / "r1", report_with(), kinds=kinds)
    second = sealed(tmp_path / "r2", report_with(), first, kinds=kinds)

    for name in ("sr.dcm", "sr-standard.dcm"):
        (series,) = dcmread(second / name).PredecessorDocumentsSequence[0].ReferencedSeriesSequence
        assert series.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == dcmread(first / name).SOPInstanceUID
