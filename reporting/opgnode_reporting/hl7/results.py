"""A report's OBX segments, and the keys by which a receiver finds each of them again."""

import base64
import json
from typing import NamedTuple

from pydicom.sr.coding import Code

from opgnode_reporting import prose
from opgnode_reporting.codes import PRIVATE_SCHEME, site_code
from opgnode_reporting.dicom.qualifiers import UNITS, own_code, qualifiers
from opgnode_reporting.hl7.encoding import NULL, Fields, components, escape
from opgnode_reporting.report import Finding, Report
from opgnode_reporting.sections import plain_text
from opgnode_reporting.wording import Wording

_REPORT = "18748-4^Diagnostic imaging study^LN"
_FINDING_SITE = "363698007^Finding site^SCT"


class ResultKey(NamedTuple):
    """OBX-2 to OBX-4. Receivers store these, so those of a result must not change."""

    value_type: str
    identifier: str
    sub_id: str

    @classmethod
    def of(cls, fields: Fields) -> "ResultKey":
        """Return the key of an OBX."""
        return cls(fields[2], fields[3], fields[4])

    def result(self, value: str) -> Fields:
        """Return an OBX under this key. `value` is escaped already."""
        return {2: self.value_type, 3: self.identifier, 4: self.sub_id, 5: value}


_TEXT = ResultKey("TX", _REPORT, "1")
_PDF = ResultKey("ED", _REPORT, "2")


def results_of(report: Report, pdf: bytes) -> list[Fields]:
    """Return the text, each sure finding, and the PDF. No two have the same key."""
    text = _TEXT.result("~".join(map(escape, plain_text(report).splitlines())))
    coded = [result for finding in _sure(report) for result in _coded(finding, report.wording)]
    return [text, *coded, _PDF.result(f"^application^pdf^Base64^{base64.b64encode(pdf).decode()}")]


def withdrawn_results() -> list[Fields]:
    """Return what replaces the text and the PDF of a withdrawn report."""
    return [_TEXT.result(prose.WITHDRAWN), _PDF.result(NULL)]


def keys_of_stored_report(content: bytes) -> list[ResultKey]:
    """Return the keys under which the findings of a report.json were sent. Raises ValueError if it is damaged."""
    report = Report.model_validate_json(content)
    if "models" not in json.loads(content):
        return _keys_before_ids(report)
    return [ResultKey.of(result) for finding in _sure(report) for result in _coded(finding, report.wording)]


def _keys_before_ids(report: Report) -> list[ResultKey]:
    """Return the keys that the releases without finding IDs sent. They numbered the findings by position."""
    return [
        ResultKey("CWE", identifier, str(number))
        for number, finding in enumerate(_sure(report), 1)
        for identifier in (_code(own_code(finding.field)), _FINDING_SITE)
    ]


def _sure(report: Report) -> list[Finding]:
    return [finding for finding in report.findings if not finding.possible]


def _coded(finding: Finding, wording: Wording) -> list[Fields]:
    """Return the results for a finding, its sites, its qualifiers and its measurements. The sub-ID is its ID.

    Several values of one name, such as the teeth of a bridge, are repetitions in one OBX.
    """
    value = _concept(finding.term.code, prose.describe(finding, wording), finding.term.private_code.value)
    results = [{2: "CWE", 3: _code(own_code(finding.field)), 5: value}]
    for location in finding.locations:
        site = _concept(site_code(location), wording.long_name(location), location)
        results.append({2: "CWE", 3: _FINDING_SITE, 5: site})
    for name, qualifier in qualifiers(finding):
        results.append({2: "CWE", 3: _code(name), 5: _code(qualifier)})
    for measured in finding.measurements:
        number = f"{measured.value:g}"
        results.append({2: "NM", 3: _code(own_code(measured.name)), 5: number, 6: _code(UNITS[measured.unit])})
    by_name: dict[str, Fields] = {}
    for fields in results:
        if fields[3] in by_name:
            by_name[fields[3]][5] += f"~{fields[5]}"
        else:
            by_name[fields[3]] = fields | {4: escape(finding.id)}
    return list(by_name.values())


def _code(code: Code) -> str:
    return components(code.value, code.meaning, code.scheme_designator)


def _concept(code: Code, words: str, exact_code: str) -> str:
    """Return a coded value, with our own exact code as its alternate."""
    return components(code.value, words, code.scheme_designator, exact_code, "", PRIVATE_SCHEME)
