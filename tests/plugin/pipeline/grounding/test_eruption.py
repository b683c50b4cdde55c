"""Third molars that are still forming, and those that are impacted."""

from datetime import date

import pytest

from opgnode_reporting.changes import compare
from tests.support.evidence import box_of, dentition, report_of, seen, tilted, triples


def germ(fdi):
    """A crown without roots, deep in the bone."""
    left, top, right, _ = box_of(fdi)
    return (left, top + 40, right, top + 85)


def with_buried(outlines, **facts):
    buried = [seen(label, outline) for fdi, outline in outlines.items() for label in (fdi, "impacted")]
    return report_of(*dentition("18", "28", "38", "48"), *buried, **facts)


def statuses(report):
    return {location: value for location, field, value in triples(report) if field == "status" and value != "missing"}


@pytest.mark.parametrize(("age", "status"), [(None, "unerupted"), (19, "unerupted"), (40, "impacted")])
def test_short_third_molars_are_still_forming_unless_the_patient_is_too_old(age, status):
    report = with_buried({"38": germ("38"), "48": germ("48")}, age_years=age)
    assert statuses(report) == {"38": status, "48": status}


@pytest.mark.parametrize(("age", "status"), [(None, "impacted"), (15, "unerupted")])
def test_one_short_tooth_alone_says_nothing_of_the_age(age, status):
    assert statuses(with_buried({"38": germ("38")}, age_years=age)) == {"38": status}


def test_a_rooted_tooth_that_leans_on_its_neighbour_is_impacted_at_any_age():
    report = with_buried({"38": tilted((990, 420), -60), "48": germ("48")}, age_years=16)
    assert statuses(report) == {"38": "impacted", "48": "unerupted"}
    assert [location for location, field, _ in triples(report) if field == "angulation"] == ["38"]
    (tilt,) = (quantity for finding in report.findings for quantity in finding.measurements)
    assert (tilt.name, tilt.value, tilt.unit) == ("tilt", 60, "deg")


@pytest.mark.parametrize(("degrees", "value"), [(-35, "vertical"), (5, "distoangular"), (-145, "horizontal")])
def test_the_angle_is_that_against_the_second_molar(degrees, value):
    second = tilted((880, 400), -30)
    third = tilted((960, 420), degrees)
    report = report_of(*dentition("37", "38"), seen("37", second), seen("38", third), seen("impacted", third))
    assert ("38", "angulation", value) in triples(report)


def test_a_germ_that_is_later_called_impacted_is_no_change():
    germs = {"38": germ("38"), "48": germ("48")}
    earlier = with_buried(germs, age_years=16)
    later = with_buried(germs, age_years=24)
    assert compare(earlier, date.min, later).changes == ()
