"""The report as a FHIR R4 transaction."""

from opgnode_reporting.fhir.bundle import (
    ENTERED_IN_ERROR,
    Filed,
    PatientKey,
    build_bundle,
    build_retraction,
    observations_in,
)

__all__ = ["ENTERED_IN_ERROR", "Filed", "PatientKey", "build_bundle", "build_retraction", "observations_in"]
