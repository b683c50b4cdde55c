"""The test cases, tooth by tooth: `python -m benchmarks.by_tooth CASES [WEIGHTS]`.

It gives each class's AUC, the F1 of caries against the boxes of `lesions.jsonl`, and how many drafts need no change to
a tooth number. A box belongs to the tooth that it overlaps most, and root remnants are left out.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import shapely

from opgnode.config.settings import Settings
from opgnode.pipeline.run import Pipeline
from opgnode.tools.evaluation.truth import read_truth
from opgnode_models.geometry.boxes import box_iou
from opgnode_reporting.score import Counts

FLOOR = 1e-6
LABELS = {
    ("caries", "present"): "caries",
    ("periapical", "present"): "periapical",
    ("status", "impacted"): "impacted",
    ("restoration", "filling"): "filling",
}


def confidences(report, label):
    """The confidence of one state for each tooth. A state is detected with its tooth's box."""
    entries = [entry for entry in report.audit if entry.label == label]
    ious = box_iou([tooth.box for tooth in report.teeth], [entry.box for entry in entries])
    return {
        tooth.fdi: entries[overlaps.argmax()].confidence if overlaps.max(initial=0) > 0.9 else 0
        for tooth, overlaps in zip(report.teeth, ious, strict=True)
    }


def scored(report, label, positives, left_out=frozenset()):
    """Pairs of a confidence and the truth. A labelled tooth that was not found has no confidence."""
    found = confidences(report, label)
    return [(found.get(tooth, 0), tooth in positives) for tooth in {*found, *positives} - left_out]


def auc(pairs):
    scores, truths = np.array(pairs).T
    leads = scores[truths == 1, None] - scores[truths == 0]
    return (np.sign(leads).mean() + 1) / 2


def teeth_under(boxes, report):
    outlines = [shapely.make_valid(shapely.Polygon(tooth.outline)) for tooth in report.teeth]
    overlaps = [shapely.area(shapely.intersection(shapely.box(*box), outlines)) for box in boxes]
    return {report.teeth[areas.argmax()].fdi for areas in overlaps if areas.max(initial=0) > 0}


def is_numbered_rightly(report, case):
    boxes = {tooth.fdi: tooth.box for tooth in report.teeth if tooth.kind == "tooth"}
    same_numbers = boxes.keys() == {tooth.fdi for tooth in case.teeth}
    return same_numbers and all(box_iou(tooth.box, boxes[tooth.fdi]).item() >= 0.5 for tooth in case.teeth)


def measure(folder, weights=None):
    pipeline = Pipeline(Settings(device="cpu", weights=weights), confidence_floor=FLOOR)
    rows = map(json.loads, (folder / "lesions.jsonl").read_text().splitlines())
    lesions = {row["file"]: row["caries"] for row in rows}
    pairs = defaultdict(list)
    counts = []
    numbered_rightly = []
    for case in read_truth(folder / "labels.jsonl"):
        report = pipeline.read(folder / case.file).report
        if case.teeth is not None:
            numbered_rightly.append(is_numbered_rightly(report, case))
        for kind in case.assessed:
            positives = {location for location, *found in case.findings if tuple(found) == kind}
            pairs[LABELS[kind]] += scored(report, LABELS[kind], positives)
        if case.file in lesions:
            remnants = {finding.location for finding in report.findings if finding.kind == "root_remnant"}
            reported = {finding.location for finding in report.findings if finding.field == "caries"} - remnants
            boxed = teeth_under(lesions[case.file], report) - remnants
            counts.append(Counts.of(reported, boxed))
            pairs["caries, against the boxes"] += scored(report, "caries", boxed, remnants)

    for name, own in pairs.items():
        print(f"{name}: AUC {auc(own):.3f} on {len(own)} teeth")
    right, reported, boxed = np.sum(counts, axis=0)
    print(f"caries, against the boxes: F1 {2 * right / (reported + boxed):.3f}; {right=!s} {reported=!s} {boxed=!s}")
    print(f"drafts with every tooth number as labelled: {sum(numbered_rightly)} of {len(numbered_rightly)}")


if __name__ == "__main__":
    measure(*map(Path, sys.argv[1:]))
