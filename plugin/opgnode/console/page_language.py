"""The language and the tooth notation in which a request wants its reasons. A program gets English and FDI."""

from typing import Annotated, cast

from fastapi import Depends
from starlette.requests import HTTPConnection

from opgnode_reporting.wording import LANGUAGES, NOTATION_NAMES, Notation, Wording


def page_wording(request: HTTPConnection) -> Wording:
    """Return the wording that the headers `X-Page-Language` and `X-Page-Notation` ask for."""
    language = request.headers.get("X-Page-Language", "")
    notation = request.headers.get("X-Page-Notation", "")
    return Wording(
        language if language in LANGUAGES else "en", cast(Notation, notation) if notation in NOTATION_NAMES else "fdi"
    )


PageWording = Annotated[Wording, Depends(page_wording)]
"""A route's parameter of this type words reasons for the page that sent the request."""
