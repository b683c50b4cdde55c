"""Have old jobs found by every word that a new one is found by."""

from opgnode.storage.ledger.migrations import execute
from opgnode.storage.ledger.search import words_of

revision = "0009"
down_revision = "0008"

_ADD_WORD = "INSERT INTO search_words (word, job_id) VALUES (:word, :job_id) ON CONFLICT DO NOTHING"


def upgrade() -> None:
    """Add the words that each job lacks."""
    for job_id, *texts in execute("SELECT job_id, patient_name, patient_id, accession FROM studies").all():
        execute(_ADD_WORD, [{"word": word, "job_id": job_id} for word in words_of("\n".join(texts))])
