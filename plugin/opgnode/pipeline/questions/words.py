"""The words that are understood: many in a question, and only exact ones in a language model's prose."""

import re
from difflib import get_close_matches

from opgnode.pipeline.questions.lexicon import Lexicon, Role, Word, names_of
from opgnode_reporting import Tooth

_PLACES = {
    Role.JAW: {"upper": "upper|maxilla(ry)?", "lower": "lower|mandible|mandibular"},
    Role.SIDE: {"": "left|right"},
    Role.ORDINAL: {"": "first|second|third|central|lateral"},
    Role.KIND: {"incisor": "incisors?", "canine": "canines?", "premolar": "pre-?molars?", "molar": "molars?"},
    Role.DENTITION: {"": "primary"},
    Role.REGION: {
        "sinus": "(maxillary )?sinus(es)?",
        "joint": "(temporomandibular )?joints?|tmjs?",
        "periodontium": "periodontium|generali[sz]ed",
    },
}

_IN_PROSE = {
    Role.UNKNOWN: {"": r"\d+ ?(-|to|through) ?(tooth )?#?\d+"},  # a range claims teeth that it does not name
    Role.COUNT: {"": "[0-9]{1,2}(?= teeth)"},
    Role.NUMBER: {"": r"([1-4][1-8]|[5-8][1-5])(?!\.\d)"},
    Role.ORDINAL: {"third": "wisdom"},
    Role.REGION: {"soft tissue": "soft[ -]tissues?"},
    Role.ABSENT: {"": "absent|not (seen|visible|present|detected|found)"},
    Role.NOT: {"": "no|not|without|neither|free of"},
    Role.LINK: {"": "and|but|while|whereas|[,;]"},
    Role.FILLER: {"": "needs attention|in fdi notation"},
}
BACK_REFERENCES = {"it", "its", "they", "this", "these", "also", "too", "which"}
"""Words by which a sentence leans on the one before."""
VERBS = {"is", "are", "was", "were", "has", "have", "shows", "show", "carries", "carry", "appears", "appear"}
HEDGES = {"possible", "possibly", "suspected", "likely", "probable", "probably", "may"}
_NEUTRAL = """a an the tooth teeth on in at of to with for there or nor as well be been seen noted found detected
present visible identified observed evident evidence sign signs any patient patient's side jaw jaws radiograph panoramic
image finding findings summary earlier previous treatment dental fdi number numbered affects affecting involves does do
"""
PROSE = Lexicon(
    (_PLACES, _IN_PROSE),
    fillers={*_NEUTRAL.split(), *BACK_REFERENCES, *VERBS, *HEDGES},
    next_word=re.compile(r"\d+\.\d+|[\w']+|[^\s.:()#*-]"),
)

_TOOTH = r"(?:[ul][lr] ?[1-8a-e]|#? ?[1-8]\.[1-8]|#? ?\d{1,2}|#[a-t])"
_IN_QUESTIONS = {
    # Elsewhere "can", "could", "would" and "need" stay unknown: to see no crown is not to say that none is due.
    Role.FILLER: {
        "please": r"(can|could|would) you|would like|need to (know|see)|(can|could)(?=.* (see|seen)\b)"
        "|(can|could) (i|we) (get|have)(?= an? (summary|overview|list))"
    },
    Role.UNKNOWN: {"": "(good|fine|ok|okay) for"},
    Role.NUMBER: {"": rf"{_TOOTH}(?: ?(?:-|to|through) ?(?:tooth )?{_TOOTH})?"},
    Role.JAW: {"upper": "uppers|top", "lower": "lowers|bottom"},
    Role.SIDE: {"left": "lhs", "right": "rhs"},
    Role.QUADRANT: {
        "1": "q ?1|quadrant 1|(first|1st) quadrant|urq?",
        "2": "q ?2|quadrant 2|(second|2nd) quadrant|ulq?",
        "3": "q ?3|quadrant 3|(third|3rd) quadrant|llq?",
        "4": "q ?4|quadrant 4|(fourth|4th) quadrant|lrq?",
    },
    Role.ORDINAL: {"first": "1st", "second": "2nd", "third": "3rd", "central": "centrals", "lateral": "laterals"},
    Role.KIND: {
        "canine": "cuspids?|eye ?(tooth|teeth)",
        "premolar": "bicuspids?",
        "third molar": "wisdoms?( tooth| teeth)?|8'?s|eights",
        "second molar": "7'?s|sevens",
        "first molar": "6'?s|sixes",
        "front": "front|anteriors?",
        "back": "back|posteriors?",
    },
    Role.DENTITION: {"primary": "deciduous|baby|milk", "permanent": "permanent|adult"},
    Role.REGION: {"sinus": "(maxillary )?antr(um|a)", "joint": "jaw joints?|condyles?", "periodontium": "gums?"},
    Role.LINK: {
        "and": "and|as well as|plus|[,;&]",
        "or": "or|/",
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
_QUESTIONS = Lexicon(
    (_PLACES, _IN_QUESTIONS),
    fillers=set(_FILLER.split()),
    next_word=re.compile(r"(?:# ?)?\d+|#?\w+|[,;/&]"),
    has_loose_names=True,
)
_SPELLED_RIGHT = """caries carious cavity cavities decayed missing impacted impaction implant implants filling fillings
crowns crowned bridge periapical apical lesion lesions abscess radiolucency restoration restorations treatment wisdom
molars premolar premolars incisor incisors canine canines maxilla mandible maxillary mandibular sinuses teeth which
periodontitis extracted remnant retained endodontic previous changed summary upper lower right"""
_SHORTEST_CORRECTED = 5
_LEAST_LIKENESS = 0.8


def question_words(text: str) -> list[Word]:
    """Split a question into words, with small typing errors put right."""
    for unknown in names_of(_QUESTIONS.split(text), Role.UNKNOWN):
        likely = get_close_matches(unknown, _SPELLED_RIGHT.split(), 1, _LEAST_LIKENESS)
        if likely and len(unknown) >= _SHORTEST_CORRECTED and unknown[0] == likely[0][0]:
            text = re.sub(rf"\b{re.escape(unknown)}\b", likely[0], text.lower())
    return _QUESTIONS.split(text)


def teeth_in(text: str) -> list[Tooth]:
    """Return each FDI number that a text names, once."""
    return [Tooth(number) for number in dict.fromkeys(names_of(PROSE.split(text), Role.NUMBER))]
