"""The SR, written to bytes and read back by highdicom."""

import io

import highdicom as hd
import numpy as np
import pytest
from pydicom.sr.codedict import codes
from pydicom.uid import generate_uid

from opgnode_reporting.codes import LATERALITY, site_code
from opgnode_reporting.dicom import sr
from opgnode_reporting.dicom.header import Uids, clean_header
from opgnode_reporting.dicom.profiles import PROFILES
from opgnode_reporting.ids import finding_id
from opgnode_reporting.kinds import REGIONS
from opgnode_reporting.report import REVIEWER, Finding, Quantity, Review, Section, SectionId
from opgnode_reporting.vocabulary import TERMS
from tests.reporting.results import BUSY, SIMPLE
from tests.support.evidence import report_of
from tests.support.images import dicom

HEADER = clean_header(dicom())
OUTLINE = ((1.5, 2), (30, 2), (30, 41.2))


def sr_of(report, **options):
    file = io.BytesIO()
    sr.build_sr(report, HEADER, Uids(generate_uid(), generate_uid()), **options).save_as(file)
    file.seek(0)
    return hd.sr.srread(file)


def groups_of(report, **options):
    return sr_of(report, **options).content.get_planar_roi_measurement_groups()


def report_with(*findings):
    return report_of().model_copy(update={"findings": findings})


def finding_of(location, field, value, **further):
    facts = {
        "id": finding_id((location, field, value)),
        "confidence": 0.87,
        "evidence": ("d1",),
        "outline": OUTLINE,
    } | further
    return Finding(location=location, field=field, value=value, **facts)


def cited_instance(sequence):
    return sequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence[0].ReferencedSOPInstanceUID


@pytest.mark.slow
def test_each_finding_has_a_group_with_its_site_and_region():
    report = report_of(*BUSY)

    groups = groups_of(report)

    for finding, group in zip(report.findings, groups, strict=True):
        assert group.finding_type == finding.term.code
        assert group.finding_sites[0].value == site_code(finding.location)
        assert group.roi.value[:-1] == pytest.approx(np.array(finding.outline), abs=0.01)


def test_a_group_has_its_side_measurements_term_and_algorithm():
    distance = Quantity(name="distance", value=1.3, unit="mm")
    finding = finding_of("sinus_left", "finding", "opacification", measurements=(distance,))

    (group,) = groups_of(report_with(finding))

    assert group.tracking_identifier == finding.id
    assert group.finding_sites[0].laterality == LATERALITY["left"]
    assert [(item.name, item.value, item.unit) for item in group.get_measurements()] == [
        (codes.DCM.CertaintyOfFinding, 87, codes.UCUM.Percent),
        (codes.DCM.Distance, 1.3, codes.UCUM.Millimeter),
    ]
    assert [item.value for item in group.get_qualitative_evaluations()] == [finding.term.private_code]
    (parameters,) = hd.sr.utils.find_content_items(group[0], name=codes.DCM.AlgorithmParameters)
    assert parameters.TextValue == f"sha256={'ab' * 32}"


def test_a_finding_that_the_reviewer_added_has_no_certainty_and_no_algorithm():
    (group,) = groups_of(report_with(finding_of("36", "caries", "present", evidence=(REVIEWER,))))

    assert group.get_measurements() == []
    assert hd.sr.utils.find_content_items(group[0], name=codes.DCM.AlgorithmName) == []


def drawn_labels(document):
    numbers = hd.sr.utils.find_content_items(document, value_type="NUM", recursive=True)
    return [number.name.meaning for number in numbers if number.name.value == "label"]


@pytest.mark.parametrize(("profile", "labels"), [("ohif", ["36 caries"]), ("standard", [])])
def test_only_the_profile_for_ohif_has_its_drawing(profile, labels):
    document = sr_of(report_with(finding_of("36", "caries", "present")), profile=PROFILES[profile])

    assert drawn_labels(document) == labels
    assert len(document.content.get_planar_roi_measurement_groups()) == 1


def test_a_finding_without_an_outline_is_stated_and_gets_no_region():
    finding = finding_of("36", "caries", "present", outline=())

    document = sr_of(report_with(finding))

    (group,) = document.content.get_image_measurement_groups()
    assert (group.finding_type, group.finding_sites[0].value) == (finding.term.code, site_code("36"))
    assert hd.sr.utils.find_content_items(group[0], value_type="SCOORD", recursive=True) == []
    assert drawn_labels(document) == ["36 caries"]


def test_the_longest_labels_fit_a_code_meaning():
    possible = [(region, term) for region in REGIONS for term in TERMS.values() if term.can_be_at(region)]
    findings = [finding_of(region, term.field, term.value) for region, term in possible]

    assert len(groups_of(report_with(*findings))) == len(possible)


def test_the_sr_names_its_evidence_and_its_predecessor():
    first = sr_of(report_of(*SIMPLE))

    second = sr_of(report_of(*SIMPLE, revision=2), predecessor=first)

    assert cited_instance(second.CurrentRequestedProcedureEvidenceSequence) == HEADER.SOPInstanceUID
    assert cited_instance(second.PredecessorDocumentsSequence) == first.SOPInstanceUID != second.SOPInstanceUID


def test_a_signed_sr_has_the_reviewers_words_in_any_script():
    review = Review(user="ana", name="Άννα Иванова", organisation="Süd", amends=False, comment="≤ 2 mm \\ 王\n<b>")

    document = sr_of(report_of(*SIMPLE).model_copy(update={"review": review}))

    assert document.VerificationFlag == "VERIFIED"
    assert document.VerifyingObserverSequence[0].VerifyingObserverName.family_name == review.name
    texts = {item.name.value: item.TextValue for item in document.ContentSequence[-3].ContentSequence}
    assert {"status", codes.DCM.Impressions.value, codes.DCM.Recommendations.value} < texts.keys()
    assert texts["reader's comment"] == "≤ 2 mm \\ 王\r\n<b>"


def test_every_section_has_a_code_of_its_own():
    values = {sr.section_code(Section(id=name, title="Title", lines=())).value for name in SectionId}

    assert len(values) == len(SectionId)
