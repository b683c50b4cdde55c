"""The words of a question: what clinicians and patients call findings and places, and what they want to know."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from enum import Enum, auto
from functools import lru_cache

from opgnode.pipeline.questions.lexicon import Topic, topics
from opgnode_reporting.kinds import Kind
from opgnode_reporting.vocabulary import KINDS


class Role(Enum):
    """What a word does in a question."""

    TOPIC = auto()
    NUMBER = auto()
    """One tooth or a range of teeth, in any notation."""
    JAW = auto()
    SIDE = auto()
    QUADRANT = auto()
    ORDINAL = auto()
    KIND = auto()
    """Of tooth."""
    DENTITION = auto()
    REGION = auto()
    LINK = auto()
    """One of: and, or, with, not, except, both."""
    WISH = auto()
    """One of: count, changes, summary, quality, present, attention, universal."""
    NOUN = auto()
    """Ends a phrase of place, and narrows nothing: teeth, jaw, side."""
    FILLER = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class Word:
    """A word or a phrase, under its usual name."""

    role: Role
    name: str
    topic: Topic | None = None


_NAMED = {
    Role.JAW: {"upper": "uppers?|top|maxilla(ry)?", "lower": "lowers?|bottom|mandible|mandibular"},
    Role.SIDE: {"left": "left|lhs", "right": "right|rhs"},
    Role.QUADRANT: {
        "1": "q ?1|quadrant 1|(first|1st) quadrant|urq?",
        "2": "q ?2|quadrant 2|(second|2nd) quadrant|ulq?",
        "3": "q ?3|quadrant 3|(third|3rd) quadrant|llq?",
        "4": "q ?4|quadrant 4|(fourth|4th) quadrant|lrq?",
    },
    Role.ORDINAL: {
        "first": "first|1st",
        "second": "second|2nd",
        "third": "third|3rd",
        "central": "centrals?",
        "lateral": "laterals?",
    },
    Role.KIND: {
        "incisor": "incisors?",
        "canine": "canines?|cuspids?|eye ?(tooth|teeth)",
        "premolar": "pre-?molars?|bicuspids?",
        "molar": "molars?",
        "third molar": "wisdoms?( tooth| teeth)?|8'?s|eights",
        "second molar": "7'?s|sevens",
        "first molar": "6'?s|sixes",
        "front": "front|anteriors?",
        "back": "back|posteriors?",
    },
    Role.DENTITION: {"primary": "primary|deciduous|baby|milk", "permanent": "permanent|adult"},
    Role.REGION: {
        "sinus": "(maxillary )?(sinus(es)?|antrum|antra)",
        "tmj": "tmjs?|(temporomandibular |jaw )?joints?|condyles?",
        "periodontium": "periodontium|gums?|generali[sz]ed",
    },
    Role.LINK: {
        "and": "and|as well as|plus",
        "or": "or",
        "with": "with|also",
        "both": "both",
        "not": "(but )?(no|not|without)|lack(s|ing)?|free (of|from)|(do|does|is|are|have|has)n'?t",
        "except": "except( for)?|excluding|apart from|aside from|other than|besides|but|not counting|ignoring",
    },
    Role.WISH: {
        "count": "how many|count|(total )?number of",
        "changes": "new(ly)?|chang(ed?|es)|differen(t|ces?)|compar(e|ed|ison)|since|progress(ed|ion)",
        "summary": "summar(y|i[sz]e)|overview|overall|impression|everything|main|key",
        "quality": "(image )?quality|(needs? a )?retake|positioning|diagnostic",
        "present": "present|still( there| have)?|remain(s|ing)?|visible|visuali[sz]ed|erupted",
        "attention": "needs? (attention|treatment|work|treating)|urgent|concern(s|ing)?",
        "universal": "universal( numbering| system| notation)?",
    },
    Role.NOUN: {"": "tooth|teeth|jaws?|arch(es)?|sides?|quadrants?|regions?|areas?|mouth|dentition"},
}
_FILLER = """
a abnormal abnormalities abnormality about affected affecting all already an any anything anywhere appear appears are
around at be been being by check clear condition currently d dental describe detect detected did do does done each
earlier everywhere evidence evident exactly fdi find finding findings fine following for found from get give good got
had has have having he healthy her here his how i identified identify if image in involved is issue issues it its just
know last lie lies like list located location look looks m me my name normal notation noted number numbers of ok okay
on one ones opg opt our palmer panoramic pathology patient picture placed please previous previously prior problem
problems radiograph ray root roots s scan see seen she show showing shown shows sign signs some state status study
tell than that the their them there these they this those time tip tips to total treated treatment us ve visit was we
were what whats where whether which work wrong x xray you your
"""
_FILLERS = frozenset(_FILLER.split())
_TOOTH = r"(?:[ul][lr] ?[1-8a-e]|#? ?[1-8]\.[1-8]|#? ?\d{1,2}|#[a-t])"
_ASKING_POLITELY = (
    r"(can|could|would) you|would like|need to (know|see)|(can|could)(?=.* (see|seen)\b)"
    "|(can|could) (i|we) (get|have)(?= an? (summary|overview|list))"
)
"""Elsewhere "can", "could", "would" and "need" stay unknown: to see no crown is not to say that none is due."""
_NEXT_WORD = re.compile(r"#? ?\d+|#?\w+|[,;/&]")
_SIGNS = {",": "and", ";": "and", "&": "and", "/": "or"}
_SPELLED_RIGHT = """caries carious cavity cavities decayed missing impacted impaction implant implants filling fillings
crowns crowned bridge periapical apical lesion lesions abscess radiolucency restoration restorations treatment wisdom
molars premolar premolars incisor incisors canine canines maxilla mandible maxillary mandibular sinuses teeth which
periodontitis extracted remnant retained endodontic previous changed summary upper lower right"""
_SHORTEST_CORRECTED = 5
_LEAST_LIKENESS = 0.8


def words_of(text: str) -> list[Word]:
    """Split a question into words. The longest match wins, and small typing errors are put right."""
    plain = " ".join(text.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").replace("\N{EN DASH}", "-").split())
    for unknown in [word.name for word in _split(plain) if word.role is Role.UNKNOWN]:
        likely = get_close_matches(unknown, _SPELLED_RIGHT.split(), 1, _LEAST_LIKENESS)
        if likely and len(unknown) >= _SHORTEST_CORRECTED and unknown[0] == likely[0][0]:
            plain = re.sub(rf"\b{re.escape(unknown)}\b", likely[0], plain)
    return _split(plain)


@lru_cache(maxsize=1)
def _patterns(_kinds: tuple[Kind, ...]) -> list[tuple[re.Pattern[str], Word]]:
    """Compile the pattern of each word. They are kept for as long as the kinds stay the same."""
    rules = [
        (_ASKING_POLITELY, Word(Role.FILLER, "")),
        ("(good|fine|ok|okay) for", Word(Role.UNKNOWN, "")),
        *((pattern, Word(Role.TOPIC, "", topic)) for pattern, topic in topics(loosely=True)),
        *((pattern, Word(role, name)) for role, names in _NAMED.items() for name, pattern in names.items()),
        (rf"{_TOOTH}(?: ?(?:-|to|through) ?(?:tooth )?{_TOOTH})?", Word(Role.NUMBER, "")),
    ]
    return [(re.compile(rf"(?:{pattern})(?!\w)"), word) for pattern, word in rules]


def _split(plain: str) -> list[Word]:
    words = []
    patterns = _patterns(tuple(KINDS.values()))
    position = 0
    while found := _NEXT_WORD.search(plain, position):
        start = found.end() - len(found[0].lstrip())
        matches = [(match, word) for pattern, word in patterns if (match := pattern.match(plain, start))]
        match, word = max(matches, key=lambda pair: pair[0].end(), default=(found, _plain_word(found[0].strip())))
        words.append(Word(Role.NUMBER, match[0]) if word.role is Role.NUMBER else word)
        position = match.end()
    return words


def _plain_word(text: str) -> Word:
    if text in _SIGNS:
        return Word(Role.LINK, _SIGNS[text])
    return Word(Role.FILLER if text in _FILLERS else Role.UNKNOWN, text)
