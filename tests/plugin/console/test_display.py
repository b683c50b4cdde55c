"""What the study page is given of a report."""

import shapely

from opgnode.config.settings import Site
from opgnode.console.display import display_report
from tests.support.evidence import dentition, report_of, seen

LEANING = ((885, 345), (915, 335), (965, 450), (935, 460))


def test_each_number_stands_on_the_root_of_its_tooth_or_in_its_gap():
    page = display_report(report_of(*dentition("26", "38"), seen("38", LEANING)), Site())

    outlines = {tooth.fdi: shapely.Polygon(tooth.outline) for tooth in page.teeth}
    assert page.numbers.keys() == {*outlines, "26"}
    for fdi, outline in outlines.items():
        x, y = page.numbers[fdi]
        assert outline.contains(shapely.Point(x, y))
        assert (y < outline.centroid.y) == (fdi < "30")


def test_rows_lead_with_what_needs_attention_and_a_bridge_stands_for_its_parts():
    bridge = seen("bridge", (725, 335, 835, 380)), seen("pontic", "35")
    report = report_of(*dentition("26"), seen("filling", "11"), seen("caries", "47"), *bridge)

    rows = display_report(report, Site()).rows

    assert [(row.group, row.location) for row in rows if not row.in_bridge] == [
        ("attention", "47"),
        ("missing", "26"),
        ("treatment", "11"),
        ("treatment", "34"),
    ]
    assert [row.location for row in rows if row.in_bridge] == ["34", "35", "36"]
