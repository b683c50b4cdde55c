"""The identifier that a header gives its patient: the ID, and the system within which it means one person."""

import hashlib
import re
from urllib.parse import quote

from pydicom import Dataset

from opgnode.config.settings import Site
from opgnode.spelling import plain_words
from opgnode_reporting.dicom.header import text_of
from opgnode_reporting.fhir import PatientKey

_URI = re.compile(r"(https?://|urn:)\S+")
_OID = re.compile(r"[0-2](\.\d+){2,}")
_OUR_SYSTEMS = "urn:opgnode:"
_PLACEHOLDER_ID = re.compile(
    r"0*|9{5,}|x{2,}|unk(nown)?|none|null|nil|na|no(patient)?id|id|patient(id)?|anon(ymous|ymi[sz]ed)?|emergency"
    r"|default|dummy|temp|tmp|new|test|unbekannt|desconocido|inconnu"
)
"""In lower case, and without punctuation."""
_MADE_UP_ISSUER = re.compile(r"DCM4CHEE\.\w+\.\w+", re.IGNORECASE)
"""That archive stamps a hash of the name and the birth date on each patient who comes without an issuer."""


def patient_key(header: Dataset, site: Site, sender: str) -> PatientKey | None:
    """Return the identifier in a header, or None if it has no real patient ID. `sender` is the calling AE title."""
    patient_id = text_of(header, "PatientID")
    if is_placeholder(patient_id):
        return None
    issuer = real_issuer(text_of(header, "IssuerOfPatientID"))
    if issuer not in site.identifier_systems:
        issuer = _universal_issuer(header) or issuer
    return key_for(patient_id, issuer, site, sender)


def is_placeholder(patient_id: str) -> bool:
    """Return whether an ID is empty, or is what units write when nobody has typed one, such as 0 or unknown."""
    return _PLACEHOLDER_ID.fullmatch("".join(plain_words(patient_id))) is not None


def real_issuer(issuer: str) -> str:
    """Return the issuer, or nothing if an archive made it up."""
    return "" if _MADE_UP_ISSUER.fullmatch(issuer) else issuer


def is_our_system(system: str) -> bool:
    """Return whether we coined this system, for want of the one that the EHR uses."""
    return system.startswith(_OUR_SYSTEMS)


def system_of_sender(sender: str) -> str:
    """Return the system of an ID without an issuer. It is the sender's: patient 1 of two units may be two people."""
    return f"{_OUR_SYSTEMS}sender:{quote(sender, safe='')}"


def key_for(patient_id: str, issuer: str, site: Site, sender: str) -> PatientKey:
    """Return the identifier for an ID and its issuer. An empty issuer means the site's."""
    system = _system_of(issuer or site.issuer, site, sender)
    return PatientKey(system, patient_id, create=site.creates_patients, issuer=issuer or site.issuer)


def patient_hash(key: PatientKey | None) -> str | None:
    """Return the value that joins a patient's studies in the ledger.

    Ledgers store it, so it must never change: not the list, not its order, and not the type of a value, whose `repr`
    is hashed. A change would split every history without an error. tests/released pins it.
    """
    if key is None:
        return None
    return hashlib.sha256(repr([key.system, key.value]).encode()).hexdigest()


def _system_of(issuer: str, site: Site, sender: str) -> str:
    systems = site.identifier_systems
    if issuer in systems:
        return systems[issuer]
    if _URI.fullmatch(issuer):
        return issuer
    if _OID.fullmatch(issuer):
        return f"urn:oid:{issuer}"
    if issuer:
        return f"{_OUR_SYSTEMS}issuer:{quote(issuer, safe='')}"
    return system_of_sender(sender)


def _universal_issuer(header: Dataset) -> str:
    for item in header.get("IssuerOfPatientIDQualifiersSequence", []):
        if text_of(item, "UniversalEntityIDType") in ("ISO", "URI"):
            return text_of(item, "UniversalEntityID")
    return ""
