"""What words can do in a question, and the English ones. The catalogues translate every list of words here."""

import tomllib
from enum import Enum
from functools import cache
from pathlib import Path

Role = Enum(
    "Role",
    "UNKNOWN FILLER SCENE THE A ON WITH VERB HAVE PAST "
    "NUMBER RANGE JAW SIDE QUADRANT ORDINAL KIND DENTITION REGION TEETH AREA "
    "TOPIC NOT FREE HEDGE LINK EXCEPT AMOUNT BOUND "
    "WHICH COUNT DETAIL FINDINGS SUMMARY QUALITY NOTATION THERE ANY ALL BOTH ONLY OTHER NATURAL TIME",
)
"""What a word does in its sentence."""
SILENT = (Role.FILLER, Role.SCENE, Role.THE, Role.A, Role.ON, Role.WITH, Role.VERB, Role.HAVE, Role.PAST)
"""The grammar does not see these. They mark the word that follows them."""
QUALIFIERS = (Role.JAW, Role.SIDE, Role.QUADRANT, Role.ORDINAL, Role.KIND, Role.DENTITION, Role.REGION, Role.TEETH)
PLACES = (Role.NUMBER, Role.RANGE, Role.AREA, *QUALIFIERS)

PALMER = "[ul][lr] ?[1-8a-e]"
TOOTH = PALMER + r"|#? ?[1-8]\.[1-8]|#? ?\d\d?|#[a-t]"
NARROWER = (
    "abscess|granuloma|infect|cyst|tumou?r|cancer|mass|amalgam|composite|[io]nlay|polyp|sinusitis|arthr|plate|screw"
    "|carotid|salivary|lith|mesiodens|overhang|chipped|periodontitis|gum|defective [fc]|need|^lesion|^radioluc|extract"
    "|recurrent|secondary"
)
"""Found in the name of a finding, it means more than a report says: a periapical lesion need not be an abscess."""
OFTEN_MISTYPED = (
    "caries cavities missing impacted impaction implant implants periapical wisdom premolar premolars incisor incisors "
    "mandible mandibular maxilla maxillary restoration restorations radiolucency previous periodontal endodontic "
    "supernumerary radiograph which crowns"
)

OPTIONS = {
    "yes": "yes|true",
    "no": "no|false",
    "none": "none|neither|none of the above|none of these|neither side",
    "both": "both|both sides",
}
"""Whole options of a multiple-choice question. These are plain words, with no other mark than the bar."""


@cache
def listed_words() -> list[tuple[Role, str, str]]:
    """Return the role, the name and the regular expression of each entry in `words.toml`."""
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return [
        (Role[role.upper()], name, "|".join(patterns))
        for role, entries in table.items()
        for name, patterns in (entries if isinstance(entries, dict) else {"": entries}).items()
    ]
