"""Find a picture's sidecar, and read its keys and numbers as programs write them."""

import json
import re
from decimal import Decimal
from pathlib import Path
from typing import Any

from opgnode import causes
from opgnode.errors import UnreadableImage

SUFFIXES = (".json", ".JSON", ".Json")
_MAX_BYTES = 64 * 1024
_SPELLINGS = {
    "id": ("id", "patientid"),
    "family": ("family", "familyname", "lastname", "surname"),
    "given": ("given", "givenname", "firstname"),
    "born": ("born", "birthdate", "patientbirthdate", "dateofbirth", "dob"),
    "sex": ("sex", "patientsex", "gender"),
    "accession": ("accession", "accessionnumber"),
    "taken": ("taken", "studydate"),
}
"""The keys of each field, in lower case and without separators."""
_FIELD_OF = {key: field for field, keys in _SPELLINGS.items() for key in keys}


def sidecar_of(picture: Path) -> Path | None:
    """Return `scan.jpg.json` or `scan.json`, if there is one."""
    candidates = (picture.with_name(name + suffix) for name in (picture.name, picture.stem) for suffix in SUFFIXES)
    return next((file for file in candidates if file.is_file()), None)


def read_sidecar(sidecar: Path) -> dict[str, Any]:
    """Return the fields that a sidecar fills in. Other keys are left out. Raises UnreadableImage or OSError."""
    with sidecar.open("rb") as file:
        content = file.read(_MAX_BYTES)
    try:
        pairs = json.loads(content, object_pairs_hook=tuple, parse_float=Decimal, parse_constant=lambda _: None)
    except (ValueError, RecursionError, ArithmeticError):
        raise UnreadableImage(causes.SIDECAR_NOT_JSON()) from None
    if not isinstance(pairs, tuple):
        raise UnreadableImage(causes.BAD_SIDECAR(fields="id"))
    fields: dict[str, Any] = {}
    for key, given in pairs:
        field = _FIELD_OF.get(re.sub(r"[\W_]", "", key).lower())
        value = _as_text(given)
        if field and value not in (None, "") and fields.setdefault(field, value) != value:
            raise UnreadableImage(causes.BAD_SIDECAR(fields=field))
    return fields


def _as_text(value: Any) -> Any:
    """Return a number as its digits. A program that has only floating point writes 4711 as 4711.0."""
    is_number = isinstance(value, int | Decimal) and not isinstance(value, bool)
    return re.sub(r"\.0+$", "", str(value)) if is_number else value
