"""A unit that changes is flagged on its page and for Prometheus, until an administrator closes that."""

import random

import cv2
import numpy as np
import pytest
from fastapi.testclient import TestClient

from opgnode.access import accounts
from opgnode.jobs import drift
from opgnode.service.monitoring import monitoring_app
from opgnode.storage.ledger.schema import Job, Reading, State
from tests.support.browser import expect
from tests.support.console import PASSWORD, decision, logged_in, sign
from tests.support.console_page import READER, accessibility_faults, log_in
from tests.support.images import dicom, synthetic
from tests.support.nodes import DAY_S, Bench

pytestmark = pytest.mark.slow

UNIT = {"StationName": "ROOM<1>", "DeviceSerialNumber": "77"}


def add_readings(bench, days_ago, measures):
    """Give the unit a history, without reading as many images."""
    with bench.ledger.write() as session:
        for days in days_ago:
            at = bench.ledger.now() - days * DAY_S
            row = {"fingerprint": str(days), "folder": str(days), "calling_ae_title": "UNIT", "site": "default"}
            job = Job(**row, state=State.SKIPPED, received_at=at, updated_at=at)
            session.add(job)
            session.flush()
            session.add(Reading(job_id=job.id, unit="ROOM<1> 77", at=at, measures=measures))


def alerts(bench):
    text = TestClient(monitoring_app(bench.node, dict)).get("/metrics").text
    return [line for line in text.splitlines() if line.startswith("opgnode_unit_alert")]


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path, sites={"north": {"calling_ae_titles": ["NORTH"]}})
    accounts.add(bench.ledger, READER, "Test Reader", PASSWORD, administers=True)
    return bench


def test_a_unit_that_turns_mirrored_is_flagged_until_it_is_repaired(bench, url, page):
    marked = cv2.putText(synthetic().copy(), "L", (1130, 520), cv2.FONT_HERSHEY_SIMPLEX, 1.2, 255, 2, cv2.LINE_AA)
    mirrored = np.fliplr(marked)
    bench.read(dicom(**UNIT))
    bench.read(calling="NORTH")
    add_readings(bench, range(20, 160, 2), {"withheld": False, "faults": False, "findings": 7})
    add_readings(bench, range(1, 10), {"withheld": True})
    sign(logged_in(bench, url), decision("reject", "36 restoration crown"))
    bench.work()
    assert alerts(bench) == []
    bench.read(dicom(mirrored, **UNIT))
    assert alerts(bench) == ['opgnode_unit_alert{measure="withheld",site="default",unit="ROOM<1> 77"} 1.0']

    nora = logged_in(bench, url, "nora", sites=["north"], administers=True)
    assert [(unit["name"], unit["images_until_watched"]) for unit in nora.get("units").json()] == [("NORTH", 69)]
    closure = {"site": "default", "unit": "ROOM<1> 77", "outcome": "usual"}
    assert nora.post("units/closure", json=closure).status_code == 404

    page.goto(f"{url}/#units")
    log_in(page)
    expect(page.locator(".alarm")).to_contain_text("Withheld images: above this unit's usual range")
    findings = len(bench.report(1).findings)
    expect(page.locator("figure", has_text="Agreement").first).to_contain_text(f"{findings / (findings + 1):.0%}")
    assert accessibility_faults(page) == []
    page.get_by_role("button", name="Close…").click()
    page.get_by_role("button", name="Close the alert").click()
    expect(page.locator(".alarm")).to_have_count(0)
    bench.read(dicom(mirrored, **UNIT))
    assert alerts(bench) == []


def test_a_shift_is_flagged_within_30_images_and_chance_is_not():
    chance = random.Random(1)

    def images(count, shift=0):
        return [{"sharpness": chance.gauss(shift, 1), "noise": chance.expovariate(1)} for _ in range(count)]

    assert sum(any(drift.departures(images(70))) for _ in range(10_000)) < 10_000 / 2000
    for _ in range(20):
        sound, blurred = images(100), images(30, shift=-3)
        found = {one[:2] for count in range(30) for one in drift.departures(sound + blurred[:count])}
        assert found == {("sharpness", False)}
