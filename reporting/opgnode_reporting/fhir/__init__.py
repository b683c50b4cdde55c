"""The report as a FHIR R4 transaction."""

from opgnode_reporting.fhir.bundle import ENTERED_IN_ERROR, PatientKey, build_bundle, build_retraction

__all__ = ["ENTERED_IN_ERROR", "PatientKey", "build_bundle", "build_retraction"]
