"""Outlines and labels as a presentation state (PS3.3 A.33), for viewers that show neither SEG nor SR.

A presentation state replaces the image's own grey scale, so it has to state that again.
"""

import textwrap
from dataclasses import dataclass, field

import highdicom as hd
import numpy as np
from PIL import ImageCms
from pydicom import Dataset

from opgnode_reporting import prose
from opgnode_reporting.dicom.groups import closed
from opgnode_reporting.dicom.header import Uids, without_names
from opgnode_reporting.dicom.instance import CONTENT_LABEL, SeriesNumber, complete_header, instance_arguments
from opgnode_reporting.kinds import Colour
from opgnode_reporting.labels import Label, LabelLine, arrange_labels, label_text
from opgnode_reporting.report import Report
from opgnode_reporting.view import Outline, View

_WINDOW = ("WindowCenter", "WindowWidth", "VOILUTFunction", "VOILUTSequence")
_RESCALE = ("RescaleSlope", "RescaleIntercept", "RescaleType", "ModalityLUTSequence")
_LABELS_COLOUR = (255, 255, 255)
_NOTICE_COLOUR = (255, 196, 80)
_MAX_LAYER_NAME_CHARS = 16
_NOTICE_LINE_CHARS = 110
_MAX_NOTICE_LINES = 12
_NOTICE_LINE_HEIGHT = 0.025
_NOTICE_MARGIN = 0.01
"""This and the height are shares of the display."""


@dataclass
class _Layer:
    """The colour of one graphic layer, and what it holds."""

    colour: Colour
    shapes: list[hd.pr.GraphicObject] = field(default_factory=list)
    texts: list[hd.pr.TextObject] = field(default_factory=list)


def build_presentation(report: Report, header: Dataset, uids: Uids, grey_scale: Dataset) -> Dataset:
    """Build a presentation state for the source, which is to be shown as `grey_scale` says.

    That is empty for a source that is stored in colour, which gets a Color Softcopy Presentation State.
    """
    is_grey = "PresentationLUTShape" in grey_scale
    source = _referenced_image(header, report.source.view, is_grey=is_grey)
    layers, annotations = _annotations(report, source)
    arguments = {
        "referenced_images": [source],
        "content_label": CONTENT_LABEL,
        "content_description": prose.short_status(report),
        "graphic_annotations": annotations,
        "graphic_layers": layers,
        **instance_arguments(report, uids, SeriesNumber.PRESENTATION_STATE),
    }
    state: Dataset
    if is_grey:
        state = hd.pr.GrayscaleSoftcopyPresentationState(**arguments)
        state.update(_subset(grey_scale, (*_RESCALE, "PresentationLUTShape")))
        state.SoftcopyVOILUTSequence = [_subset(grey_scale, _WINDOW)]
    else:
        state = hd.pr.ColorSoftcopyPresentationState(icc_profile=_srgb_input_profile(), **arguments)
    state.BodyPartExamined = "JAW"
    complete_header(state, header, report, "dental annotations")
    return state


def _referenced_image(header: Dataset, view: View, *, is_grey: bool) -> Dataset:
    """Add to a copy of the header what highdicom needs to know of the source's pixels."""
    source = without_names(header)
    source.Rows = view.rows
    source.Columns = view.columns
    source.SamplesPerPixel = 1 if is_grey else 3
    source.PhotometricInterpretation = "MONOCHROME2" if is_grey else "RGB"
    return source


def _subset(dataset: Dataset, keywords: tuple[str, ...]) -> Dataset:
    return Dataset({element.tag: element for element in dataset if element.keyword in keywords})


def _srgb_input_profile() -> bytes:
    """Return sRGB as the ICC profile of an input device. It differs from a monitor's only in its class."""
    monitor_profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return monitor_profile.replace(b"mntr", b"scnr", 1)


def _annotations(report: Report, source: Dataset) -> tuple[list[hd.pr.GraphicLayer], list[hd.pr.GraphicAnnotation]]:
    layers = []
    annotations = []
    for order, (name, drawing) in enumerate(_layers(report).items(), 1):
        layer = hd.pr.GraphicLayer(name, order, display_color=hd.color.CIELabColor.from_rgb(*drawing.colour))
        annotation = hd.pr.GraphicAnnotation(
            [source], layer, graphic_objects=drawing.shapes or None, text_objects=drawing.texts or None
        )
        layers.append(layer)
        annotations.append(annotation)
    return layers, annotations


def _layers(report: Report) -> dict[str, _Layer]:
    """Return the layers by name: one for each kind of finding, one for the labels and one for the notice."""
    view = report.source.view
    layers: dict[str, _Layer] = {}
    for finding in report.findings:
        if finding.outlines and not finding.term.derived:  # a derived one describes findings that are drawn already
            layer = layers.setdefault(finding.kind.upper()[:_MAX_LAYER_NAME_CHARS], _Layer(finding.term.colour))
            layer.shapes += [_polyline(closed(outline), view) for outline in finding.outlines]
    labels = [_label_text(line, label, view) for label in arrange_labels(report) for line in label.lines]
    if labels:
        layers["LABELS"] = _Layer(_LABELS_COLOUR, texts=labels)
    layers["NOTICE"] = _Layer(_NOTICE_COLOUR, texts=_notice_texts(report))
    return layers


def _notice_texts(report: Report) -> list[hd.pr.TextObject]:
    """Return the text at the foot of the display: each finding that has no outline, and then the notice.

    Viewers break no lines, so each line is a text of its own.
    """
    not_outlined = "; ".join(label_text(finding, report.wording) for finding in report.findings if not finding.outlines)
    lines = []
    for paragraph in (not_outlined, " ".join(prose.notice(report))):
        lines += textwrap.wrap(paragraph, _NOTICE_LINE_CHARS, max_lines=_MAX_NOTICE_LINES)
    texts = []
    for index, line in enumerate(lines):
        top = 1 - _NOTICE_MARGIN - (len(lines) - index) * _NOTICE_LINE_HEIGHT
        box = (_NOTICE_MARGIN, top, 1 - _NOTICE_MARGIN, top + _NOTICE_LINE_HEIGHT)
        texts.append(hd.pr.TextObject(line, hd.pr.AnnotationUnitsValues.DISPLAY, box))
    return texts


def _label_text(line: LabelLine, label: Label, view: View) -> hd.pr.TextObject:
    """Return one line of a label. The viewer draws the line to its anchor, since viewers place text differently."""
    _, corner = label.leader
    x, y = np.clip(corner, 0, (view.columns, view.rows)).tolist()
    pixels = hd.pr.AnnotationUnitsValues.PIXEL
    return hd.pr.TextObject(line.text, pixels, line.box, anchor_point=(x, y), anchor_point_visible=True)


def _polyline(points: Outline, view: View) -> hd.pr.GraphicObject:
    inside = np.clip(np.array(points, float), 0, (view.columns, view.rows))
    return hd.pr.GraphicObject(hd.pr.GraphicTypeValues.POLYLINE, inside, hd.pr.AnnotationUnitsValues.PIXEL)
