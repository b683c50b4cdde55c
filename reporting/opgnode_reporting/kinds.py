"""What a kind of finding is made of, and the places where one can be. `kind_table` has the kinds that ship."""

from dataclasses import KW_ONLY, dataclass
from enum import IntEnum, StrEnum, auto
from typing import Literal

from opgnode_reporting.wording import to_translate

Colour = tuple[int, int, int]
"""Red, green and blue, from 0 to 255."""
Triple = tuple[str, str, str]
"""A location, a field and a value, such as ("36", "restoration", "crown")."""

TEETH = "teeth"
"""Stands for every tooth, in a kind's `places` and in a report's `not_assessed`."""
PERIODONTIUM = "periodontium"
SINUSES = ("sinus_right", "sinus_left")
JOINTS = ("tmj_right", "tmj_left")
JAWS = ("maxilla", "mandible")
SOFT_TISSUES = ("soft_tissue_right", "soft_tissue_left")
REGIONS = (PERIODONTIUM, *SINUSES, *JOINTS, *JAWS, *SOFT_TISSUES)
"""The locations that are not teeth."""

PRESENT = "present"
"""The value of a kind that has its field to itself, when no grade is given."""


class Priority(IntEnum):
    """How soon a reader should look at a finding. The summary has a line for each."""

    ATTENTION = 1
    NOTE = 2
    TREATMENT = 3


class Binding(StrEnum):
    """How grounding gives a detection its place."""

    TOOTH = auto()
    APEX = auto()
    """To a tooth, if it lies at the tip of the root."""
    SPAN = auto()
    """To all the teeth of one arch that it lies over."""
    JAW = auto()
    SIDE = auto()
    """To the patient's right or left one of a pair of regions, such as the joints."""


@dataclass(frozen=True)
class Group:
    """Kinds that people speak of together. A group that is named for a field stands for that field."""

    name: str
    words: str = ""
    """What a report calls the field, where none of it was assessed."""
    synonyms: str = ""
    question_words: str = ""


@dataclass(frozen=True)
class Grade:
    """One grade of a kind. Its fields take the place of the kind's, except for those that are None."""

    value: str
    words: str
    _: KW_ONLY
    priority: Priority | None = None
    urgent: bool | None = None
    labels: tuple[str, ...] = ()
    lesion_labels: tuple[str, ...] = ()
    synonyms: str = ""
    question_words: str = ""
    export_as: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Kind:
    """One kind of finding, with all that the rest of opgnode needs to know about it."""

    field: str
    value: str
    """With `field`, it makes the triple. It is empty if a finding of this kind must have a grade."""
    words: str
    """What a report calls it."""
    priority: Priority
    colour: Colour
    symbol: str = ""
    """What a tooth chart shows, so that colour is never the only sign."""
    _: KW_ONLY
    grades: tuple[Grade, ...] = ()
    """From the mildest to the worst."""
    snomed: tuple[str, str] | None = None
    """A SNOMED CT code and its meaning."""

    binding: Binding = Binding.TOOTH
    places: tuple[str, ...] = (TEETH,)
    also_on: tuple[Literal["implant", "pontic", "gap"], ...] = ()
    """What can have it at a tooth's number, besides a natural tooth."""
    repeatable: bool = False
    """One location can have several, as a jaw can have two cysts. Otherwise they are pieces of one finding."""
    excludes: tuple[str, ...] = ()
    """What cannot stand at the same location, each as "field" or "field.value". Grades exclude each other anyway."""
    is_a: str = ""
    """A broader value of the same field, which this one also counts as."""

    labels: tuple[str, ...] = ()
    """The detectors' classes that mean it. On a tooth, they outline the whole tooth."""
    lesion_labels: tuple[str, ...] = ()
    """The classes that outline a lesion on a tooth."""
    follows: tuple[str, ...] = ()
    """For a kind without classes of its own: the classes from whose detections grounding works it out."""
    derived: bool = False
    """It only describes other findings, as an angulation does. No model votes on it, and it is never a change."""
    readers_only: bool = False
    """No detector and no model looks for it, so a report's silence about it means nothing."""
    has_surfaces: bool = False
    """Grounding tells its surfaces from its outline, and for a lesion its depth."""
    export_as: tuple[str, ...] = ()
    """The training classes that a signed finding is exported as, besides those of the broader value."""

    urgent: bool = False
    """If it is stated as a fact, its study goes to the top of the worklist."""
    section: Literal["teeth", "periodontium"] = "teeth"
    """Where it is printed if it is on a tooth. A finding of a region is printed in that region's section."""
    advice: str = ""
    """The usual next step, in which {places} stands for its locations."""
    advice_beside: tuple[tuple[str, str], ...] = ()
    """Another step, or none, where a tooth also has the kind that is named. The first pair that fits decides."""
    hedge: str = to_translate("Possible {finding}")
    """How it is worded if it is only possible. Empty if its words say so already."""
    short_words: str = ""
    """For a label on the image, if its words are long."""
    patient_words: str = "A change that your dentist will explain"

    groups: tuple[Group, ...] = ()
    synonyms: str = ""
    """A regular expression for its exact names, in lower case. By default, its words or their plural."""
    question_words: str = ""
    """The same for looser names, which are understood in a question but not accepted from a language model."""

    @property
    def name(self) -> str:
        """Its name in report.json, such as `caries` or `crown`."""
        return self.field if self.value in (PRESENT, "") else self.value

    @property
    def is_regional(self) -> bool:
        """Whether it is bound to a jaw or a side, and not to teeth."""
        return self.binding in (Binding.JAW, Binding.SIDE)

    @property
    def texts(self) -> list[str]:
        """All of its texts that a catalogue translates."""
        of_others = [other.words for other in self.grades] + [other.words for other in self.groups]
        advice = [self.advice, *(text for _, text in self.advice_beside)]
        return list(filter(None, [self.words, *advice, self.short_words, self.patient_words, *of_others]))
