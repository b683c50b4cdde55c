"""Kinds of finding that the tests add, as a user's model would."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from opgnode_reporting import vocabulary, wording
from opgnode_reporting.kinds import JOINTS, PRESENT, Binding, Grade, Kind, Priority

EROSION = Kind(
    "condylar_erosion",
    PRESENT,
    "Condylar erosion",
    Priority.NOTE,
    (255, 120, 0),
    binding=Binding.SIDE,
    places=JOINTS,
    grades=(
        Grade("mild", "Mild condylar erosion", labels=("erosion_mild",)),
        Grade("severe", "Severe condylar erosion", labels=("erosion_severe",), priority=Priority.ATTENTION),
    ),
    advice="Examine the joints ({places}).",
    patient_words="Wear of a jaw joint",
    question_words="worn condyles?",
)
EROSION_WORDS = {"de": {"Severe condylar erosion": "Schwere Kondyluserosion"}}


@contextmanager
def restored_vocabulary(languages=()):
    """Take out afterwards whatever kinds are added meanwhile."""
    tables = [vocabulary.KINDS, vocabulary.TERMS, vocabulary.TERM_OF_LABEL, vocabulary.TERMS_OF_CLASS]
    tables += [wording._added_translations[language] for language in languages]
    with ExitStack() as stack:
        for table in tables:
            stack.enter_context(patch.dict(table))
        yield


@contextmanager
def added(kind, translations=None):
    """Add a kind, and take it out again afterwards."""
    with restored_vocabulary(translations or ()):
        vocabulary.add_kind(kind, translations)
        yield
