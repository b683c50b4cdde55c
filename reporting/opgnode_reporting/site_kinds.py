"""Kinds of finding that a site defines by a name, its words and its place.

A report carries their definitions, so it opens whole in any process, and after the site has dropped the kind.
"""

from typing import Annotated, Literal

from pydantic import Field

from opgnode_reporting.codes import STRUCTURES
from opgnode_reporting.kinds import JAWS, JOINTS, PRESENT, SINUSES, SOFT_TISSUES, TEETH, Binding, Kind, Priority
from opgnode_reporting.records import Record
from opgnode_reporting.vocabulary import KINDS, add_kind

KindName = Annotated[str, Field(pattern="^[a-z][a-z0-9_]{1,39}$")]
KindWords = Annotated[str, Field(pattern=r"^\w[\w ()'/,-]{0,59}$")]
Place = Literal["tooth", "part_of_tooth", "apex", "jaw", "sinus", "joint", "soft_tissue"]

_BINDINGS: dict[Place, tuple[Binding, tuple[str, ...]]] = {
    "tooth": (Binding.TOOTH, (TEETH,)),
    "part_of_tooth": (Binding.TOOTH, (TEETH,)),
    "apex": (Binding.APEX, (TEETH,)),
    "jaw": (Binding.JAW, JAWS),
    "sinus": (Binding.SIDE, SINUSES),
    "joint": (Binding.SIDE, JOINTS),
    "soft_tissue": (Binding.SIDE, SOFT_TISSUES),
}
_CLASSES_WITHOUT_A_KIND = (*STRUCTURES, "tooth", "restoration_outline")
_COLOUR = (255, 200, 200)
_SYMBOL = "*"


class SiteKind(Record):
    """A kind of finding without grades. Its name is also its field, and the class that detects it."""

    name: KindName
    words: KindWords
    place: Place


_defined: dict[str, SiteKind] = {}


def known_site_kinds() -> tuple[SiteKind, ...]:
    """Return those that this process knows."""
    return tuple(kind for kind in _defined.values() if kind.name in KINDS)


def add_site_kind(kind: SiteKind) -> None:
    """Add a kind to this process, unless it has that very one. Raises ValueError if the name is taken."""
    if kind in known_site_kinds():
        return
    if kind.name in _CLASSES_WITHOUT_A_KIND:
        raise ValueError(f"the kind {kind.name} cannot be added: its name is taken")
    binding, places = _BINDINGS[kind.place]
    is_lesion = kind.place in ("part_of_tooth", "apex")
    add_kind(
        Kind(
            kind.name,
            PRESENT,
            kind.words,
            Priority.NOTE,
            _COLOUR,
            _SYMBOL if TEETH in places else "",
            binding=binding,
            places=places,
            labels=() if is_lesion else (kind.name,),
            lesion_labels=(kind.name,) if is_lesion else (),
        )
    )
    _defined[kind.name] = kind
