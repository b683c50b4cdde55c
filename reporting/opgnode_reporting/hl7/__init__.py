"""The report as an HL7 v2.5.1 ORU^R01 message, in UTF-8."""

from opgnode_reporting.hl7.message import build_cancellation, build_message

__all__ = ["build_cancellation", "build_message"]
