"""Find jobs by the beginnings of the words of a name, a patient ID or an accession number."""

import re

from sqlalchemy import ColumnElement, and_, delete, false, insert, select, true
from sqlalchemy.orm import Session

from opgnode.spelling import plain_words, spellings
from opgnode.storage.ledger.database import Ledger
from opgnode.storage.ledger.schema import Job, SearchWord

_MAX_WORD_CHARS = 64
_COMMON_FROM_JOBS = 2000
_LAST_CHARACTER = "\U0010ffff"
_WRITTEN_WITHOUT_SPACES = re.compile("[\u1100-\u11ff\u3040-\u9fff]")


def words_of(text: str) -> set[str]:
    """Return the words under which a text is found. "O'Brien A0042" is also found as brien and as 42.

    Each line is one field. The words of a field, or of a part of a name, are also joined, as in rx26501 and vanderberg.
    """
    words = {word for spelling in spellings(text) for word in spelling}
    words.update(plain_words(text, apostrophe=" "))
    for field in re.split(r"[\n^=,]", text):
        for parts in spellings(field):
            words.update("".join(parts[start:]) for start in range(len(parts)))
    for word in list(words):
        for digits in re.findall(r"\d+", word):
            words |= {digits, digits.lstrip("0")}
        if _WRITTEN_WITHOUT_SPACES.search(word):
            words.update(word[start:] for start in range(len(word)))
    return {word[:_MAX_WORD_CHARS] for word in words if word}


def index(session: Session, job_id: int, text: str) -> None:
    """Have a job found by the words of this text, and by no others."""
    session.execute(delete(SearchWord).where(SearchWord.job_id == job_id))
    rows = [{"word": word, "job_id": job_id} for word in words_of(text)]
    if rows:
        session.execute(insert(SearchWord), rows)


def matches(ledger: Ledger, search: str, *, whole_words: bool = False) -> ColumnElement[bool]:
    """Return the condition that a job has a word that begins with each of the typed ones, or that is each."""
    if search.strip() and not plain_words(search):
        return false()
    conditions = []
    for typed in plain_words(search):
        start = typed[:_MAX_WORD_CHARS]
        begins = and_(SearchWord.word >= start, SearchWord.word < start + _LAST_CHARACTER)
        conditions.append(_has_word(ledger, SearchWord.word == start if whole_words else begins))
    return and_(true(), *conditions)


def _has_word(ledger: Ledger, fits: ColumnElement[bool]) -> ColumnElement[bool]:
    """Return the condition that a job has such a word. For a common one, it is quicker to try each job in turn."""
    found = select(SearchWord.job_id).where(fits)
    is_common = ledger.first(found.offset(_COMMON_FROM_JOBS)) is not None
    return found.where(SearchWord.job_id == Job.id).exists() if is_common else Job.id.in_(found)
