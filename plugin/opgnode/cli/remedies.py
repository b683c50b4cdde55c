"""What to type for each remedy. The console offers a button instead."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opgnode_reporting.reasons import Reason

_ADVICE = {
    "flip_left_right": "`opgnode jobs reread {job} --flip`",
    "flip_top_bottom": "`opgnode jobs reread {job} --flip --turn 180`",
    "turn": "`opgnode jobs reread {job} --turn DEGREES`",
    "read_anyway": "`opgnode jobs retry {job} --force`",
    "read_again": "`opgnode jobs reread {job}`",
    "retry": "`opgnode jobs retry {job}`",
    "send_again": "send the image again",
    "assign_patient": "`opgnode jobs retry {job} --patient-id ID`",
    "confirm_patient": "`opgnode jobs retry {job} --confirm`",
    "reassign": "`opgnode patients reassign {job}`",
    "amend": "amend it in the console",
    "withdraw": "`opgnode jobs withdraw {job} --reason TEXT`",
    "move_to_site": "`opgnode jobs move {job} --to SITE`",
    "check_settings": "check the settings",
}
"""By the value of each `Remedy`, which is too slow to import for `--help`."""


def advice(reasons: Iterable["Reason"], job_id: int) -> str:
    """Return what an operator can do about a job's reasons, the most likely to help first."""
    remedies = dict.fromkeys(remedy for reason in reasons for remedy in reason.cause.remedies)
    return ", or ".join(_ADVICE[remedy].format(job=job_id) for remedy in remedies)
