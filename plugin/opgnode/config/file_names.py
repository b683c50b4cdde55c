"""A site's pattern for the names of pictures, such as `{id}_{family}_{given}_{born}_*` or `{id}/*`."""

import re
from pathlib import PurePath

_DATE = r"\d{4}-?\d\d-?\d\d"
_FIELDS = {"id": "", "family": "", "given": "", "born": _DATE, "sex": "[MFO]", "accession": "", "taken": _DATE}
"""Each with what it matches. An empty one matches any text that has none of the pattern's separators."""
_PART = re.compile(r"(\{[^{}]*\}|\*)")
_LETTERS_AND_NUMBER = "*{id}"
"""Open Dental calls a patient's folder so, as in DoeJane4711."""
_COPY_MARK = re.compile(r"( ?\(\d{1,3}\)|( -)? (copy|kopie|copia|copie)( \d+)?| \(copy\))+$", re.IGNORECASE)
"""What file managers and browsers add to a name that is taken."""
_CAMERA_NAME = re.compile(
    r"(img|image|imagen|dsc[fn]?|pxl|photo|foto|bild|picture|scan|screenshot|export|untitled)[ _-]*(\d|$)"
    r"|(19|20)\d\d[01]\d[0-3]\d[_-][0-2]\d[0-5]\d[0-5]\d",
    re.IGNORECASE,
)
"""How cameras and scanners call their files: by a word and a counter, or by the date and the time."""


def fields_in(picture: PurePath, pattern: str) -> dict[str, str]:
    """Return the fields in a picture's path below the watched folder. Empty if it does not fit, or is a camera's."""
    name = _COPY_MARK.sub("", picture.stem)
    text = "/".join([*picture.parent.parts, name]) if "/" in pattern else name
    match = compile_pattern(pattern).fullmatch(text)
    if match is None:
        return {}
    fields = match.groupdict()
    if any(_CAMERA_NAME.match(text, match.start(field)) for field in fields.keys() - {"taken", "born"}):
        return {}
    is_any_word = len(fields) == 1 and not re.search(r"\d", fields["id"])
    return {} if is_any_word else fields


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """Return an expression for a whole name without its suffix, or for a path if the pattern has a slash.

    A name fits in one way or in none, so that no part of a double name is ever taken for an ID. Raises ValueError, as
    a settings validator must.
    """
    names = [part.strip("{}") for part in _PART.findall(pattern) if part != "*"]
    if "id" not in names or len(set(names)) < len(names) or not _FIELDS.keys() >= set(names):
        raise ValueError(f"expected {{id}}, and at most once each of {', '.join(list(_FIELDS)[1:])} in braces")
    *folders, file = pattern.split("/")
    if not all([*folders, file]) or "\\" in pattern:
        raise ValueError("write a path from the watched folder on, with one / between its names")
    pieces = [_expression(folder, star="[^/]*") for folder in folders]
    return re.compile("/".join([*pieces, _expression(file, star=".*")]), re.IGNORECASE)


def _expression(pattern: str, *, star: str) -> str:
    """Return the expression for the name of one folder or file. Raises ValueError."""
    if pattern == _LETTERS_AND_NUMBER:
        return r"[^\d/]*(?P<id>\d+)"
    parts = _PART.split(pattern)
    literals = parts[::2]
    if not all(literals[1:-1]):
        raise ValueError("two fields, or a field and a star, need a separator between them; for DoeJane4711, use *{id}")
    if "*" in parts[1:-2:2]:
        raise ValueError("a star can stand only for the end of a name")
    separators = "/" + "".join({literal[0] for literal in literals[1:] if literal})
    pieces = [re.escape(literals[0])]
    for part, literal in zip(parts[1::2], literals[1:], strict=True):
        name = part.strip("{}")
        excluded = separators
        if name == "id" and not literal:  # the mark of a copy, in any language, would become part of it
            excluded += " ()"
        free_text = f"[^{re.escape(excluded)}]+"
        pieces.append(star if part == "*" else f"(?P<{name}>{_FIELDS[name] or free_text})")
        pieces.append(re.escape(literal))
    return "".join(pieces)
