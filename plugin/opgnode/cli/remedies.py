"""What to type for each remedy. The console offers a button instead."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opgnode_reporting.reasons import Reason

_ADVICE = {
    "flip_left_right": "`opgnode jobs {read} {job} --flip`",
    "flip_top_bottom": "`opgnode jobs {read} {job} --flip --turn 180`",
    "turn": "`opgnode jobs {read} {job} --turn {degrees}`",
    "read_anyway": "`opgnode jobs {read} {job} --force`",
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


def advice(reasons: Iterable["Reason"], job_id: int, *, has_results: bool = False) -> str:
    """Return what an operator can do about a job's reasons, the most likely to help first."""
    values = {"job": job_id, "read": "reread" if has_results else "retry"}
    steps = [
        _ADVICE[remedy].format_map({**one.parameters, **values}) for one in reasons for remedy in one.cause.remedies
    ]
    return ", or ".join(dict.fromkeys(steps))
