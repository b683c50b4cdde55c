"""Detections laid out by rule, for tests of grounding and of the renderings."""

import math
from datetime import UTC, datetime

from opgnode.pipeline.evidence import Evidence
from opgnode.pipeline.grounding import ground
from opgnode.review.edits import Edits
from opgnode_models import Detection, ExpertName
from opgnode_models.detection import LABELS, UNNUMBERED, expert_of
from opgnode_reporting.reasons import Reason
from opgnode_reporting.report import Algorithm, Decision, ModelRecord, Source
from opgnode_reporting.tooth import LOWER, UPPER, Tooth
from opgnode_reporting.view import View, bounds, corners
from tests.support.edits import apply

NOW = datetime(2026, 1, 5, 10, 20, tzinfo=UTC)
EXPERT_OF = {label: expert for expert, labels in LABELS.items() for label in labels}
"""The labels of the bundled weights."""


def box_of(fdi):
    """Return a tooth's box in a 1200 by 600 image. It is 40 wide, and the arches meet at y = 330."""
    tooth = Tooth(fdi)
    x = 280 + 40 * tooth.column
    return (x, 200, x + 40, 325) if tooth.maxillary else (x, 335, x + 40, 460)


def tilted(centre, degrees, length=120, width=40):
    """A tooth whose top leans towards the image's right by `degrees`."""
    sin = math.sin(math.radians(degrees))
    cos = math.cos(math.radians(degrees))
    upright = corners((-width / 2, -length / 2, width / 2, length / 2))
    return [(centre[0] + x * cos - y * sin, centre[1] + x * sin + y * cos) for x, y in upright]


def seen(label, where=None, confidence=0.9):
    """Make a detection. `where` is a tooth, a box or an outline, and by default the tooth that the label names."""
    where = where or label
    where = box_of(where) if isinstance(where, str) else where
    outline = tuple(where) if isinstance(where[0], tuple) else corners(where)
    expert = ExpertName.NUMBERING if label == UNNUMBERED else expert_of(label)
    return Detection(expert, label, confidence, 0.5, bounds(outline), outline)


def dentition(*without):
    """Detect every permanent tooth but these."""
    return [seen(tooth) for tooth in UPPER + LOWER if tooth not in without]


def report_of(*detections, view=None, spacing=None, revision=1, **facts):
    """Ground the detections. `facts` are further fields of the evidence."""
    source = Source(sop_instance_uid="1.2.3", view=view or View(rows=600, columns=1200), spacing=spacing)
    algorithm = Algorithm(name="opgnode", version="1", weights="test", weights_sha256="ab" * 32)
    facts = {"labels": frozenset(EXPERT_OF), "limits": (Reason.verbatim("These weights miss most caries."),)} | facts
    facts.setdefault("models", (ModelRecord(name=algorithm.weights, sha256=algorithm.weights_sha256),))
    return ground(Evidence(source=source, algorithm=algorithm, detections=detections, **facts), NOW, revision=revision)


def with_added(report, *findings):
    """Return the report after a reader has added findings such as "36 caries present"."""
    decisions = []
    for words in findings:
        location, field, value = words.split()
        decisions.append(Decision(action="add", location=location, field=field, value=value))
    return apply(report, Edits(revision=report.revision, decisions=decisions))


def triples(report):
    return {finding.triple for finding in report.findings}
