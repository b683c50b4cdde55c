"""Upgrade the report.json and evidence.json that earlier releases stored, as they are loaded.

Those have English sentences in place of reasons, no IDs, and no list of models. This is the only code that reads a
stored sentence. One that it does not know is kept as it is.
"""

import re
from functools import cache
from typing import Any

from opgnode_reporting import causes
from opgnode_reporting.ids import finding_id, tooth_id
from opgnode_reporting.reasons import VERBATIM, Cause, Reason
from opgnode_reporting.wording import LANGUAGES, Wording, to_translate

Json = dict[str, Any]

_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")
_PLACE = re.compile(r"\\\{(\w+)\\\}")
_TEETH = "[1-8][1-8](?:, [1-8][1-8])*"
_BEFORE_IDS = 0
"""Stands for the revision in which a reader added a finding, which was not stored."""
_RELEASED_KINDS = """caries periapical root_remnant bone_loss impacted unerupted vertical mesioangular distoangular
horizontal mandibular_canal maxillary_sinus missing implant pontic crown bridge root_canal_filling post filling
mucosal_change opacification air_fluid_level degenerative developmental lucent_lesion sclerotic_lesion bone_variant
surgical_hardware orthodontic_appliance"""
"""The kinds that those releases assessed, or listed as not assessed."""
_RELEASED_CARD = (
    to_translate("Research and evaluation only."),
    to_translate(
        "These weights miss about two in three carious teeth, and a third or more of the caries they report is wrong."
    ),
    to_translate("They miss most periapical lesions, and most that they report are wrong."),
    to_translate("They do not report mild bone loss and probably under-call the rest."),
)
"""What the card of the weights opgnode-dense-4 says. It had no translations of its own."""


def upgraded_evidence(stored: Json) -> Json:
    """Return evidence, or the part that a report shares with it, with reasons and models."""
    algorithm = stored["algorithm"]
    terms = _reason(algorithm.get("terms", ""))
    weights = {"name": algorithm["weights"], "sha256": algorithm["weights_sha256"], "terms_reason": terms}
    return stored | {
        "models": [weights, *({"name": name} for name in algorithm.get("replaced", {}).values())],
        "warnings": [reason for warning in stored.get("warnings", ()) for reason in _warning_reasons(warning)],
        "limits": [_reason(limit) for limit in stored.get("limits", ())],
    }


def upgraded_report(stored: Json) -> Json:
    """Return a report with reasons, models and IDs."""
    shared = upgraded_evidence(stored)
    report = stored | {
        "models": shared["models"],
        "known_kinds": _RELEASED_KINDS.split(),
        "warning_reasons": shared["warnings"],
        "limit_reasons": shared["limits"],
        "model_note_reasons": [_reason(note) for note in stored.get("model_notes", ())],
    }
    for key in ("not_assessed", "audit", "votes"):
        report[key] = [entry | {"why": _reason(entry["reason"])} for entry in stored.get(key, ())]
    report["steps"] = [step | {"why": _reason(step["outcome"])} for step in stored.get("steps", ())]
    for key in ("teeth", "removed_teeth"):
        report[key] = [tooth | {"id": tooth_id(_first_number(tooth, stored))} for tooth in stored.get(key, ())]
    taken: set[str] = set()
    for key in ("findings", "uncertain"):
        report[key] = [_upgraded_finding(finding, stored, taken) for finding in stored.get(key, ())]
    if stored.get("review") and stored.get("comparison"):
        signed = [(one["location"], one["field"], one["value"]) for one in stored["comparison"]["changes"]]
        report["review"] = stored["review"] | {"confirmed_changes": signed}
    return report


def _upgraded_finding(finding: Json, report: Json, taken: set[str]) -> Json:
    """Return a finding with its ID, which is added to `taken`, its reason and its measurements."""
    first_triple = (_first_location(finding, report), finding["field"], finding["value"])
    added_in = _BEFORE_IDS if finding["evidence"] == ["reviewer"] else None
    own_id = finding_id(first_triple, added_in=added_in, taken=taken)
    taken.add(own_id)
    distance_mm = (finding.get("distance") or {}).get("mm")
    measurements = [] if distance_mm is None else [{"name": "distance", "value": distance_mm, "unit": "mm"}]
    return finding | {"id": own_id, "why": _reason(finding.get("note", "")), "measurements": measurements}


def _first_detection(thing: Json, report: Json) -> Json:
    """Return the audit's entry for the first evidence of a tooth or a finding. A reader's edits never change it."""
    return next((entry for entry in report.get("audit", ()) if entry["id"] in thing.get("evidence", ())[:1]), {})


def _first_number(tooth: Json, report: Json) -> str:
    """Return the number that a tooth had before any reader renumbered it."""
    return str(_first_detection(tooth, report).get("location") or tooth["fdi"])


def _first_location(finding: Json, report: Json) -> str:
    """Return where a finding was before a reader moved it or renumbered its tooth."""
    teeth = {tooth["fdi"]: tooth for tooth in report.get("teeth", ())}
    location = finding["location"]
    detection = _first_detection(finding, report)
    if location in teeth and detection.get("outcome") == "finding" and detection["label"] != "bridge":
        return str(detection["location"])
    for decision in (report.get("review") or {}).get("decisions", ()):
        is_same_kind = (decision["field"], decision["value"]) == (finding["field"], finding["value"])
        if is_same_kind and decision.get("move_to") == location:
            return str(decision["location"])
    return _first_number(teeth[location], report) if location in teeth else str(location)


def _warning_reasons(warning: str) -> list[Reason | None]:
    """Return the reasons in a warning, which may have a sentence for each."""
    whole = _reason(warning)
    return [*map(_reason, _SENTENCE_END.split(warning))] if VERBATIM.matches(whole) else [whole]


def _reason(sentence: str) -> Reason | None:
    """Return the reason that a sentence put into words, or None for an empty one."""
    for cause, pattern in _patterns():
        if match := pattern.fullmatch(sentence):
            found = match.groupdict()
            return cause(**{name: tuple(text.split(", ")) if name == "teeth" else text for name, text in found.items()})
    if sentence in _RELEASED_CARD:
        return Reason.verbatim(sentence, **{language: Wording(language).say(sentence) for language in LANGUAGES[1:]})
    return Reason.verbatim(sentence) if sentence else None


@cache
def _patterns() -> list[tuple[Cause, re.Pattern[str]]]:
    """Return each cause with a regular expression for its English words."""
    known = [cause for cause in vars(causes).values() if isinstance(cause, Cause)]
    return [(cause, re.compile(_PLACE.sub(_group, re.escape(cause.words)))) for cause in known]


def _group(place: re.Match[str]) -> str:
    """Return the regular expression for one parameter."""
    name = place[1]
    return f"(?P<{name}>{_TEETH if name.startswith(('tooth', 'teeth')) else '.+'})"
