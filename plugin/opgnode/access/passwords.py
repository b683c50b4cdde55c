"""Hash and verify passwords with Argon2id."""

import secrets
import threading
import unicodedata
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from opgnode.errors import OperatorError

MIN_PASSWORD_CHARS = 12
MAX_PASSWORD_CHARS = 256

_hasher = PasswordHasher()
_verification_slots = threading.Semaphore(2)  # each verification takes 64 MB


def hash_password(password: str) -> str:
    """Return the hash to store. Raises OperatorError if the password is too short or too long."""
    if not MIN_PASSWORD_CHARS <= len(password) <= MAX_PASSWORD_CHARS:
        raise OperatorError(f"a password has {MIN_PASSWORD_CHARS} to {MAX_PASSWORD_CHARS} characters")
    return _hasher.hash(_normalised(password))


def verify_password(password: str, stored_hash: str | None) -> bool:
    """Say whether the password matches the stored hash.

    With no hash it checks a decoy, so that an unknown name takes as long to refuse as a wrong password.
    """
    try:
        with _verification_slots:
            _hasher.verify(stored_hash or _decoy_hash(), _normalised(password))
    except VerificationError:
        return False
    return bool(stored_hash)


def _normalised(password: str) -> str:
    """Return the password in one Unicode form, since keyboards differ in how they encode an accented letter."""
    return unicodedata.normalize("NFKC", password)


@cache
def _decoy_hash() -> str:
    return _hasher.hash(secrets.token_urlsafe())
