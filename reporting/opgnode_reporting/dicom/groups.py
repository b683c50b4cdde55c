"""The SR's measurement groups (PS3.16 TID 1410), one for each finding. Regions are in source pixels.

Every group has a region: OHIF shows an empty viewport, and no error, if one group lacks it.
"""

from functools import cache
from typing import Any

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from opgnode_reporting.codes import JAW_REGION, PRIVATE_SCHEME, site_code, site_laterality
from opgnode_reporting.dicom.variants import variant
from opgnode_reporting.labels import label_text
from opgnode_reporting.measuring import value_of
from opgnode_reporting.report import Finding, Measurement, Report
from opgnode_reporting.view import Outline, corners

Group = hd.sr.PlanarROIMeasurementsAndQualitativeEvaluations

_TERM = Code("term", PRIVATE_SCHEME, "Report term")
_CERTAINTY = Code("certainty", PRIVATE_SCHEME, "Certainty")
_POSSIBLE = Code("possible", PRIVATE_SCHEME, "Possible")
_NOTHING_DETECTED = Code("none", PRIVATE_SCHEME, "Nothing detected")
_WITHHELD = Code("withheld", PRIVATE_SCHEME, "No reading given")
_SURFACE = Code("surface", PRIVATE_SCHEME, "Surface")
_DEPTH = Code("depth", PRIVATE_SCHEME, "Depth")
_MEASURED = {
    "length": codes.SCT.Length,
    "angle": codes.SCT.Angle,
    "bone_level": Code("bone_level", PRIVATE_SCHEME, "Bone loss as a share of the root's length"),
}
_UNITS = {
    "mm": codes.UCUM.Millimeter,
    "px": Code("{pixels}", "UCUM", "pixels"),
    "deg": codes.UCUM.Degree,
    "%": codes.UCUM.Percent,
}
_TRACKING = hd.sr.TrackingIdentifier(uid="2.25.0", identifier="pattern")
_SHORT_LABEL = hd.sr.TextContentItem(codes.DCM.ShortLabel, "pattern", "HAS CONCEPT MOD")
"""By this item, dwv names a region."""


def measurement_groups(report: Report, header: Dataset, sr_instance_uid: str) -> list[Dataset]:
    """Return a group's container for each finding, and then one for each of the reader's measurements.

    highdicom and viewers need at least one, so a report without findings gets a group that says so of the whole image.
    """
    builder = _GroupBuilder(report, header, sr_instance_uid)
    groups = [builder.finding_group(finding) for finding in report.findings] or [builder.whole_image_group()]
    return groups + [builder.measured_group(*numbered) for numbered in enumerate(report.measurements, 1)]


def bare_group(header: Dataset) -> Group:
    """Return a group that only cites the source."""
    return Group(tracking_identifier=_TRACKING, referenced_region=_region_in(header))


def tracking_identifier(name: str, sr_instance_uid: str) -> list[Dataset]:
    """Identify a group by a name that is unique in its SR, and by a UID that follows from both."""
    identifier, uid = _TRACKING
    return [variant(identifier, TextValue=name), variant(uid, UID=generate_uid(entropy_srcs=[sr_instance_uid, name]))]


def with_points(shape: Dataset, points: Outline) -> Dataset:
    """Return a SCOORD item with other points."""
    return variant(shape, GraphicData=[float(coordinate) for point in points for coordinate in point])


class _GroupBuilder:
    """Holds the content items that the groups of one SR share, so that each is built once."""

    def __init__(self, report: Report, header: Dataset, sr_instance_uid: str) -> None:
        algorithm = report.algorithm
        self._report = report
        self._sr_instance_uid = sr_instance_uid
        self._region = _region_in(header)
        self._algorithm = hd.sr.AlgorithmIdentification(
            algorithm.name, algorithm.version, parameters=[f"sha256={algorithm.weights_sha256}"]
        )

    def finding_group(self, finding: Finding) -> Dataset:
        return self._group(
            " ".join(finding.triple),
            _closed(finding.outline),
            variant(_SHORT_LABEL, TextValue=label_text(finding, self._report.wording)),
            finding_type=finding.term.code,
            finding_sites=[_finding_site(finding.location)],
            algorithm_id=None if finding.by_reviewer else self._algorithm,
            measurements=_measurements(finding),
            qualitative_evaluations=_evaluations(finding),
        )

    def measured_group(self, number: int, measurement: Measurement) -> Dataset:
        value = value_of(measurement, self._report)
        return self._group(
            f"M{number}",
            measurement.points,
            finding_sites=[hd.sr.FindingSite(site_code(measurement.tooth) if measurement.tooth else JAW_REGION)],
            measurements=[hd.sr.Measurement(_MEASURED[measurement.kind], value.number, _UNITS[value.unit])],
        )

    def whole_image_group(self) -> Dataset:
        view = self._report.source.view
        outcome = _WITHHELD if self._report.withheld else _NOTHING_DETECTED
        return self._group(
            outcome.meaning,
            _closed(corners((0, 0, view.columns, view.rows))),
            finding_type=outcome,
            finding_sites=[hd.sr.FindingSite(JAW_REGION)],
            algorithm_id=self._algorithm,
        )

    def _group(self, name: str, points: Outline, *further_items: Dataset, **description: Any) -> Dataset:
        """highdicom lays the group out around a pattern's identifier and region, which then give way to its own."""
        (container,) = Group(tracking_identifier=_TRACKING, referenced_region=self._region, **description)
        _identifier, _uid, *described, region = container.ContentSequence
        identity = tracking_identifier(name, self._sr_instance_uid)
        return variant(container, ContentSequence=[*identity, *described, with_points(region, points), *further_items])


def _region_in(header: Dataset) -> hd.sr.ImageRegion:
    source_image = hd.sr.SourceImageForRegion(header.SOPClassUID, header.SOPInstanceUID)
    return hd.sr.ImageRegion("POLYLINE", np.zeros((2, 2)), source_image)


def _closed(outline: Outline) -> Outline:
    return (*outline, outline[0])


@cache
def _finding_site(location: str) -> hd.sr.FindingSite:
    return hd.sr.FindingSite(site_code(location), site_laterality(location))


@cache
def _evaluation(name: Code, value: Code) -> hd.sr.QualitativeEvaluation:
    return hd.sr.QualitativeEvaluation(name, value)


@cache
def _certainty(percent: int) -> hd.sr.Measurement:
    return hd.sr.Measurement(codes.DCM.CertaintyOfFinding, percent, codes.UCUM.Percent)


def _evaluations(finding: Finding) -> list[hd.sr.QualitativeEvaluation]:
    evaluations = [_evaluation(_TERM, finding.term.private_code)]
    if finding.possible:
        evaluations.append(_evaluation(_CERTAINTY, _POSSIBLE))
    for surface in finding.surfaces:
        evaluations.append(_evaluation(_SURFACE, Code(surface, PRIVATE_SCHEME, surface)))
    if finding.depth:
        evaluations.append(_evaluation(_DEPTH, Code(finding.depth, PRIVATE_SCHEME, finding.depth)))
    return evaluations


def _measurements(finding: Finding) -> list[hd.sr.Measurement]:
    measurements = []
    if not finding.by_reviewer:
        measurements.append(_certainty(round(finding.confidence * 100)))
    if finding.distance and finding.distance.mm is not None:
        measurements.append(hd.sr.Measurement(codes.DCM.Distance, finding.distance.mm, codes.UCUM.Millimeter))
    return measurements
