"""The codes with which the SR, FHIR and HL7 state a finding's grade, surfaces, depth and measurements."""

from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from opgnode_reporting.codes import PRIVATE_SCHEME
from opgnode_reporting.report import Finding, Unit

UNITS: dict[Unit, Code] = {
    "mm": codes.UCUM.Millimeter,
    "px": Code("{pixels}", "UCUM", "pixels"),
    "deg": codes.UCUM.Degree,
    "%": codes.UCUM.Percent,
}


def own_code(name: str) -> Code:
    """Return the code in our private scheme for a name such as `grade` or `mesial`."""
    return Code(name, PRIVATE_SCHEME, name.replace("_", " "))


def qualifiers(finding: Finding) -> list[tuple[Code, Code]]:
    """Return a name and a value for a finding's grade, each of its surfaces and its depth, as far as it has them."""
    values = [("grade", finding.grade), *(("surface", one) for one in finding.surfaces), ("depth", finding.depth)]
    return [(own_code(name), own_code(value)) for name, value in values if value]
