"""The reference pages, held against the code."""

import re
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

import pytest

from opgnode import config
from opgnode.config.section import Section
from opgnode_dicom import conformance
from opgnode_reporting import Report
from opgnode_reporting.kinds import REGIONS
from opgnode_reporting.vocabulary import TERMS

ROOT = Path(__file__).parents[1]


def table(heading):
    section = (ROOT / "docs" / "conformance.md").read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
    rows = [line.strip("|").split("|") for line in section.splitlines() if line.startswith("|")][2:]
    return [(first.strip(" `"), second.strip(" `")) for first, second, *_ in rows]


def quoted(page):
    return set(re.findall(r"`(\w+)`", (ROOT / "docs" / page).read_text()))


@pytest.mark.parametrize(
    ("heading", "uids"),
    [
        ("Classes that are read", conformance.READ_CLASSES),
        ("Transfer syntaxes that are received", conformance.RECEIVED_SYNTAXES),
        ("Classes that are sent", conformance.SENT_CLASSES),
        ("Transfer syntaxes that are sent", conformance.SENT_SYNTAXES),
    ],
)
def test_the_conformance_statement_lists_what_is_negotiated(heading, uids):
    assert table(heading) == [(uid.name, uid) for uid in uids]


def test_the_conformance_statement_lists_the_statuses_and_limits():
    assert table("Statuses") == [(f"{status:04X}", status.name) for status in conformance.Status]
    assert table("Limits") == [(key, str(value)) for key, value in asdict(conformance.Limits()).items()]


def test_every_setting_is_documented():
    modules = [import_module(module.name) for module in iter_modules(config.__path__, "opgnode.config.")]
    classes = [value for module in modules for value in vars(module).values() if isinstance(value, type)]
    models = [model for model in classes if issubclass(model, Section)]
    assert {key for model in models for key in model.model_fields} - quoted("settings.md") == set()


def test_every_key_and_term_of_a_report_is_documented():
    assert {*Report.model_fields, *REGIONS, *(word for term in TERMS for word in term)} - quoted("reports.md") == set()


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        for file, anchor in re.findall(r"\]\(([^)#:]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            assert not anchor or anchor in anchors_of(target), (page, anchor)


def test_each_risk_names_tests_that_exist():
    named = re.findall(r"`(\S+/test_\w+\.py)`", (ROOT / "docs" / "governance.md").read_text())
    assert named
    assert [path for path in named if not (ROOT / "tests" / path).exists()] == []
