"""A page for the patient: a signed report's findings in plain words, with a picture."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from opgnode_reporting import prose
from opgnode_reporting.kinds import PERIODONTIUM, Priority
from opgnode_reporting.overlay.marks import marked_radiograph
from opgnode_reporting.paper import Letterhead
from opgnode_reporting.paper.document import GAP, PatientDocument
from opgnode_reporting.report import Report, SectionId
from opgnode_reporting.sections import NORMAL_PHRASES
from opgnode_reporting.tooth import Tooth, is_tooth
from opgnode_reporting.vocabulary import MISSING
from opgnode_reporting.wording import Wording, to_translate

_SIZE = 11
_MOST_NAMED_TEETH = 3
_HEADINGS = {
    Priority.ATTENTION: to_translate("What needs attention"),
    Priority.NOTE: to_translate("Good to know"),
    Priority.TREATMENT: to_translate("Treatment that you have had"),
}
_CLINICAL_SECTIONS = set(NORMAL_PHRASES) - {SectionId.INDICATION, SectionId.QUALITY}


def build_patient_page(
    report: Report, header: Dataset, source_pixels: NDArray[np.float32] | None, letterhead: Letterhead
) -> bytes:
    """Return the page as a PDF file. Raises ValueError unless the report is signed."""
    if report.review is None:
        raise ValueError("only a signed report has a page for the patient")
    wording = report.wording
    document = PatientDocument(wording.say("Your dental X-ray"), report, header, letterhead)
    if source_pixels is not None:
        document.picture(marked_radiograph(report, source_pixels), document.epw)
        sides = wording.say("The picture shows you from the front: your right side (R) is on the left.")
        document.paragraph(f"{sides} {wording.notation_note}", 8)
    for priority, heading in _HEADINGS.items():
        lines = _lines(report, priority)
        if lines:
            document.heading(wording.say(heading), _SIZE + 1)
        for line in lines:
            document.paragraph(f"• {line}", _SIZE)
    document.ln(GAP)
    if any(section.author == "reader" and section.id in _CLINICAL_SECTIONS for section in report.sections):
        document.paragraph(wording.say("The full report also has the reader's own notes, which may say more."), _SIZE)
    document.paragraph(
        wording.say("An X-ray does not show everything. Your dentist will talk it through with you."), _SIZE
    )
    document.rule()
    document.paragraph(prose.status(report), 9)
    return bytes(document.output())


def _lines(report: Report, priority: Priority) -> list[str]:
    wording = report.wording
    by_words: dict[str, list[str]] = defaultdict(list)
    for term, findings in report.findings_by_term().items():
        if term.priority is priority and term is not MISSING and not term.derived:
            by_words[wording.say(term.patient_words)] += [one for finding in findings for one in finding.locations]
    lines = [f"{words}: {_places(sorted(set(locations)), wording)}." for words, locations in by_words.items()]
    missing = [finding.location for finding in report.findings if finding.term is MISSING]
    if missing and priority is MISSING.priority:
        lines.append(f"{wording.say(MISSING.patient_words)}: {prose.tooth_ranges(missing, wording)}.")
    return lines


def _places(locations: list[str], wording: Wording) -> str:
    if PERIODONTIUM in locations:
        return wording.say("in much of the mouth")
    if len(locations) > _MOST_NAMED_TEETH:
        return wording.names(locations)
    return ", ".join(
        f"{wording.tooth(place)} ({wording.tooth_name(Tooth(place))})" if is_tooth(place) else wording.short_name(place)
        for place in locations
    )
