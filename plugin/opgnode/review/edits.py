"""All that a reader changes in one revision."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator

from opgnode.config.values import OrganisationName
from opgnode.review.steps import Step
from opgnode.review.steps.measurements import MAX_MEASUREMENTS
from opgnode.review.working_copy import decision_on
from opgnode_reporting import Report, Tooth
from opgnode_reporting.kinds import Triple
from opgnode_reporting.report import Decision, Measurement, SectionId
from opgnode_reporting.sections import NORMAL_PHRASES, drafted_lines
from opgnode_reporting.typed_text import TypedText

MAX_COMMENT_CHARS = 2000


class Written(BaseModel):
    """A reader's own text for a section."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    text: Annotated[TypedText, Field(max_length=8000)]
    basis: str | None = Field(
        None, max_length=20_000, description="The draft that it replaced. If that changes, it must be looked at again."
    )


class Edits(BaseModel):
    """All that a reader changes in one revision.

    `steps` act on teeth and findings by ID. `decisions`, `renumbered` and `measurements` say the same by triple and by
    number, and come first. There, teeth have the numbers of `revision`, except in `move_to` and in what is added.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    revision: int = Field(description="The revision that the reader has in front of them.")
    steps: Annotated[tuple[Step, ...], Field(max_length=2000)] = ()
    decisions: Annotated[tuple[Decision, ...], Field(max_length=500)] = ()
    renumbered: dict[Tooth, Tooth] = Field({}, description="A tooth takes its outline and its findings along.")
    dismissed: Annotated[tuple[int, ...], Field(max_length=500, description="Positions in `unbound`.")] = ()
    rejected_changes: Annotated[tuple[Triple, ...], Field(max_length=500)] = Field(
        (), description="What the comparison lists, and is no real change."
    )
    confirmed_changes: Annotated[tuple[Triple, ...], Field(max_length=500)] = Field(
        (), description="What the comparison leaves unclear, and is a real change."
    )
    written: dict[SectionId, Written] = Field({}, description="In place of what is drafted for these sections.")
    measurements: Annotated[tuple[Measurement, ...], Field(max_length=MAX_MEASUREMENTS)] = ()
    sides_confirmed: bool = Field(False, description="The reader has checked sides that were only assumed.")
    organisation: OrganisationName | None = Field(None, description="For a site that has no name for its signers yet.")
    comment: Annotated[TypedText, Field(max_length=MAX_COMMENT_CHARS)] = ""

    @field_validator("written")
    @classmethod
    def _only_writable(cls, written: dict[SectionId, Written]) -> dict[SectionId, Written]:
        for section in written.keys() - NORMAL_PHRASES.keys():
            raise ValueError(f"the section {section} is not one that a reader writes")
        return written

    @classmethod
    def of(cls, report: Report) -> Self:
        """Return the edits that leave a revision as it is. All of a signed one counts as accepted."""
        if report.review is None:
            return cls(revision=report.revision)
        drafted = drafted_lines(report.model_copy(update={"called_normal": ()}))
        own_sections = [section for section in report.sections if section.author == "reader"]
        return cls(
            revision=report.revision,
            decisions=tuple(decision_on(finding, "accept") for finding in report.findings),
            rejected_changes=report.review.rejected_changes,
            confirmed_changes=report.review.confirmed_changes,
            written={
                one.id: Written(text="\n".join(one.lines), basis="\n".join(drafted[one.id])) for one in own_sections
            },
            measurements=report.measurements,
            comment=report.review.comment,
        )
