"""What to type for each remedy. The console offers a button instead."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opgnode_reporting.reasons import Reason

_FLAGS = {
    "flip_left_right": "--flip",
    "flip_top_bottom": "--flip --turn 180",
    "turn": "--turn {degrees}",
    "read_anyway": "--force",
}
_ADVICE = {
    **{remedy: "`opgnode jobs {read} {job} " + flags + "`" for remedy, flags in _FLAGS.items()},
    "read_again": "`opgnode jobs reread {job}`",
    "retry": "`opgnode jobs retry {job}`",
    "send_again": "send the image again",
    "assign_patient": "`opgnode jobs retry {job} --patient-id ID`",
    "confirm_patient": "`opgnode jobs retry {job} --confirm`",
    "reassign": "`opgnode patients reassign {job}`",
    "amend": "amend it in the console",
    "withdraw": "`opgnode jobs withdraw {job} --reason TEXT`",
    "confirm_removal": "`opgnode jobs confirm-removal {job}`",
    "move_to_site": "`opgnode jobs move {job} --to SITE`",
    "check_settings": "check the settings",
}
"""By the value of each `Remedy`, which is too slow to import for `--help`."""


def advice(reasons: Iterable["Reason"], job_id: int, *, has_results: bool = False) -> str:
    """Return what an operator can do about a job's reasons, the most likely to help first."""
    values = {"job": job_id, "read": "reread" if has_results else "retry"}
    steps = [
        _ADVICE[remedy].format_map({**one.parameters, **values}) for one in reasons for remedy in one.cause.remedies
    ]
    return ", or ".join(dict.fromkeys(steps))


def flags_for(reasons: Iterable["Reason"]) -> list[str]:
    """Return each set of flags with which `opgnode read` may get past these reasons, the most likely first."""
    return [
        _FLAGS[remedy].format_map(one.parameters)
        for one in reasons
        for remedy in one.cause.remedies
        if remedy in _FLAGS
    ]
