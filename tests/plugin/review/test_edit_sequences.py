"""Any run of a reader's edits, undos and signatures keeps the rules of the design."""

from contextlib import suppress
from unittest.mock import ANY

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from opgnode.access.audit import Principal
from opgnode.console.display import display_report
from opgnode.errors import OperatorError
from opgnode.review.drafts import SavedDraft
from opgnode.review.edits import Edits
from opgnode.review.merging import carry_over, merge_tabs
from opgnode.review.preview import preview
from opgnode.review.signing import check_signable
from opgnode.storage.ledger.queries import job_record
from opgnode_reporting import Report, Tooth
from opgnode_reporting.view import bounds, corners
from opgnode_reporting.vocabulary import MISSING, TERMS
from tests.support.evidence import box_of, dentition, report_of, seen
from tests.support.images import dicom
from tests.support.nodes import Bench

LEANING = ((885, 345), (915, 335), (925, 450), (895, 460))
READING = report_of(
    *dentition("32", "37", "38"),
    seen("tooth", "32"),
    seen("38", LEANING),
    seen("impacted", LEANING),
    seen("mandibular_canal", (700, 440, 1000, 490)),
    seen("bridge", (685, 335, 795, 380)),
    seen("pontic", "34"),
    seen("filling", "36"),
    seen("caries_lesion", (805, 345, 820, 360)),
    seen("jaw_lucency", (300, 480, 340, 520)),
    seen("jaw_lucency", (800, 500, 840, 540)),
)
BOX = (500, 300, 520, 330)
KNOWN_OUTLINES = {
    corners(BOX),
    *(outline for finding in (*READING.findings, *READING.uncertain) for outline in finding.outlines),
}
READER = Principal("reader", "Test Reader", may_sign=True, address="127.0.0.1")
NUMBERS = ["32", "33", "34", "35", "36", "37", "38", "75"]
"""A few neighbours, so that edits meet."""
KINDS = ["caries present", "status missing", "status pontic", "restoration bridge", "finding lucent_lesion"]

numbers = st.sampled_from(NUMBERS)
positions = st.integers(0, 50)


def one_of(things, position):
    return things[position % len(things)]


def in_order(numbering, among):
    """The IDs of the teeth, arch by arch and along each."""
    numbers = {tooth_id: Tooth(numbering[tooth_id]) for tooth_id in among}
    return sorted(numbers, key=lambda one: (numbers[one].primary, numbers[one].maxillary, numbers[one].column))


class Reading(RuleBasedStateMachine):
    """A reader who acts only on what the page shows. Any error but a refusal fails the test."""

    def __init__(self, bench):
        super().__init__()
        self.node = bench.node
        self.record = job_record(bench.ledger, 1)
        self.kind_of_id = {}
        self.dropped_ids = set()
        self.added = 0
        self.outlines = {tooth.id: {tooth.outline} for tooth in READING.teeth}
        self.open(READING)

    def open(self, report, edits=None):
        self.latest = report
        self.history = []
        self.show(edits or Edits.of(report))

    def show(self, edits):
        """Adopt edits as the page does: through JSON, and only if the node takes them."""
        edits = Edits.model_validate_json(edits.model_dump_json())
        self.preview = preview(self.node, self.record, self.latest, READER, edits)
        self.page = display_report(self.latest, self.node.settings, self.preview)
        self.edits = edits

    def with_steps(self, *steps, **changes):
        return Edits.model_validate(self.edits.model_dump() | {"steps": [*self.edits.steps, *steps]} | changes)

    def stated(self):
        """Each finding that a reader decides on, with the tooth that it is on, or else its location."""
        teeth = {tooth.fdi: tooth.id for tooth in self.page.teeth}
        rows = [row for row in self.page.rows if row.included and not TERMS[row.field, row.value].derived]
        return {row.id: teeth.get(row.location, row.location) for row in rows if row.value != MISSING.value}

    def numbering(self):
        return {tooth.id: tooth.fdi for tooth in self.page.teeth}

    def new_id(self):
        self.added += 1
        return f"added-{self.added}"

    def on(self, tooth):
        return [finding_id for finding_id, place in self.stated().items() if place == tooth.id]

    def take(self, *steps, findings=(), teeth=None, redrawn=(), **changes):
        """Edit, and check that only these `findings` have left their teeth, and that the numbers are now `teeth`.

        With `teeth=ANY` they only keep their order. The teeth whose IDs are in `redrawn` may have new outlines.
        """
        before = (self.edits, self.page)
        stated = self.stated()
        numbering = self.numbering()
        try:
            self.show(self.with_steps(*steps, **changes))
        except OperatorError:
            return False
        self.history.append(before)
        if teeth is ANY:
            assert in_order(self.numbering(), numbering) == in_order(numbering, numbering)
        else:
            assert self.numbering() == (numbering if teeth is None else teeth)
        for tooth in self.page.teeth:
            if tooth.id in redrawn:
                self.outlines.setdefault(tooth.id, set()).add(tooth.outline)
        now = self.stated()
        for finding_id, place in stated.items():
            if finding_id not in findings:
                assert finding_id in now
                assert now[finding_id] == place or place not in numbering
        return True

    def tooth(self, position):
        return one_of([tooth for tooth in self.page.teeth if tooth.fdi in NUMBERS] or self.page.teeth, position)

    @precondition(lambda self: self.page.rows)
    @rule(position=positions, action=st.sampled_from(["accept", "reject"]))
    def decide(self, position, action):
        row = one_of(self.page.rows, position)
        ids = self.preview.edited.bridges()[row.id].parts if row.is_bridge else [row.id]
        if self.take({"action": action, "id": row.id}, findings=ids) and action == "reject":
            assert not any(other.included for other in self.page.rows if other.id in (row.id, *ids))

    @rule(location=st.sampled_from([*NUMBERS, "mandible"]), kind=st.sampled_from(KINDS), has_box=st.booleans())
    def add(self, location, kind, has_box):
        new_id = self.new_id()
        field, value = kind.split()
        steps = [{"action": "add", "id": new_id, "location": location, "field": field, "value": value}]
        steps += [{"action": "draw_box", "id": new_id, "box": BOX}] * has_box
        removed = {tooth.id for tooth in self.page.teeth if tooth.fdi == location and value == MISSING.value}
        on_it = [finding_id for finding_id, place in self.stated().items() if place in removed]
        others = {other: number for other, number in self.numbering().items() if other not in removed}
        if self.take(*steps, findings=on_it, teeth=others):
            assert [row.location for row in self.page.rows if row.id == new_id and row.included] == [location]

    @precondition(lambda self: self.page.rows)
    @rule(position=positions, location=numbers)
    def move(self, position, location):
        row = one_of(self.page.rows, position)
        if self.take({"action": "move", "id": row.id, "location": location}, findings=[row.id]):
            assert [other.location for other in self.page.rows if other.id == row.id] == [location]

    @rule(position=positions, number=numbers)
    def renumber(self, position, number):
        tooth = self.tooth(position)
        swap = {other.id: tooth.fdi for other in self.page.teeth if other.fdi == number} | {tooth.id: number}
        assert self.take({"action": "renumber", "numbers": swap}, teeth=self.numbering() | swap)

    @rule(position=positions)
    def remove_tooth(self, position):
        tooth = self.tooth(position)
        on_it = self.on(tooth)
        others = {other: number for other, number in self.numbering().items() if other != tooth.id}
        assert self.take({"action": "remove_tooth", "id": tooth.id}, findings=on_it, teeth=others)
        assert self.stated().keys().isdisjoint(on_it)

    @precondition(lambda self: self.page.removed_teeth)
    @rule(position=positions)
    def restore_tooth(self, position):
        tooth = one_of(self.page.removed_teeth, position)
        is_free = tooth.fdi not in self.numbering().values()
        teeth = self.numbering() | {tooth.id: tooth.fdi}
        assert self.take({"action": "restore_tooth", "id": tooth.id}, teeth=teeth) == is_free

    @rule(position=positions, action=st.sampled_from(["measure", "remove_measurement"]))
    def measure(self, position, action):
        tooth = self.tooth(position)
        assert self.take(
            {"action": action, "measurement": {"kind": "length", "points": tooth.outline[:2], "tooth": tooth.fdi}}
        )

    @rule(position=positions, towards=st.sampled_from(["left", "right"]))
    def shift(self, position, towards):
        tooth = self.tooth(position)
        if self.take({"action": "shift", "id": tooth.id, "towards": towards}, teeth=ANY):
            assert Tooth(self.numbering()[tooth.id]).column - Tooth(tooth.fdi).column == (
                1 if towards == "left" else -1
            )

    @rule(number=numbers)
    def add_tooth(self, number):
        new_id = self.new_id()
        step = {"action": "add_tooth", "id": new_id, "outline": corners(box_of(number))}
        if self.take(step, teeth=ANY, redrawn=[new_id]):
            assert new_id in self.numbering()

    @rule(position=positions, other_position=positions)
    def merge(self, position, other_position):
        tooth, other = self.tooth(position), self.tooth(position + other_position % 2)
        step = {"action": "merge_teeth", "id": tooth.id, "other": other.id}
        rest = {one: number for one, number in self.numbering().items() if one != other.id}
        on_other = self.on(other)
        if self.take(step, findings=on_other, teeth=rest, redrawn=[tooth.id]):
            assert {self.stated().get(one, tooth.id) for one in on_other} <= {tooth.id}

    @rule(position=positions)
    def split(self, position):
        tooth = self.tooth(position)
        left, top, right, bottom = bounds(tooth.outline)
        pieces = [tooth.id, self.new_id()]
        line = [((left + right) / 2, top), ((left + right) / 2, bottom)]
        on_it = self.on(tooth)
        step = {"action": "split_tooth", "id": tooth.id, "new_id": pieces[1], "line": line}
        if self.take(step, findings=on_it, teeth=ANY, redrawn=pieces):
            assert {self.stated()[one] for one in on_it} <= set(pieces)

    @rule(position=positions)
    def reshape_tooth(self, position):
        tooth = self.tooth(position)
        outline = tuple((x, y + 1) for x, y in tooth.outline)
        assert self.take({"action": "reshape", "id": tooth.id, "outline": outline}, redrawn=[tooth.id])
        assert [one.outline for one in self.page.teeth if one.id == tooth.id] == [outline]

    @precondition(lambda self: self.page.rows)
    @rule(position=positions)
    def reshape_finding(self, position):
        row = one_of(self.page.rows, position)
        if self.take({"action": "reshape", "id": row.id, "outline": corners(BOX)}):
            assert [one.outlines for one in self.page.rows if one.id == row.id] in ([[corners(BOX)]], [])

    @precondition(lambda self: self.page.rows)
    @rule(
        position=positions, kind=st.sampled_from([*KINDS, "caries advanced"]), surfaces=st.sampled_from([(), ("root",)])
    )
    def change(self, position, kind, surfaces):
        row = one_of(self.page.rows, position)
        field, value = kind.split()
        if self.take({"action": "change", "id": row.id, "field": field, "value": value, "surfaces": surfaces}):
            (changed,) = (one for one in self.page.rows if one.id == row.id)
            assert (changed.location, changed.value, changed.surfaces) == (row.location, value, surfaces)

    @rule(first=numbers, last=numbers)
    def add_bridge(self, first, last):
        if self.take({"action": "add_bridge", "id": self.new_id(), "first": first, "last": last}):
            assert any({first, last} <= set(row.span) for row in self.page.rows if row.is_bridge and row.included)

    @rule(position=positions, share=st.sampled_from([0.1, 0.25, 0.5]))
    def measure_bone_level(self, position, share):
        left, top, right, bottom = bounds(self.tooth(position).outline)
        points = [((left + right) / 2, top + part * (bottom - top)) for part in (0, share, 1)]
        losses = [row.id for row in self.page.rows if row.field == "bone_loss"]
        if self.take({"action": "measure", "measurement": {"kind": "bone_level", "points": points}}, findings=losses):
            number = self.page.measurements[-1].measurement.tooth
            assert share < 0.15 or any((one.location, one.field) == (number, "bone_loss") for one in self.page.rows)

    @precondition(lambda self: self.history)
    @rule(position=positions)
    def a_tab_that_missed_the_last_edit_removes_a_tooth(self, position):
        """The other tab's edits all stay, and this one is taken or named."""
        base, page = self.history[-1]
        tooth = one_of(page.teeth, position)
        stale = Edits.model_validate(
            base.model_dump() | {"steps": [*base.steps, {"action": "remove_tooth", "id": tooth.id}]}
        )
        merged, conflicts = merge_tabs(stale, base, SavedDraft(edits=self.edits), self.latest)
        assert (merged.edits.steps[: len(self.edits.steps)], merged.edits.written) == (
            self.edits.steps,
            self.edits.written,
        )
        self.history.append((self.edits, self.page))
        self.show(merged.edits)
        assert conflicts or tooth.id not in self.numbering()

    @rule(section=st.sampled_from(["teeth", "jaws"]), text=st.sampled_from(["Seen.", "Seen again.", ""]))
    def write(self, section, text):
        (draft,) = (one.draft for one in self.page.writable if one.id == section)
        assert self.take(written=self.edits.written | {section: {"text": text, "basis": draft}})

    @precondition(lambda self: self.history)
    @rule()
    def undo(self):
        edits, page = self.history.pop()
        self.show(edits)
        assert self.page == page

    def signature(self, edits, digest):
        """The report that signing stores, read back."""
        signed = preview(self.node, self.record, self.latest, READER, edits)
        check_signable(self.latest, signed, edits, digest)
        return Report.model_validate_json(signed.report.model_dump_json())

    def accepting_the_rest(self):
        unmarked = [row for row in self.page.rows if row.included and not row.verdict and not row.in_bridge]
        return [{"action": "accept", "id": row.id} for row in unmarked]

    @rule()
    def sign_or_amend(self):
        page = self.page
        is_blocked = bool(page.problems or any(section.outdated for section in page.writable))
        edits = self.with_steps(*self.accepting_the_rest(), comment=f"Of revision {self.latest.revision}.")
        try:
            signed = self.signature(edits, page.digest)
        except OperatorError:
            assert is_blocked
            return
        assert not is_blocked
        shown = {row.id: (row.location, tuple(row.outlines)) for row in page.rows if row.included}
        assert {finding.id: (finding.location, finding.outlines) for finding in signed.findings} == shown
        assert {tooth.id: tooth.fdi for tooth in signed.teeth} == self.numbering()
        texts = [[one for one in sections if one.id != "comment"] for sections in (signed.sections, page.sections)]
        assert texts[0] == texts[1]
        self.dropped_ids |= {finding.id for finding in self.latest.findings} - shown.keys()
        self.open(signed)
        assert self.page.digest == page.digest

    @rule(position=positions)
    def another_reader_signs_first(self, position):
        """They reject one finding, which must not come back, and keep the rest."""
        findings = [finding for finding in self.latest.findings if not finding.parts]
        rejected = findings and one_of(findings, position)
        steps = [{"action": "reject" if one is rejected else "accept", "id": one.id} for one in findings]
        edits = Edits.model_validate(Edits.of(self.latest).model_dump() | {"steps": steps})
        theirs = None
        with suppress(OperatorError):
            theirs = self.signature(edits, None)
        if theirs is None:
            return
        numbering = self.numbering()
        draft, conflicts = carry_over(self.edits, self.latest, theirs, same_reading=True)
        self.dropped_ids |= {one.id for one in self.latest.findings} - {one.id for one in theirs.findings}
        self.open(theirs, draft.edits)
        assert conflicts or self.numbering() == numbering

    @invariant()
    def no_tooth_vanishes_or_changes_its_outline_by_itself(self):
        teeth = [*self.page.teeth, *self.page.removed_teeth]
        assert {one.id for one in teeth} >= {one.id for one in READING.teeth}
        assert all(one.outline in self.outlines[one.id] for one in teeth)
        assert len(set(self.numbering().values())) == len(self.page.teeth)

    @invariant()
    def what_is_uncertain_is_signed_only_once_it_is_accepted(self):
        assert all(row.verdict == "accept" for row in self.page.rows if row.group == "uncertain" and row.included)

    @invariant()
    def a_measurement_stays_with_its_tooth(self):
        for line in self.page.measurements:
            own = line.measurement
            assert own.tooth in self.numbering().values() or (own.tooth is None and own.kind != "bone_level")
            measured = [tooth for tooth in self.page.teeth if self.outlines[tooth.id] == {tooth.outline}]
            assert all(own.tooth in (None, one.fdi) for one in measured if one.outline[:2] == line.outline)

    @invariant()
    def an_id_stands_for_one_finding_for_good(self):
        ids = [row.id for row in self.page.rows]
        assert len(set(ids)) == len(ids)
        assert self.dropped_ids.isdisjoint(ids)
        for finding_id, tracked in self.preview.edited.findings.items():
            kind = tracked.finding.term.kind
            assert self.kind_of_id.setdefault(finding_id, kind) is kind or tracked.finding.by_reviewer

    @invariant()
    def every_finding_has_evidence_and_no_invented_outline(self):
        detections = {entry.id for entry in READING.audit} | {"reviewer"}
        for finding in self.preview.report.findings:
            assert set(finding.evidence) <= detections
            assert finding.evidence or finding.term is MISSING
            assert finding.parts or set(finding.outlines) <= KNOWN_OUTLINES.union(*self.outlines.values())


def test_any_run_of_edits_keeps_the_rules(tmp_path):
    bench = Bench(tmp_path, organisation="Example Dental")
    bench.receive(dicom())

    run_state_machine_as_test(lambda: Reading(bench), settings=settings(max_examples=25, stateful_step_count=25))
