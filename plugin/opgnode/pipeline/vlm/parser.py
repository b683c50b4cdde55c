"""The replies that we ask a model for, and how its findings become triples. Everything else in a reply is dropped."""

import json
import re
from collections.abc import Iterator
from typing import Any

from opgnode.pipeline.vlm.client import Json, ModelError, Reply, strict_object
from opgnode_reporting import causes
from opgnode_reporting.kinds import REGIONS, TEETH, Binding, Triple
from opgnode_reporting.tooth import ALL_TEETH
from opgnode_reporting.vocabulary import TERMS, Term, fields_at, is_triple, terms_of

_TOOTH_NUMBERS = sorted(map(str, ALL_TEETH))
_MAX_FINDINGS = 200
_TOKENS_PER_FINDING = 50


def _tidy(word: Any) -> str:
    """Normalise a model's spelling, so that 36, "#36" and "Root canal filling" are all understood."""
    return re.sub(r"[ -]", "_", str(word).strip("# ").lower())


def findings_schema(max_tokens: int) -> Json:
    """Return the schema of a list of triples. It allows no more than fit a reply, as small models repeat themselves."""
    kinds = []
    for locations, field, values in _voted_triples():
        # OpenAI's strict mode wants the first key to tell the branches apart. Nothing reads it.
        kind = field if locations == _TOOTH_NUMBERS else f"{locations[0]} {field}"
        triple = {"location": _one_of(locations), "field": _one_of([field]), "value": _one_of(values)}
        kinds.append(strict_object(kind=_one_of([kind]), **triple))
    most = min(max(max_tokens // _TOKENS_PER_FINDING, 1), _MAX_FINDINGS)
    return strict_object(findings={"type": "array", "items": {"anyOf": kinds}, "maxItems": most})


def _one_of(words: list[str]) -> Json:
    return {"type": "string", "enum": words}


def _voted_triples() -> Iterator[tuple[list[str], str, list[str]]]:
    """Yield locations, a field, and the values that it can have there."""
    for place in (TEETH, *REGIONS):
        for field in fields_at(place):
            values = [term.value for term in terms_of(field) if place in term.places and _is_voted_on(term)]
            if values:
                yield (_TOOTH_NUMBERS if place == TEETH else [place]), field, values


def _is_voted_on(term: Term) -> bool:
    """Return whether a model may report a term. It names one location, so it cannot give a span."""
    return not (term.derived or term.readers_only or term.binding is Binding.SPAN)


def vocabulary_in_words() -> str:
    """List what a model may report, as lines of "location; field; values"."""
    lines = []
    for locations, field, values in _voted_triples():
        place = "an FDI number" if locations == _TOOTH_NUMBERS else locations[0]
        lines.append(f"{place}; {field}; {', '.join(values)}")
    return "\n".join(lines)


SCORE_SCHEMA = strict_object(score={"type": "number"})


def json_in(reply: Reply) -> Json:
    """Return the reply's JSON object, even with words or a code fence around it. Raises ModelError."""
    if reply.truncated:
        raise ModelError(causes.REPLY_CUT_SHORT())
    try:
        start = reply.text.index("{")
        end = reply.text.rindex("}") + 1
        return dict(json.loads(reply.text[start:end]))
    except (ValueError, RecursionError) as error:
        raise ModelError(causes.REPLY_NOT_JSON()) from error


def parse_findings(reply: Reply) -> tuple[list[Triple], int]:
    """Return a reply's valid triples, each once, and the count of its bad items. Raises ModelError if all are bad."""
    items = json_in(reply).get("findings")
    if not isinstance(items, list) or len(items) > _MAX_FINDINGS:
        raise ModelError(causes.REPLY_OFF_SCHEMA())
    triples = [triple for triple in map(_triple, items) if triple]
    if items and not triples:
        raise ModelError(causes.REPLY_OFF_VOCABULARY())
    return list(dict.fromkeys(triples)), len(items) - len(triples)


def _triple(item: Any) -> Triple | None:
    """Return the triple in an item of a reply, if it is one that a model may report."""
    if not isinstance(item, dict):
        return None
    location, field, value = (_tidy(item.get(key)) for key in ("location", "field", "value"))
    return (location, field, value) if is_triple(location, field, value) and _is_voted_on(TERMS[field, value]) else None
