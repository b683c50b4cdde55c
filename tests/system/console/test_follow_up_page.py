"""A due date, from the study page to the list and off it, in Chromium."""

import pytest

from tests.support.browser import expect
from tests.support.console_page import accessibility_faults, log_in

pytestmark = pytest.mark.slow


def test_a_reader_sets_a_due_date_and_closes_it(bench, url, page):
    bench.read()
    bench.sign()
    page.goto(f"{url}/#job/1")
    log_in(page)
    page.get_by_role("button", name="Follow-up…").click()
    page.locator("input[name=due]").fill("2099-03-01")
    page.get_by_role("button", name="Set the date").click()
    page.get_by_role("link", name="due on 2099-03-01").click()
    expect(page.locator(".table tbody")).to_contain_text("2099-03-01Zzyzx")
    assert accessibility_faults(page) == []

    page.get_by_role("button", name="Close…").click()
    page.get_by_role("button", name="Take it off the list").click()

    expect(page.locator("main")).to_contain_text("There is nothing here.")
