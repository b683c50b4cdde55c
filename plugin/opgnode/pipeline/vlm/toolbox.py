"""What a language model can be shown and told. Boxes are in pixels of the standard view."""

from collections.abc import Collection, Iterable

import numpy as np
import shapely
from PIL import Image, ImageOps

from opgnode.pipeline.grounding.coverage import USUAL_REGIONS
from opgnode.pipeline.image.blanking import as_picture, blanked_area
from opgnode.pipeline.image.radiograph import Radiograph
from opgnode_models import ExpertName
from opgnode_reporting import Finding, Report, Tooth, caveats, prose, rules
from opgnode_reporting.overlay.marks import marked_radiograph
from opgnode_reporting.report import AuditEntry
from opgnode_reporting.view import Box, bounds, corners, part_of
from opgnode_reporting.vocabulary import MISSING, TERM_OF_LABEL, Term
from opgnode_reporting.wording import ENGLISH

# Boxes in shares of the standard view's width and height.
_JAW_QUARTERS = {
    1: (0.04, 0.08, 0.54, 0.62),
    2: (0.46, 0.08, 0.96, 0.62),
    3: (0.46, 0.42, 0.96, 0.92),
    4: (0.04, 0.42, 0.54, 0.92),
}
_MIN_CROP_PX = 448
_CROP_CONTEXT = 0.35
_PAIR_GAP_PX = 8
_WHITE = 255
_MOST_BLANKED_SHARE = 0.08


class Pictures:
    """The pictures that need no detector. Text is blanked in all of them. Raises TextNotFound."""

    def __init__(self, radiograph: Radiograph) -> None:
        self.view = radiograph.source.view
        self._box = bounds(radiograph.frame.corners) if radiograph.frame else (0, 0, *self.view.standard_size_px)
        self._blanked = blanked_area(radiograph.standard, declared=radiograph.declares_text)
        self._pixels = np.where(self._blanked, np.float32(0), radiograph.standard)
        self.whole = as_picture(self._pixels)

    def shows(self, region: str) -> bool:
        """Return whether next to nothing is blanked of the oval in which a region, such as a joint, usually lies."""
        x0, y0, x1, y1 = map(round, part_of(self._box, USUAL_REGIONS[region]))
        across, down = np.meshgrid(np.linspace(-1, 1, x1 - x0), np.linspace(-1, 1, y1 - y0))
        return bool(self._blanked[y0:y1, x0:x1][np.hypot(across, down) <= 1].mean() <= _MOST_BLANKED_SHARE)

    def crop(self, box: Box, context: float = _CROP_CONTEXT) -> Image.Image:
        """Cut out a box, with a border of `context` times its longer side. A small crop is enlarged."""
        x0, y0, x1, y1 = box
        border = context * max(x1 - x0, y1 - y0)
        left = max(x0 - border, 0)
        top = max(y0 - border, 0)
        right = min(x1 + border + 1, self.whole.width)
        bottom = min(y1 + border + 1, self.whole.height)
        picture = self.whole.crop((left, top, right, bottom))
        if max(picture.size) < _MIN_CROP_PX:
            return ImageOps.contain(picture, (_MIN_CROP_PX, _MIN_CROP_PX))
        return picture

    def jaw_box(self, quadrant: int) -> Box:
        """Return a quadrant by the usual anatomy and not by its teeth, so that it holds what the numbering missed."""
        return part_of(self._box, _JAW_QUARTERS[quadrant])

    def overlay(self, report: Report) -> Image.Image:
        """Draw a report's outlines on the radiograph."""
        return marked_radiograph(report, self.view.source_image(self._pixels))


class Toolbox(Pictures):
    """The pictures and look-ups that rest on a report.

    The experts have run already: choosing some of them, or a lower threshold, only filters their evidence.
    """

    def __init__(self, radiograph: Radiograph, report: Report, experts: Collection[ExpertName]) -> None:
        super().__init__(radiograph)
        self.report = report
        self.experts = experts
        self.tooth_boxes: dict[Tooth, Box] = {}
        """Of the teeth that were seen, and of the gaps."""
        for finding in (*report.findings, *report.uncertain):
            if finding.term is MISSING and finding.outline:
                self.tooth_boxes[Tooth(finding.location)] = bounds(self.view.to_standard(finding.outline))
        for tooth in report.teeth:
            self.tooth_boxes[tooth.fdi] = bounds(self.view.to_standard(tooth.outline))

    def box_around(self, teeth: Iterable[Tooth]) -> Box:
        """Return the smallest box that holds these teeth."""
        return bounds(corner for tooth in teeth for corner in corners(self.tooth_boxes[tooth]))

    def teeth_box(self, quadrant: int) -> Box:
        """Return the box around a quadrant's teeth and gaps, or its usual place if it has neither."""
        teeth = [tooth for tooth in self.tooth_boxes if tooth.quadrant == quadrant]
        return self.box_around(teeth) if teeth else self.jaw_box(quadrant)

    def pair(self, tooth: Tooth) -> Image.Image:
        """Show a tooth, and to its right the contralateral tooth, mirrored to match."""
        size = (_MIN_CROP_PX, _MIN_CROP_PX)
        own = ImageOps.pad(self.crop(self.tooth_boxes[tooth]), size)
        other = ImageOps.pad(self.crop(self.tooth_boxes[tooth.contralateral]), size)
        picture = Image.new("L", (2 * _MIN_CROP_PX + _PAIR_GAP_PX, _MIN_CROP_PX), _WHITE)
        picture.paste(own)
        picture.paste(ImageOps.mirror(other), (_MIN_CROP_PX + _PAIR_GAP_PX, 0))
        return picture

    def distance(self, tooth: Tooth) -> str:
        """Say how far a tooth's outline is from that of the sinus or the canal, in shares of the tooth's length."""
        name = rules.structure_near(tooth)
        seen = self.report.tooth(tooth)
        outlines = [structure.outline for structure in self.report.structures if structure.name == name]
        if not seen or not outlines:
            return f"No distance can be measured for tooth {tooth}."
        tooth_shape = shapely.make_valid(shapely.Polygon(seen.outline))
        distance_px = min(shapely.make_valid(shapely.Polygon(outline)).distance(tooth_shape) for outline in outlines)
        _, top, _, bottom = self.tooth_boxes[tooth]
        share = distance_px / (bottom - top)
        return f"Tooth {tooth} is {share:.0%} of its own length from the {name.replace('_', ' ')}."

    def detections_in(self, box: Box) -> list[str]:
        """Say what was detected in a box. If that is nothing, say what reaches half its threshold."""
        area = shapely.Polygon(self.view.to_source(corners(box)))
        entries = [entry for entry in self.report.audit if entry.label in TERM_OF_LABEL]
        inside = [entry for entry in entries if area.covers(shapely.box(*entry.box).centroid)]
        firm = [entry for entry in inside if entry.outcome in ("finding", "unbound")]
        if firm:
            return [f"In the region: {_label(entry)} on {entry.location or 'no numbered tooth'}" for entry in firm]
        weak = [entry for entry in inside if entry.threshold / 2 <= entry.confidence < entry.threshold]
        return [f"In the region, too weak to be a finding: {_label(entry)} ({entry.confidence:.2f})" for entry in weak]


def _label(entry: AuditEntry) -> str:
    return entry.label.replace("_", " ")


def findings_in_words(report: Report, *, detailed: bool = True) -> str:
    """List the findings for a model, without coordinates. The details are confidences, structures and doubts."""
    lines = [prose.tooth_count(report)]
    lines += [_term_line(*group, detailed) for group in prose.grouped_findings(report)]
    if detailed:
        if outlined := dict.fromkeys(f"{one.side} {one.name.replace('_', ' ')}" for one in report.structures):
            lines.append(f"Outlined: {', '.join(outlined)}.")
        lines += caveats.doubts(report)
    return "\n".join(lines)


def _term_line(term: Term, words: str, findings: list[Finding], with_confidences: bool) -> str:
    places = []
    for finding in findings:
        name = prose.places([finding], ENGLISH)
        places.append(f"{name} ({finding.confidence:.2f})" if with_confidences else name)
    title = "Missing (not seen)" if term is MISSING else words
    return f"{title}: {', '.join(places)}."
