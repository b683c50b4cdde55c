"""The report as a Comprehensive SR that follows TID 1500 (PS3.16).

Every group has a region: OHIF shows an empty viewport, and no error, if one group lacks it.
"""

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from opgnode_reporting import prose
from opgnode_reporting.codes import JAW_REGION, PRIVATE_SCHEME, site_code, site_laterality
from opgnode_reporting.dicom.callouts import callouts
from opgnode_reporting.dicom.content import (
    CONTAINS,
    MODIFIER,
    Item,
    concept,
    container,
    number,
    polyline,
    text,
    tracking,
)
from opgnode_reporting.dicom.encoding import encoded, set_sequence
from opgnode_reporting.dicom.header import Uids, finish, identity
from opgnode_reporting.report import Finding, Report
from opgnode_reporting.view import Outline, corners

_TERM = Code("term", PRIVATE_SCHEME, "Report term")
_NOTHING_DETECTED = Code("none", PRIVATE_SCHEME, "Nothing detected")
_WITHHELD = Code("withheld", PRIVATE_SCHEME, "No reading given")
_QUALITATIVE_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")


def build_sr(
    report: Report, header: Dataset, uids: Uids, *, predecessor: Dataset | None = None, viewer_labels: bool = False
) -> Dataset:
    """highdicom makes the document and its opening items, around a stand-in for the groups."""
    device = hd.sr.DeviceObserverIdentifyingAttributes(
        uid=generate_uid(entropy_srcs=[report.algorithm.version, report.algorithm.weights_sha256]),
        name=report.algorithm.name,
        model_name=report.algorithm.weights,
    )
    review, reader = report.review, None
    if review:
        person = hd.sr.PersonObserverIdentifyingAttributes(f"{review.name}^", login_name=review.user)
        reader = hd.sr.ObserverContext(codes.DCM.Person, person)
    content = hd.sr.MeasurementReport(
        observation_context=hd.sr.ObservationContext(
            observer_person_context=reader, observer_device_context=hd.sr.ObserverContext(codes.DCM.Device, device)
        ),
        procedure_reported=codes.SCT.ImagingProcedure,
        imaging_measurements=[_stand_in(header)],
        title=codes.DCM.ImagingMeasurementReport,
    )
    *opening, _ = content[0].ContentSequence
    document = hd.sr.ComprehensiveSR(
        evidence=[header],
        content=content[0],
        is_complete=True,
        is_final=review is not None,
        is_verified=review is not None,
        verifying_observer_name=f"{review.name}^" if review else None,
        verifying_organization=review.organisation if review else None,
        previous_versions=[predecessor] if predecessor else None,
        **identity(report, uids, series_number=9001),
    )
    if review:
        document.VerifyingObserverSequence[0].VerificationDateTime = f"{report.created:%Y%m%d%H%M%S%z}"
        document.VerifyingObserverSequence[0].VerifyingObserverIdentificationCodeSequence = []
    groups = [finding_group(report, header, uids, finding) for finding in report.findings]
    drawing = [callouts(report, header, uids.instance)] if viewer_labels and groups else []
    measured = container(codes.DCM.ImagingMeasurements, groups or [_empty_group(report, header, uids)], continuous=True)
    items = [*map(encoded, opening), *drawing, measured, _words(report)]
    set_sequence(finish(document, header, report, "dental report"), "ContentSequence", items)
    return document


def finding_group(report: Report, header: Dataset, uids: Uids, finding: Finding) -> Item:
    items = [] if finding.by_reviewer else _algorithm(report)
    if not finding.by_reviewer:
        items.append(number(codes.DCM.CertaintyOfFinding, round(finding.confidence * 100), codes.UCUM.Percent))
    if finding.distance and finding.distance.mm is not None:
        items.append(number(codes.DCM.Distance, finding.distance.mm, codes.UCUM.Millimeter))
    items.append(concept(CONTAINS, _TERM, finding.term.private_code))
    sides = [concept(MODIFIER, codes.SCT.Laterality, side)] if (side := site_laterality(finding.location)) else []
    site = concept(MODIFIER, codes.SCT.FindingSite, site_code(finding.location), *sides)
    return _group(header, uids, " ".join(finding.triple), finding.term.code, finding.outline, site, *items)


def _stand_in(header: Dataset) -> hd.sr.MeasurementsAndQualitativeEvaluations:
    """It cites the image, so that highdicom lists that as the evidence."""
    source = hd.sr.SourceImageForMeasurementGroup(header.SOPClassUID, header.SOPInstanceUID)
    return hd.sr.MeasurementsAndQualitativeEvaluations(hd.sr.TrackingIdentifier(identifier="-"), source_images=[source])


def _empty_group(report: Report, header: Dataset, uids: Uids) -> Item:
    """TID 1500 as viewers read it needs one group, so a report without findings says that of the whole image."""
    view, outcome = report.source.view, _WITHHELD if report.withheld else _NOTHING_DETECTED
    whole, site = corners((0, 0, view.columns, view.rows)), concept(MODIFIER, codes.SCT.FindingSite, JAW_REGION)
    return _group(header, uids, outcome.meaning, outcome, whole, site, *_algorithm(report))


def _group(header: Dataset, uids: Uids, name: str, kind: Code, outline: Outline, *items: Item) -> Item:
    region = polyline(CONTAINS, codes.DCM.ImageRegion, (*outline, outline[0]), header)
    content = [*tracking(name, uids.instance), concept(CONTAINS, codes.DCM.Finding, kind), *items, region]
    return container(codes.DCM.MeasurementGroup, content, continuous=True, template="1410")


def _algorithm(report: Report) -> list[Item]:
    algorithm = report.algorithm
    return [
        text(MODIFIER, codes.DCM.AlgorithmName, algorithm.name),
        text(MODIFIER, codes.DCM.AlgorithmVersion, algorithm.version),
        text(MODIFIER, codes.DCM.AlgorithmParameters, f"sha256={algorithm.weights_sha256}"),
    ]


def _words(report: Report) -> Item:
    """The prose report, for the many viewers that show an SR as text."""
    sections = {"Status": [prose.status(report), prose.signature(report)], **prose.sections(report)}
    items = (
        text(CONTAINS, Code(title.lower()[:16].strip(), PRIVATE_SCHEME, title), "\r\n".join(lines))
        for title, lines in sections.items()
    )
    return container(_QUALITATIVE_EVALUATIONS, items)
