"""Why something happened, as a code with parameters. Only the code is stored and compared, and words are made last."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from pydantic import Field

from opgnode_reporting.records import Record


class Remedy(StrEnum):
    """What a person can do. The terminal gives a command for each, and the console a button or a sentence."""

    FLIP_LEFT_RIGHT = "flip_left_right"
    FLIP_TOP_BOTTOM = "flip_top_bottom"
    TURN = "turn"
    """Clockwise, by the reason's parameter `degrees`."""
    READ_ANYWAY = "read_anyway"
    RETRY = "retry"
    SEND_AGAIN = "send_again"
    ASSIGN_PATIENT = "assign_patient"
    WITHDRAW = "withdraw"
    MOVE_TO_SITE = "move_to_site"
    READ_AGAIN = "read_again"
    AMEND = "amend"
    REASSIGN = "reassign"
    CONFIRM_PATIENT = "confirm_patient"
    CONFIRM_REMOVAL = "confirm_removal"
    CHECK_SETTINGS = "check_settings"


class Reason(Record):
    """One occurrence of a cause, as it is stored."""

    code: str
    parameters: dict[str, "Parameter"] = Field(default_factory=dict)
    """`teeth` and any name that begins with `tooth` hold FDI numbers, which are worded in the reader's notation.

    `details` holds words that the catalogues translate, such as "birth date".
    """

    def __hash__(self) -> int:
        return hash((self.code, frozenset(self.parameters.items())))

    @classmethod
    def verbatim(cls, text: str, **translations: str) -> Self:
        """Return a reason that shows a text as it is, such as a model card's. `translations` are by language code."""
        return cls(code=VERBATIM.code, parameters={"text": text, **translations})

    @property
    def cause(self) -> "Cause":
        """The entry for its code."""
        return CAUSES[self.code]


Parameter = int | str | tuple[str, ...] | Reason
Reason.model_rebuild()


@dataclass(frozen=True)
class Cause:
    """One kind of reason. Making it enters it in `CAUSES`, and calling it gives a `Reason`."""

    code: str
    words: str
    """In English, with a {place} for each parameter. It is the key in the catalogues."""
    remedies: tuple[Remedy, ...] = ()
    """The most likely to help comes first."""

    def __post_init__(self) -> None:
        if CAUSES.setdefault(self.code, self) != self:
            raise ValueError(f"two causes have the code {self.code}")

    def __call__(self, **parameters: Parameter) -> Reason:
        """Return a reason of this kind."""
        return Reason(code=self.code, parameters=parameters)

    def matches(self, reason: Reason | None) -> bool:
        """Return whether a reason is of this kind."""
        return reason is not None and reason.code == self.code


CAUSES: dict[str, Cause] = {}

VERBATIM = Cause("verbatim", "{text}")
