"""The words, colours and tooth names, so that the pages hold no copy of them."""

from fastapi import APIRouter
from pydantic import BaseModel

from opgnode.config.values import Language
from opgnode.console.login import CurrentNode, CurrentUser
from opgnode_reporting import rules
from opgnode_reporting.kinds import REGIONS, Priority
from opgnode_reporting.report import Depth
from opgnode_reporting.tooth import ALL_TEETH, Tooth
from opgnode_reporting.vocabulary import BRIDGE, TERMS, Term
from opgnode_reporting.wording import Wording, messages

router = APIRouter(tags=["vocabulary"])


class TermEntry(BaseModel):
    """One kind of finding, at one of its grades or without a grade."""

    field: str
    value: str
    words: str
    kind: str
    kind_words: str
    colour: str
    symbol: str
    urgent: bool
    needs_attention: bool
    is_treatment: bool
    qualifies: bool
    """It only describes another finding, as an angulation does."""
    can_be_added: bool
    has_surfaces: bool
    depths: tuple[Depth, ...]
    places: list[str]
    """`teeth`, and the regions, where it can be."""


class ToothEntry(BaseModel):
    """One tooth, with its name in each notation and its place in the chart."""

    fdi: str
    universal: str
    palmer: str
    name: str
    column: int
    upper: bool
    primary: bool


class Vocabulary(BaseModel):
    """The terms in the order in which a reader wants them, the teeth, and the regions with their names."""

    terms: list[TermEntry]
    teeth: list[ToothEntry]
    regions: dict[str, str]


class Catalogue(BaseModel):
    """Translations by their English text."""

    language: str
    messages: dict[str, str]


@router.get("/vocabulary")
def vocabulary(_: CurrentUser, language: Language = "en") -> Vocabulary:
    """List every kind of finding, every tooth and every region."""
    wording = Wording(language)
    return Vocabulary(
        terms=[_term_entry(term, wording) for term in TERMS.values()],
        teeth=[_tooth_entry(tooth, wording) for tooth in ALL_TEETH],
        regions={region: wording.long_name(region) for region in REGIONS},
    )


@router.get("/messages")
def translations(node: CurrentNode, language: Language | None = None) -> Catalogue:
    """Give the pages' words in a language, by default the node's. This needs no login."""
    language = language or node.settings.language
    return Catalogue(language=language, messages=messages(language))


def _term_entry(term: Term, wording: Wording) -> TermEntry:
    red, green, blue = term.colour
    return TermEntry(
        field=term.field,
        value=term.value,
        words=wording.say(term.words),
        kind=term.kind.name,
        kind_words=wording.say(term.kind.words),
        colour=f"#{red:02x}{green:02x}{blue:02x}",
        symbol=term.symbol,
        urgent=term.urgent,
        needs_attention=term.priority is Priority.ATTENTION,
        is_treatment=term.priority is Priority.TREATMENT,
        qualifies=term.derived and term is not BRIDGE,
        can_be_added=term is not BRIDGE,
        has_surfaces=term.has_surfaces,
        depths=rules.depths_of(term),
        places=list(term.places),
    )


def _tooth_entry(tooth: Tooth, wording: Wording) -> ToothEntry:
    return ToothEntry(
        fdi=tooth,
        universal=tooth.universal,
        palmer=tooth.palmer,
        name=wording.tooth_name(tooth),
        column=tooth.column,
        upper=tooth.maxillary,
        primary=tooth.primary,
    )
