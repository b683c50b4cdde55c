"""Text as a reader types or pastes it."""

import re
from typing import Annotated

from pydantic import AfterValidator

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ufffe\uffff]")


def _printable(text: str) -> str:
    """Return a text with ordinary line breaks. Raises ValueError if it has another control character."""
    text = "\n".join(text.splitlines())
    if _UNPRINTABLE.search(text):
        raise ValueError("it has a control character, which cannot be printed; type that part again")
    return text


TypedText = Annotated[str, AfterValidator(_printable)]
