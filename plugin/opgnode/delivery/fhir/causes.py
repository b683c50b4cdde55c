"""Why an EHR did not get a report."""

from opgnode_reporting.reasons import Cause, Remedy

_ASSIGN = (Remedy.ASSIGN_PATIENT,)
_RETRY = (Remedy.RETRY,)

NOT_FHIR = Cause("fhir.not_fhir", "it does not answer as a FHIR server", remedies=(Remedy.CHECK_SETTINGS,))
NO_PATIENT_SEARCH = Cause("fhir.no_patient_search", "it offers no search for patients, so no chart can be checked")
TAKES_NO_REPORTS = Cause(
    "fhir.takes_no_reports", "its CapabilityStatement offers no transactions, and no DocumentReference either"
)
SEARCH_REFUSED = Cause("fhir.search_refused", "it answered HTTP {status} to a search", remedies=_RETRY)
NEXT_PAGE_UNREACHABLE = Cause(
    "fhir.next_page_unreachable",
    "its search links to a further page that is not at this address; correct the server's own base URL",
    remedies=_RETRY,
)
TOO_MANY_PAGES = Cause(
    "fhir.too_many_pages",
    "its answer to a search has over {pages} pages; raise the server's page size",
    remedies=_RETRY,
)
TAKES_NO_DOCUMENTS = Cause(
    "fhir.takes_no_documents",
    "it offers to create documents, but answers HTTP {status} to one; use a results folder for this EHR",
    remedies=(Remedy.CHECK_SETTINGS,),
)
STORES_NO_DOCUMENTS = Cause(
    "fhir.stores_no_documents",
    "{software} stores no reports by FHIR; use a results folder for this EHR",
    remedies=(Remedy.CHECK_SETTINGS,),
)
PDF_REFUSED = Cause("fhir.pdf_refused", "it refused the PDF, and took the report as text")
ENTRY_REFUSED = Cause("fhir.entry_refused", "it answered part of the transaction with {status}", remedies=_RETRY)
ENTRY_DEFERRED = Cause("fhir.entry_deferred", "it answered part of the transaction with {status}")
NO_TRANSACTION_RESPONSE = Cause("fhir.no_transaction_response", "its answer is not a transaction response")
NO_LOCATION = Cause("fhir.no_location", "its answer does not say where it stored a resource")
CANNOT_WITHDRAW = Cause("fhir.cannot_withdraw", "its document cannot be withdrawn from here")
UNKNOWN_PATIENT = Cause("fhir.unknown_patient", "the EHR has no patient with this ID", remedies=_ASSIGN)
MAY_NOT_CREATE = Cause(
    "fhir.may_not_create", "the EHR has no patient with this ID, and create_patients is off", remedies=_ASSIGN
)
STUDY_ON_OTHER_CHART = Cause(
    "fhir.study_on_other_chart",
    "the EHR has this Study Instance UID on another patient's chart",
    remedies=(*_ASSIGN, Remedy.CONFIRM_PATIENT),
)
ONLY_SIGNED = Cause("fhir.only_signed", "this EHR gets only signed reports")
NEVER_FILED = Cause("fhir.never_filed", "the EHR never had this report")
HAS_LATER_REPORT = Cause("fhir.has_later_report", "this is from a backup, and the EHR has a later report")
HAS_WITHDRAWN_REPORT = Cause(
    "fhir.has_withdrawn_report",
    "the EHR has this report as withdrawn, and this job is from a backup",
    remedies=(Remedy.WITHDRAW,),
)
HAS_SIGNED_REPORT = Cause(
    "fhir.has_signed_report", "the EHR has a signed report of this image, which a draft does not replace"
)
