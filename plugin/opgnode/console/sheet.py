"""A report laid out for the study page. Everything that is drawn is in the standard view, so pages know no sides."""

from pydantic import BaseModel

from opgnode.config.settings import Site
from opgnode.review.applying import apply, with_emptied_places
from opgnode.review.edits import Edits
from opgnode.review.preview import Preview
from opgnode_reporting import Finding, Report, prose
from opgnode_reporting.caveats import unbound_words
from opgnode_reporting.measuring import value_in_words
from opgnode_reporting.report import AuditEntry, Comparison, Section, SectionId
from opgnode_reporting.sections import NORMAL_PHRASES, REGIONS_OF, TITLES, drafted_lines, sections
from opgnode_reporting.view import Outline, View
from opgnode_reporting.vocabulary import MISSING

_CAVEATS = (SectionId.QUALITY, SectionId.NOT_ASSESSED, SectionId.LIMITS)


class LabelledOutline(BaseModel):
    """A structure, a measurement, or a detection that belongs to no tooth."""

    label: str
    outline: Outline


class ToothOutline(BaseModel):
    """A tooth under the number that it has after the edits."""

    fdi: str
    outline: Outline


class FindingRow(BaseModel):
    """A finding, or something uncertain, of the revision or of the edits."""

    key: tuple[str, str, str]
    """The triple that a decision names it by."""
    location: str
    """Where it lies after the edits."""
    added: bool
    uncertain: bool
    included: bool
    """Whether it would be a finding of the signed report."""
    confidence: float | None
    words: str
    outlines: list[Outline]
    evidence: list[str]
    votes: list[str]


class WritableSection(BaseModel):
    """A section as code drafts it for the edited findings, and the site's normal phrase for it."""

    id: SectionId
    title: str
    draft: str
    normal: str
    has_findings: bool
    outdated: bool


class Sheet(BaseModel):
    """All that the study page shows of a report. Sizes and outlines are in pixels of the standard view."""

    width: int
    height: int
    to_source: tuple[float, ...]
    """An SVG matrix from here to the source's pixels, which a decision's `box` is in."""
    teeth: list[ToothOutline]
    structures: list[LabelledOutline]
    unbound: list[LabelledOutline]
    rows: list[FindingRow]
    problems: list[tuple[str, str]]
    """The contradictions that stand in the way of signing, each after its location."""
    comparison: Comparison | None
    status: str
    sections: list[Section]
    """The text that signing would give. Without a preview, that of the revision."""
    writable: list[WritableSection]
    measurements: list[LabelledOutline]
    caveats: list[Section]
    """What the reader should know of the detectors."""
    digest: str | None
    """Of the preview. Send it with the signature."""


def lay_out(base: Report, edits: Edits, site: Site, signed: Preview | None = None) -> Sheet:
    """Lay out a revision, with what signing the edits would make of it. What they reject keeps its row."""
    view = base.source.view
    width, height = view.standard_size_px
    edited = apply(base, edits) if signed else base
    shown = signed.report if signed else base
    return Sheet(
        width=width,
        height=height,
        to_source=_matrix_to_source(view),
        teeth=[ToothOutline(fdi=tooth.fdi, outline=view.to_standard(tooth.outline)) for tooth in edited.teeth],
        structures=[_labelled(structure.name, structure.outline, view) for structure in base.structures],
        unbound=[_labelled(unbound_words(item, base.wording), item.outline, view) for item in base.unbound],
        rows=_rows(with_emptied_places(base, edits), edited, edits),
        problems=signed.problems if signed else [],
        comparison=shown.comparison,
        status=prose.status(base),
        sections=sections(shown),
        writable=_writable(signed, site) if signed else [],
        measurements=[_labelled(value_in_words(one, shown), one.points, view) for one in shown.measurements],
        caveats=[section for section in sections(base) if section.id in _CAVEATS and not base.review],
        digest=signed.digest if signed else None,
    )


def _writable(signed: Preview, site: Site) -> list[WritableSection]:
    drafted = drafted_lines(signed.report.model_copy(update={"called_normal": ()}))
    return [
        WritableSection(
            id=section,
            title=signed.report.wording.say(TITLES[section]),
            draft="\n".join(drafted[section]),
            normal=site.normal_phrase(section),
            has_findings=any(signed.report.findings_at(region) for region in REGIONS_OF.get(section, ())),
            outdated=section in signed.outdated,
        )
        for section in NORMAL_PHRASES
    ]


def _matrix_to_source(view: View) -> tuple[float, ...]:
    (x, y), (across_x, across_y), (down_x, down_y) = view.to_source([(0, 0), (1, 0), (0, 1)])
    return across_x - x, across_y - y, down_x - x, down_y - y, x, y


def _labelled(label: str, outline: Outline, view: View) -> LabelledOutline:
    return LabelledOutline(label=label, outline=view.to_standard(outline))


def _rows(base: Report, edited: Report, edits: Edits) -> list[FindingRow]:
    after_edits = {finding.triple: finding for finding in (*edited.uncertain, *edited.findings)}
    rows = []
    for finding in (*base.findings, *base.uncertain):
        location = edits.new_location(finding)
        shown = after_edits.get((location, finding.field, finding.value), finding)
        decision = edits.decision_on(finding)
        is_kept = decision.action == "accept" if decision else finding not in base.uncertain
        included = is_kept and (location, finding.field, finding.value) in after_edits
        rows.append(_row(base, finding, shown, location, added=False, included=included))
    added = {decision.triple for decision in edits.decisions if decision.action == "add"}
    for triple, finding in after_edits.items():
        if triple in added:
            rows.append(_row(base, finding, finding, finding.location, added=True, included=True))
    return rows


def _row(base: Report, finding: Finding, shown: Finding, location: str, *, added: bool, included: bool) -> FindingRow:
    """`shown` is the finding as the edits leave it, which gives the row its words and its outlines."""
    outlines = shown.lesions or (shown.outline,)
    return FindingRow(
        key=finding.triple,
        location=location,
        added=added,
        included=included,
        uncertain=finding in base.uncertain,
        confidence=None if finding.by_reviewer else finding.confidence,
        words=prose.describe(shown, base.wording),
        outlines=[base.source.view.to_standard(outline) for outline in outlines],
        evidence=_evidence_lines(base, finding),
        votes=_vote_lines(base, finding),
    )


def _evidence_lines(report: Report, finding: Finding) -> list[str]:
    lines = []
    if finding.by_reviewer:
        lines.append(report.wording.say("Added by a reader."))
    elif finding.term is MISSING:
        lines.append(report.wording.say("No tooth was numbered at this place; its outline is an estimate."))
    if finding.why:
        note = report.wording.reason(finding.why)
        lines.append(f"{note[0].upper()}{note[1:]}.")
    return lines + [_detection_line(entry) for entry in report.audit if entry.id in finding.evidence]


def _detection_line(entry: AuditEntry) -> str:
    expert = entry.expert.replace("_", " ").capitalize()
    label = entry.label.replace("_", " ")
    return f"{expert} detector: {label} at {entry.confidence:.2f}, threshold {entry.threshold:.2f}; {entry.reason}."


def _vote_lines(report: Report, finding: Finding) -> list[str]:
    lines = []
    for vote in report.votes:
        if vote.id in finding.evidence:
            line = f"{vote.source} saw {vote.field} {vote.value} at {vote.location}: {vote.reason}."
            lines.append(line.replace("_", " "))
    return lines + [f"{model} looked closely and did not see it." for model in finding.disputed_by]
