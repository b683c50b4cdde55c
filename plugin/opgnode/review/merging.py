"""Carry a reader's edits over to a revision that was made meanwhile, by comparing both with their common base."""

from contextlib import suppress
from copy import deepcopy

from opgnode.errors import OperatorError
from opgnode.review.applying import all_steps
from opgnode.review.differences import describe_differences, facts, finding_name
from opgnode.review.drafts import SavedDraft
from opgnode.review.edits import MAX_COMMENT_CHARS, Edits, Written
from opgnode.review.steps import Decide, Move, Step, take_step
from opgnode.review.working_copy import WorkingCopy
from opgnode_reporting import Report
from opgnode_reporting.report import SectionId
from opgnode_reporting.sections import TITLES


def carry_over(edits: Edits, base: Report, latest: Report, *, same_reading: bool) -> tuple[SavedDraft, list[str]]:
    """Return a draft of `latest` with what the reader changed in `base`, and in words what is in conflict.

    After another reading of the image, only text is carried. One Undo takes all of it back.
    """
    before = Edits.of(base)
    start = Edits.of(latest)
    steps, conflicts = _merge_steps(edits, base.worded(latest.wording), latest if same_reading else None)
    written, unmerged = _merge_text(before.written, edits.written, start.written)
    conflicts += [f"{latest.wording.say(TITLES[section])}: {text}" for section, text in unmerged.items()]
    own_comment = edits.comment if edits.comment != before.comment else ""
    kept_comment = start.comment if start.comment != before.comment or edits.comment == before.comment else ""
    comment = "\n".join(dict.fromkeys(filter(None, [kept_comment, own_comment])))
    if len(comment) > MAX_COMMENT_CHARS:
        comment = kept_comment
        conflicts.append(own_comment)
    own_rejections = [change for change in edits.rejected_changes if change not in before.rejected_changes]
    update = {
        "steps": tuple(steps),
        "written": written,
        "comment": comment,
        "rejected_changes": tuple(dict.fromkeys([*start.rejected_changes, *own_rejections])),
    }
    merged = start.model_copy(update=update)
    return SavedDraft(edits=merged, history=(start,) if merged != start else ()), conflicts


def _merge_steps(edits: Edits, base: Report, latest: Report | None) -> tuple[list[Step], list[str]]:
    """Return the steps that change in `latest` just what they changed in `base`, and what the others changed."""
    mine = WorkingCopy(base)
    theirs = WorkingCopy(latest) if latest else None
    their_gaps = {mine.gap_id(tooth): theirs.gap_id(tooth) for tooth in base.teeth} if theirs else {}
    carried = []
    conflicts = []
    for step in all_steps(edits, mine):
        before = mine.result()
        take_step(mine, step)
        after = mine.result()
        lost = facts(before) - facts(after)
        gained = facts(after) - facts(before)
        if not (lost or gained):
            continue
        if isinstance(step, Decide | Move):
            step = step.model_copy(update={"id": their_gaps.get(step.id, step.id)})
        if theirs:
            known = facts(theirs.result())
            tried = _tried(theirs, step)
            now = facts(tried.result())
            if (known - now, now - known) == (lost, gained):
                theirs = tried
                carried.append(step)
                continue
            if now == known and gained <= known and lost.isdisjoint(known):  # they have done the same
                continue
        conflicts += describe_differences(before, after)
    if latest and base.review is None:
        conflicts += _overruled_acceptances(mine, latest)
    return carried, conflicts


def _overruled_acceptances(mine: WorkingCopy, latest: Report) -> list[str]:
    """Return in words the findings that I accepted where they were, and that the signer has left out."""
    signed = {finding.id for finding in latest.findings}
    accepted = [one for one in mine.included() if one.origin == "stated" and one.verdict and not one.moved]
    names = [finding_name(mine.report, one.finding) for one in accepted if one.finding.id not in signed]
    return [f"{latest.wording.say('Accepted')}: {name}" for name in names]


def _tried(copy: WorkingCopy, step: Step) -> WorkingCopy:
    """Return a new working copy after the step, or the same one if the step does not fit."""
    tried = deepcopy(copy)
    with suppress(OperatorError):
        take_step(tried, step)
        return tried
    return copy


def _merge_text(
    base: dict[SectionId, Written], mine: dict[SectionId, Written], theirs: dict[SectionId, Written]
) -> tuple[dict[SectionId, Written], dict[SectionId, str]]:
    """Return their sections with those that only I changed, and my text of those that we both changed."""
    merged = dict(theirs)
    conflicts = {}
    for section in base | mine:
        base_text, my_text, their_text = (one[section].text if section in one else "" for one in (base, mine, theirs))
        if my_text in (base_text, their_text):
            continue
        if their_text != base_text:
            conflicts[section] = my_text
        elif my_text:
            merged[section] = mine[section]
        else:
            del merged[section]
    return merged, conflicts
