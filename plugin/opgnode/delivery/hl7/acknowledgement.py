"""Tell from a receiver's answer whether it took a message, and if not, whether it ever will."""

import re

from opgnode_dicom.errors import Deferred, Refused
from opgnode_reporting.hl7.encoding import Fields, fields_of
from opgnode_reporting.reasons import Cause, Remedy

_ACCEPTED = ("AA", "CA")
_REFUSED = ("AE", "CE", "CR")
_REJECTED = "AR"
"""This is the answer both to a message that is not acceptable and in an outage. The error's code tells which."""
_FAULTS_OF_THE_MESSAGE = {"100", "101", "102", "103", "200", "201", "202", "203", "204", "205"}
"""HL7 table 0357, without a locked record (206) and an internal error (207)."""
_CODE_IN_ERR_1 = re.compile(r"(?:[^^~]*\^){3}(\d+)")

_NO_ACKNOWLEDGEMENT = Cause("hl7.no_acknowledgement", "its answer does not acknowledge this message")
_REJECTED_FOR_NOW = Cause("hl7.rejected_for_now", "it rejected the message for now")
_MESSAGE_REFUSED = Cause("hl7.message_refused", "it answered {answer}", remedies=(Remedy.RETRY,))


def require_acceptance(answer: str, control_id: str) -> None:
    """Raise Deferred or Refused unless the answer accepts this message. Its segments may end in CR, LF or both."""
    lines = [line.strip() for line in re.split(r"[\r\n]", answer)]
    verdict = next((fields_of(line) for line in lines if line.startswith("MSA|")), {})
    errors = [fields_of(line) for line in lines if line.startswith("ERR|")]
    code = verdict.get(1, "")
    if code in _ACCEPTED and verdict.get(2) == control_id:
        return
    words = [verdict.get(3), verdict.get(6), *(value for error in errors for value in error.values())]
    peer_words = " ".join(filter(None, words))
    if code in _REFUSED or (code == _REJECTED and _error_codes(verdict, errors) & _FAULTS_OF_THE_MESSAGE):
        raise Refused(_MESSAGE_REFUSED, answer=code, peer_words=peer_words)
    if code == _REJECTED:
        raise Deferred(_REJECTED_FOR_NOW, peer_words=peer_words)
    raise Deferred(_NO_ACKNOWLEDGEMENT)


def _error_codes(verdict: Fields, errors: list[Fields]) -> set[str]:
    """Return the codes in ERR-3, and in MSA-6 and ERR-1, where receivers before v2.5 put them."""
    conditions = [verdict.get(6, ""), *(error.get(3, "") for error in errors)]
    codes = {condition.partition("^")[0] for condition in conditions}
    return codes | {code for error in errors for code in _CODE_IN_ERR_1.findall(error[1])}
