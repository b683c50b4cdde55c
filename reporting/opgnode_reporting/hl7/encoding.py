"""HL7 v2's segments, components and escape sequences (v2.5.1, 2.5 to 2.7)."""

import hashlib
from collections.abc import Iterable

Fields = dict[int, str]
"""A segment's fields by their numbers, escaped already."""

NULL = '""'
"""A field's value that tells the receiver to clear it. An empty field would leave it as it is."""

_ESCAPES = str.maketrans({"|": "\\F\\", "^": "\\S\\", "~": "\\R\\", "\\": "\\E\\", "&": "\\T\\"})
_CONTROL_CHARACTERS = dict.fromkeys([*range(0x20), 0x7F], " ")
_CONTROL_ID_CHARS = 20


def escape(text: str) -> str:
    """Return a text with its delimiters escaped, and a space for each control character."""
    return text.translate(_ESCAPES | _CONTROL_CHARACTERS)


def components(*texts: str) -> str:
    """Return a field that has these texts as its components."""
    return "^".join(map(escape, texts)).rstrip("^")


def segment(name: str, fields: Fields) -> str:
    """Return a segment, without its ending."""
    values = [fields.get(number, "") for number in range(_first_number(name), max(fields) + 1)]
    return "|".join([name, *values]).rstrip("|")


def fields_of(line: str) -> Fields:
    """Return the fields of one segment."""
    name, *values = line.split("|")
    return dict(enumerate(values, _first_number(name)))


def with_results(opening: Iterable[str], results: Iterable[Fields]) -> str:
    """Return a message of the opening segments, and then of one numbered OBX for each result."""
    numbered = [segment("OBX", fields | {1: str(number)}) for number, fields in enumerate(results, 1)]
    return "\r".join([*opening, *numbered, ""])


def control_id(*facts: object) -> str:
    """Return a value for MSH-10 that is the same whenever these facts are."""
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:_CONTROL_ID_CHARS]


def _first_number(name: str) -> int:
    return 2 if name == "MSH" else 1  # MSH-1 is the separator itself
