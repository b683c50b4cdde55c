"""The page of findings across patients, in Chromium."""

import pytest

from opgnode.review import findings
from tests.support.browser import expect
from tests.support.console_page import accessibility_faults, log_in
from tests.support.images import dicom

pytestmark = pytest.mark.slow


def test_a_reader_searches_in_their_own_notation_and_turns_the_pages(bench, url, page, monkeypatch):
    monkeypatch.setattr(findings, "PAGE_SIZE", 1)
    bench.read(dicom(PatientName="<b>Early", PatientID="1", StudyDate="20240101"))
    bench.read(dicom(PatientName="Late", PatientID="2", StudyDate="20250101"))
    page.goto(f"{url}/#findings")
    log_in(page)
    page.get_by_label("Notation").select_option("universal")
    page.locator("select[name=kind]").select_option("crown")
    page.locator("input[name=tooth]").fill("36")
    page.keyboard.press("Enter")
    expect(page.locator(".failure")).to_contain_text("36 is no tooth")

    page.locator("input[name=tooth]").fill("19")
    page.keyboard.press("Enter")
    expect(page.locator("tbody")).to_contain_text("LateID 22025-01-01default#19CrownUnsigned")
    page.get_by_role("button", name="Next page").click()
    expect(page.locator("tbody")).to_contain_text("<b>Early")
    expect(page.get_by_role("button", name="Next page")).to_have_count(0)
    assert accessibility_faults(page) == []
