"""Every kind of finding that a report can hold. To add one, add a `Term` to the table below.

A finding is a (location, field, value) triple, such as ("36", "restoration", "crown"). The console, the prose, the
result objects, questions and the language models' prompts all follow from the table.
"""

from dataclasses import KW_ONLY, dataclass
from enum import IntEnum

from pydicom.sr.coding import Code

from opgnode_reporting.codes import PRIVATE_SCHEME
from opgnode_reporting.tooth import is_tooth

Colour = tuple[int, int, int]
"""Red, green and blue, from 0 to 255."""
Triple = tuple[str, str, str]
"""A location, a field and a value."""

TEETH = "teeth"
"""Stands for every tooth, in a term's `places` and in a report's `not_assessed`."""
PERIODONTIUM = "periodontium"
SINUSES = ("sinus_right", "sinus_left")
JOINTS = ("tmj_right", "tmj_left")
JAWS = ("maxilla", "mandible")
SOFT_TISSUES = ("soft_tissue_right", "soft_tissue_left")
REGIONS = (PERIODONTIUM, *SINUSES, *JOINTS, *JAWS, *SOFT_TISSUES)
"""The locations that are not teeth."""

PRESENT = "present"
"""The value of a finding that has no grade. It stands for its whole field."""
LESION_FIELDS = ("caries", "periapical")
"""Their findings can have an outline of their own, apart from the tooth's."""
MEASURED_FIELDS = ("angulation", "proximity")
"""Code measures these on the outline of an impacted tooth or an implant. No model votes on them."""


class Priority(IntEnum):
    """How soon a reader should look at a finding. The summary has a line for each."""

    ATTENTION = 1
    NOTE = 2
    TREATMENT = 3


@dataclass(frozen=True)
class Term:
    """One kind of finding, with all that the rest of opgnode needs to know about it."""

    field: str
    value: str
    words: str
    """What a report calls it."""
    priority: Priority
    colour: Colour
    symbol: str = ""
    """What a tooth chart shows, so that colour is never the only sign. Empty for what only qualifies a finding."""
    _: KW_ONLY
    snomed: tuple[str, str] | None = None
    """A SNOMED CT code and its meaning."""
    places: tuple[str, ...] = (TEETH,)
    """Where it can be."""
    on_implant: bool = False
    """Whether an implant can have it, as a natural tooth can."""
    excludes: tuple[str, ...] = ()
    """What cannot stand at the same location, each as "field" or "field.value". Grades exclude each other anyway."""
    grade: int = 0
    """From 1 for the mildest, if the values of its field are grades of one disease."""
    is_a: str = ""
    """A broader value of the same field, which this one also counts as."""
    synonyms: str = ""
    """A regular expression for all that people call it, in lower case. By default, its words or their plural."""
    labels: tuple[str, ...] = ()
    """The detectors' labels that mean it."""
    readers_only: bool = False
    """No detector and no model looks for it, so a report's silence about it means nothing."""
    urgent: bool = False
    """If it is stated as a fact, its study goes to the top of the worklist."""
    export_as: tuple[str, ...] = ()
    """The training classes that a signed finding is exported as, besides those of the broader value."""

    @property
    def code(self) -> Code:
        """Its SNOMED CT code, or else its private one."""
        if self.snomed is None:
            return self.private_code
        value, meaning = self.snomed
        return Code(value, "SCT", meaning)

    @property
    def private_code(self) -> Code:
        """Our own code for it, which is exact where a SNOMED CT concept can be broader."""
        return Code(f"{self.field}.{self.value}", PRIVATE_SCHEME, self.words)

    @property
    def broader(self) -> "Term | None":
        """The term that `is_a` names."""
        return TERMS[self.field, self.is_a] if self.is_a else None

    def counts_as(self, other: "Term") -> bool:
        """Whether it is the other term or a kind of it, as a bridge retainer is a crown."""
        return other is self or other is self.broader

    def can_be_at(self, location: str) -> bool:
        """Whether it can be reported at an FDI number or a region."""
        if is_tooth(location):
            return TEETH in self.places
        return location in REGIONS and location in self.places


_RED = (255, 82, 82)
_PINK = (255, 110, 220)
_ORANGE = (255, 150, 50)
_YELLOW = (250, 220, 70)
_BLUE = (90, 160, 255)
_CYAN = (70, 220, 230)
_GREEN = (100, 220, 130)
_VIOLET = (180, 150, 255)
_GREY = (165, 172, 182)
_SAND = (220, 175, 135)
_LIME = (195, 235, 110)

_ATTENTION = Priority.ATTENTION
_NOTE = Priority.NOTE
_TREATMENT = Priority.TREATMENT

_CARIES_CODE = ("80967001", "Dental caries")
_BONE_LOSS_CODE = ("109706009", "Alveolar bone loss")
_CARIES = "(dental )?(caries|carious( lesions?)?|decay(ed)?|cavit(y|ies))"
_APICAL = "(peri)?apical (lesions?|radiolucenc(y|ies))"
_NEAR = "(possibly )?(close to|near) the"

# fmt: off
_TABLE = (
    Term("caries", PRESENT, "Caries", _ATTENTION, _RED, "C", snomed=_CARIES_CODE,
         synonyms=_CARIES, labels=("caries", "caries_lesion"), export_as=("caries",)),
    Term("caries", "early", "Early caries", _NOTE, _RED, "C", snomed=_CARIES_CODE,
         grade=1, is_a=PRESENT, synonyms=f"early {_CARIES}"),
    Term("caries", "moderate", "Moderate caries", _ATTENTION, _RED, "C", snomed=_CARIES_CODE,
         grade=2, is_a=PRESENT, synonyms=f"moderate {_CARIES}"),
    Term("caries", "advanced", "Advanced caries", _ATTENTION, _RED, "C", snomed=_CARIES_CODE,
         urgent=True, grade=3, is_a=PRESENT, synonyms=f"advanced {_CARIES}"),

    # An implant can have a lesion at its apex: retrograde peri-implantitis.
    Term("periapical", PRESENT, "Periapical lesion", _ATTENTION, _PINK, "A", on_implant=True,
         urgent=True, synonyms=_APICAL, labels=("periapical", "periapical_lesion"), export_as=("periapical",)),
    Term("periapical", "pai_3", "Periapical lesion, PAI 3", _ATTENTION, _PINK, "A", on_implant=True,
         urgent=True, grade=1, is_a=PRESENT, synonyms=f"({_APICAL},? )?pai 3", labels=("pai_3_lesion",)),
    Term("periapical", "pai_4", "Periapical lesion, PAI 4", _ATTENTION, _PINK, "A", on_implant=True,
         urgent=True, grade=2, is_a=PRESENT, synonyms=f"({_APICAL},? )?pai 4", labels=("pai_4_lesion",)),
    Term("periapical", "pai_5", "Periapical lesion, PAI 5", _ATTENTION, _PINK, "A", on_implant=True,
         urgent=True, grade=3, is_a=PRESENT, synonyms=f"({_APICAL},? )?pai 5", labels=("pai_5_lesion",)),

    Term("status", "root_remnant", "Root remnant", _ATTENTION, _SAND, "T", snomed=("66569006", "Retained dental root"),
         synonyms="root remnants?|(retained|residual) roots?", labels=("root_remnant",), export_as=("root_remnant",)),

    Term("bone_loss", "severe", "Severe bone loss", _ATTENTION, _ORANGE, "L", snomed=_BONE_LOSS_CODE,
         places=(TEETH, PERIODONTIUM), on_implant=True, grade=3, synonyms="severe (alveolar )?bone loss",
         labels=("bone_loss_severe",), export_as=("bone_loss", "bone_loss_severe")),
    Term("bone_loss", "moderate", "Moderate bone loss", _NOTE, _ORANGE, "L", snomed=_BONE_LOSS_CODE,
         places=(TEETH, PERIODONTIUM), on_implant=True, grade=2, synonyms="moderate (alveolar )?bone loss",
         labels=("bone_loss",), export_as=("bone_loss",)),
    Term("bone_loss", "mild", "Mild bone loss", _NOTE, _ORANGE, "L", snomed=_BONE_LOSS_CODE,
         places=(TEETH, PERIODONTIUM), on_implant=True, grade=1, synonyms="mild (alveolar )?bone loss",
         labels=("bone_loss_mild",)),

    Term("status", "impacted", "Impacted", _NOTE, _YELLOW, "U", snomed=("235104008", "Impacted tooth"),
         synonyms="impact(ed|ions?)", labels=("impacted",), export_as=("impacted",)),
    Term("status", "unerupted", "Unerupted and still forming", _NOTE, _GREY, "E", excludes=("status.impacted",),
         synonyms="unerupted and still forming|still (forming|developing)|(tooth )?germs?", export_as=("impacted",)),
    Term("angulation", "vertical", "Vertical", _NOTE, _YELLOW,
         excludes=("angulation",), synonyms="vertical(ly)?"),
    Term("angulation", "mesioangular", "Mesioangular", _NOTE, _YELLOW,
         excludes=("angulation",), synonyms="mesioangular(ly)?"),
    Term("angulation", "distoangular", "Distoangular", _NOTE, _YELLOW,
         excludes=("angulation",), synonyms="distoangular(ly)?"),
    Term("angulation", "horizontal", "Horizontal", _NOTE, _YELLOW,
         excludes=("angulation",), synonyms="horizontal(ly)?"),
    Term("proximity", "mandibular_canal", "Possibly close to the mandibular canal", _NOTE, _YELLOW,
         on_implant=True, synonyms=f"{_NEAR} (mandibular )?canal"),
    Term("proximity", "maxillary_sinus", "Possibly close to the maxillary sinus", _NOTE, _YELLOW,
         on_implant=True, synonyms=f"{_NEAR} (maxillary )?sinus"),

    Term("status", "missing", "Not seen", _NOTE, _GREY, "X", snomed=("234948008", "Tooth absent"),
         synonyms=r"missing( \(not seen)?"),
    Term("status", "implant", "Implant", _TREATMENT, _VIOLET, "I", snomed=("468993001", "Dental implant system"),
         labels=("implant",), export_as=("implant",)),
    Term("status", "pontic", "Pontic", _TREATMENT, _CYAN, "P",
         labels=("pontic",), export_as=("pontic",)),

    Term("restoration", "bridge", "Bridge retainer", _TREATMENT, _CYAN, "B",
         on_implant=True, is_a="crown", synonyms="bridges?( retainers?)?", labels=("bridge",)),
    Term("restoration", "crown", "Crown", _TREATMENT, _CYAN, "K", snomed=("278552004", "Dental crown present"),
         on_implant=True, synonyms="crown(s|ed)?", labels=("crown",), export_as=("crown",)),
    Term("endodontic", "root_canal_filling", "Root canal filling", _TREATMENT, _GREEN, "R",
         synonyms="root[ -](canal[ -])?(fillings?|filled|treatments?|treated)",
         labels=("root_canal_filling",), export_as=("root_canal_filling",)),
    Term("endodontic", "post", "Post", _TREATMENT, _LIME, "S",
         labels=("post",), export_as=("post",)),
    Term("restoration", "filling", "Filling", _TREATMENT, _BLUE, "F",
         snomed=("109727004", "Dental restoration present"),
         synonyms="fillings?|filled", labels=("filling",), export_as=("filling",)),

    Term("finding", "mucosal_change", "Mucosal change", _NOTE, _ORANGE, places=SINUSES),
    Term("finding", "opacification", "Opacification", _ATTENTION, _ORANGE, places=SINUSES, urgent=True,
         labels=("sinus_opacity",)),
    Term("finding", "air_fluid_level", "Air-fluid level", _ATTENTION, _ORANGE, places=SINUSES, urgent=True),
    Term("morphology", "degenerative", "Degenerative change", _NOTE, _ORANGE, places=JOINTS),
    Term("morphology", "developmental", "Developmental variant", _NOTE, _GREY, places=JOINTS),
    Term("finding", "lucent_lesion", "Lucent lesion", _ATTENTION, _PINK, places=JAWS, urgent=True,
         labels=("jaw_lucency",)),
    Term("finding", "sclerotic_lesion", "Sclerotic lesion", _ATTENTION, _PINK, places=JAWS, urgent=True,
         labels=("jaw_opacity",)),
    Term("finding", "bone_variant", "Bone variant", _NOTE, _GREY, places=JAWS),
    Term("finding", "surgical_hardware", "Surgical hardware", _TREATMENT, _VIOLET, places=JAWS, labels=("hardware",)),
    Term("finding", "orthodontic_appliance", "Orthodontic appliance", _TREATMENT, _VIOLET, places=JAWS,
         synonyms="(orthodontic )?(appliances?|brackets?)", labels=("appliance",)),

    Term("fracture", PRESENT, "Fracture", _ATTENTION, _RED, "Z", places=(TEETH, *JAWS, *JOINTS), on_implant=True,
         readers_only=True, synonyms="fractur(es?|ed)|crack(s|ed)?"),
    Term("resorption", PRESENT, "Resorption", _ATTENTION, _PINK, "O", readers_only=True,
         synonyms="(root )?resorptions?|resorbed"),
    Term("defective_restoration", PRESENT, "Defective restoration", _ATTENTION, _BLUE, "D", on_implant=True,
         readers_only=True, synonyms="defective (restorations?|fillings?|crowns?)|overhangs?"),
    Term("furcation", PRESENT, "Furcation involvement", _NOTE, _ORANGE, "V", readers_only=True,
         synonyms="furcations?( involvement)?"),
    Term("calculus", PRESENT, "Calculus", _NOTE, _SAND, "Q", places=(TEETH, PERIODONTIUM), on_implant=True,
         readers_only=True, synonyms="calculus|tartar"),
    Term("anomaly", "retained_primary", "Retained primary tooth", _NOTE, _YELLOW, "M", readers_only=True,
         synonyms="retained (primary|deciduous|baby|milk) (tooth|teeth)"),
    Term("anomaly", "supernumerary", "Supernumerary tooth", _NOTE, _YELLOW, "+", places=(TEETH, *JAWS),
         readers_only=True, synonyms="(supernumerary|extra)( tooth| teeth)?|mesiodens"),
    Term("calcification", PRESENT, "Soft-tissue calcification", _NOTE, _SAND, places=SOFT_TISSUES, readers_only=True,
         synonyms="(soft[ -]tissue )?calcifications?|sialoliths?|tonsilloliths?"),
    Term("other", PRESENT, "Other finding", _ATTENTION, _LIME, "*", places=(TEETH, *REGIONS), on_implant=True,
         readers_only=True),
)
# fmt: on

FIELD_SYNONYMS = {
    "bone_loss": "(alveolar |periodontal )?bone loss",
    "restoration": "restorations?|restored",
}
"""What people call a whole field that has no value `present`, as a regular expression."""

TERMS = {(term.field, term.value): term for term in _TABLE}
"""By field and value, in the order in which a reader wants them."""
TERM_OF_LABEL = {label: term for term in _TABLE for label in term.labels}
"""What each of the detectors' labels means."""
REGIONAL_TERMS = {label: term for label, term in TERM_OF_LABEL.items() if TEETH not in term.places}
"""The same, for the labels that are found in a jaw or a sinus."""
GRADED_FIELDS = tuple(dict.fromkeys(term.field for term in _TABLE if term.grade))

MISSING = TERMS["status", "missing"]
IMPACTED = TERMS["status", "impacted"]
UNERUPTED = TERMS["status", "unerupted"]
NOT_ERUPTED = (IMPACTED, UNERUPTED)
"""The detectors have one label for both. Grounding tells them apart."""
IMPLANT = TERMS["status", "implant"]
PONTIC = TERMS["status", "pontic"]
CROWN = TERMS["restoration", "crown"]
BRIDGE = TERMS["restoration", "bridge"]
FREE_TEXT = TERMS["other", PRESENT]
"""A finding that the reader describes in their own words."""


def _terms_by_class() -> dict[str, list[Term]]:
    classes: dict[str, list[Term]] = {}
    for term in _TABLE:
        inherited = term.broader.export_as if term.broader else ()
        for name in (*term.export_as, *inherited):
            classes.setdefault(name, []).append(term)
    return classes


TERMS_OF_CLASS = _terms_by_class()
"""Each state of a tooth that the networks learn, with the terms that count as it."""


def terms_of(field: str) -> list[Term]:
    """Return the terms of one field, from the mildest to the worst if they are grades."""
    terms = [term for term in _TABLE if term.field == field]
    return sorted(terms, key=lambda term: term.grade)


def fields_at(place: str) -> list[str]:
    """Return the fields that detectors and models can report at `TEETH` or at a region."""
    return list(dict.fromkeys(term.field for term in _TABLE if place in term.places and not term.readers_only))


def is_triple(location: str, field: str, value: str) -> bool:
    """Whether the vocabulary has this field and value, and allows them at this location."""
    term = TERMS.get((field, value))
    return term is not None and term.can_be_at(location)
