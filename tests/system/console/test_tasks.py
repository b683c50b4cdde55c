"""What waits for a person stays in To do until they have done it, and an administrator can do it."""

import pytest
from sqlalchemy import update

from opgnode.access import accounts, audit
from opgnode.storage.ledger.schema import Job, State
from tests.support.browser import expect
from tests.support.console import console, listed, logged_in
from tests.support.console_page import READER, accessibility_faults, log_in
from tests.support.images import dicom

pytestmark = pytest.mark.slow


def hold(bench, job_id, **why):
    bench.ledger.change(update(Job).filter_by(id=job_id).values(**why))


def test_a_held_report_is_released_and_a_removal_confirmed_only_with_a_tick(bench, url, page, pacs):
    accounts.change(bench.ledger, READER, may_sign=False, administers=True)
    bench.receive(dicom())
    hold(bench, 1, may_be_stale=True)
    bench.work()
    row = page.locator("tbody tr")
    dialog = page.get_by_role("dialog")
    page.goto(url)
    log_in(page)

    expect(row).to_contain_text("Held")
    row.get_by_role("link").click()
    expect(page.locator(".notices button")).to_have_text(["Release…", "Withdraw…"])
    page.get_by_role("button", name="Release…").click()
    dialog.get_by_role("button", name="Release").click()
    bench.work()
    assert pacs.datasets == []
    dialog.get_by_role("checkbox").check()
    dialog.get_by_role("button", name="Release").click()
    expect(page.locator(".patient")).to_contain_text("PACS: being sent")
    bench.work()
    assert sorted(pacs.modalities()) == ["OT", "SEG", "SR"]

    page.get_by_role("button", name="Withdraw…").click()
    dialog.get_by_label("Reason").fill("another patient")
    dialog.get_by_role("button", name="Withdraw").click()
    expect(dialog).to_have_count(0)
    bench.work()
    page.get_by_role("link", name="Worklist").click()
    expect(row).to_contain_text("Remove by hand")
    row.get_by_role("link").click()
    expect(page.locator(".patient")).to_contain_text("PACS: not taken back")
    page.get_by_role("button", name="Confirm removal…").click()
    assert accessibility_faults(page) == []
    dialog.get_by_label("default/pacs: remove the results there by hand").check()
    dialog.get_by_role("button", name="Confirm").click()
    expect(page.locator(".patient")).to_contain_text("PACS: taken back")
    page.get_by_role("link", name="Worklist").click()
    expect(page.locator("main")).to_contain_text("There is nothing here.")
    actions = {event.action for event in audit.latest_events(bench.ledger, user=READER)}
    assert {"released it", "confirmed its removal from default/pacs"} <= actions


def test_a_conflict_shows_both_patients_and_a_folders_history_waits_behind_today(bench, url, page, pacs):
    image = dicom()
    bench.read(image)
    bench.sign()
    image.PatientID = "OTHER"
    image.PatientName = "Roe^Ann"
    bench.receive(image)
    bench.receive(dicom(PatientID="TODAY"))
    bench.receive(dicom(PatientID="OLD"))
    hold(bench, 4, from_history=True)
    bench.work()
    assert listed(logged_in(bench, url)) == [2, 3, 4]

    page.goto(f"{url}/#job/2")
    log_in(page)
    notices = page.locator(".notices")
    expect(page.locator(".patient")).to_contain_text("ID OTHER")
    expect(notices).to_contain_text("To decide")
    expect(notices.locator("p", has=page.get_by_role("link", name="Job 1"))).to_contain_text("ID PID-73519")
    expect(notices.get_by_role("button")).to_have_text(["Read it anyway", "Withdraw…"])
    notices.get_by_role("button", name="Read it anyway").click()
    expect(page.get_by_role("dialog")).to_contain_text("its report is signed; reading this one withdraws that")
    page.get_by_role("button", name="Cancel").click()
    assert bench.states()[1] is State.QUARANTINED

    page.goto(f"{url}/#job/4")
    page.get_by_role("button", name="Send it").click()
    expect(page.locator(".patient")).to_contain_text("PACS: being sent")
    bench.work()
    assert (bench.states()[3], pacs.datasets[-1].PatientID) == (State.DELIVERED, "OLD")


def test_a_report_can_be_sent_only_once_the_rule_lets_it_go(bench, page, pacs):
    bench.configure(pacs=pacs.address, release="none")
    bench.read()
    bench.sign()
    bench.read(dicom(PatientID="UNSIGNED"))
    bench.configure(pacs=pacs.address, release="signed")
    notices = page.locator(".notices")
    with console(bench) as url:
        page.goto(f"{url}/#job/2")
        log_in(page)
        expect(notices).to_contain_text("until it is signed")
        assert notices.get_by_role("button", name="Send it").count() == 0

        page.goto(f"{url}/#job/1")
        expect(notices).to_contain_text("by an earlier rule")
        page.get_by_role("button", name="Send it").click()
        expect(page.locator(".patient")).to_contain_text("PACS: being sent")
    bench.work()
    assert bench.states() == [State.DELIVERED, State.SEALED]
