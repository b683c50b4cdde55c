"""The IDs of teeth and findings.

An ID is a hash of where and as what a thing was first seen, so a reread gives it the same ID. It is then stored, and
stays when the thing is renumbered, moved or graded anew. What a reader adds is hashed with its revision, so the ID of
something that was removed never comes back for another thing.
"""

import hashlib
from collections.abc import Container
from itertools import count

_DIGITS = 10


def tooth_id(fdi: str, *, added_in: int | None = None) -> str:
    """Return the ID of a tooth that is first seen under this number. `added_in` is the revision of a reader's tooth."""
    return _hashed("t", fdi, added_in)


def finding_id(triple: tuple[str, str, str], *, added_in: int | None = None, taken: Container[str] = ()) -> str:
    """Return the ID of a finding that is first seen as this triple. `added_in` is the revision of a reader's finding.

    Several findings can have one triple, such as two cysts in a jaw. Pass the IDs given so far as `taken`.
    """
    candidates = (_hashed("f", *triple, added_in, ordinal) for ordinal in count())
    return next(candidate for candidate in candidates if candidate not in taken)


def _hashed(prefix: str, *facts: str | int | None) -> str:
    return prefix + hashlib.sha256("|".join(map(str, facts)).encode()).hexdigest()[:_DIGITS]
