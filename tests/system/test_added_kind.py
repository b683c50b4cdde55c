"""One entry is all that a new kind needs: a graded finding of the joints goes from a model to every result."""

import json

import highdicom as hd
import pydicom
import pypdfium2
import pytest

from opgnode.access import accounts
from opgnode_reporting.codes import LATERALITY, site_code
from opgnode_reporting.vocabulary import TERMS
from tests.support import browser
from tests.support.console import PASSWORD, console, logged_in, sign
from tests.support.console_page import READER, finding, log_in
from tests.support.kinds import EROSION, EROSION_WORDS, added
from tests.support.nodes import Bench
from tests.support.peers import Ehr

pytestmark = pytest.mark.slow

ON_THE_IMAGES_RIGHT = {"x": 1080, "y": 120, "width": 60, "height": 70, "class": "eroded", "confidence": 0.9}
WORDS = "Severe condylar erosion"


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    """A node that has read one radiograph with a hosted model of the joints."""
    with added(EROSION, EROSION_WORDS), Ehr() as model:
        model.answer = lambda _: (200, {"predictions": [ON_THE_IMAGES_RIGHT]})
        expert = {"endpoint": {"url": f"{model.url}/joints/1"}, "classes": {"eroded": "erosion_severe"}, "tiled": False}
        bench = Bench(tmp_path_factory.mktemp("node"), experts={"jaw": expert}, organisation="Example Dental")
        bench.read()
        yield bench


@pytest.fixture(scope="module")
def url(bench):
    with console(bench) as url:
        yield url


@pytest.fixture(scope="module")
def http(bench, url):
    return logged_in(bench, url)


@pytest.fixture
def code(bench):
    return TERMS["condylar_erosion", "severe"].code


def first_result(bench, name):
    (path,) = bench.node.spool.root.glob(f"*/*/r1-*/{name}")
    return path


def erosions(report):
    return [one for one in report["findings"] if one["kind"] == "condylar_erosion"]


def test_it_is_grounded_on_the_patients_left(bench):
    (found,) = erosions(json.loads(first_result(bench, "report.json").read_text()))
    assert (found["location"], found["value"], found["grade"]) == ("tmj_left", "severe", "severe")


def test_the_sr_codes_it_with_its_site_and_side(bench, code):
    content = hd.sr.srread(first_result(bench, "sr.dcm")).content
    (group,) = content.get_planar_roi_measurement_groups(finding_type=code)
    (site,) = group.finding_sites
    assert (site.value, site.laterality) == (site_code("tmj_left"), LATERALITY["left"])


def test_the_seg_has_its_pixels(bench, code):
    seg = hd.seg.segread(first_result(bench, "seg.dcm"))
    (number,) = seg.get_segment_numbers(segmented_property_type=code)
    frames = [
        one.SegmentIdentificationSequence[0].ReferencedSegmentNumber for one in seg.PerFrameFunctionalGroupsSequence
    ]
    pixels = pydicom.dcmread(first_result(bench, "seg.dcm")).pixel_array[frames.index(number)]
    assert pixels[120, 1080]
    assert pixels.astype(bool).sum() == pytest.approx(60 * 70, rel=0.1)


def test_fhir_has_its_observation(bench, code):
    resources = [entry["resource"] for entry in json.loads(first_result(bench, "fhir.json").read_text())["entry"]]
    (observation,) = (one for one in resources if one.get("valueCodeableConcept", {}).get("text") == WORDS)
    assert observation["valueCodeableConcept"]["coding"][0]["code"] == code.value
    assert observation["bodySite"]["text"] == "Left temporomandibular joint"


def test_a_question_finds_it_and_the_api_names_it_in_german(http):
    answer = http.post("jobs/1/question", json={"question": "Is there a worn condyle on the left?"}).json()
    assert answer["text"].startswith("Yes. Condylar erosion (1): left temporomandibular joint")
    assert "Schwere Kondyluserosion" in http.get("vocabulary", params={"language": "de"}).text


def test_the_page_lists_it_and_draws_it(bench, url):
    accounts.add(bench.ledger, READER, "Test Reader", PASSWORD)
    with browser.chromium() as chromium, chromium.new_page() as page:
        page.goto(f"{url}/#job/1")
        log_in(page)
        browser.expect(finding(page, WORDS)).to_contain_text("Left temporomandibular joint")
        browser.expect(page.locator('polygon[points*="1050,85"]')).to_have_count(1)


def test_it_is_signed_under_the_same_id_and_printed(bench, http):
    (drafted,) = erosions(json.loads(first_result(bench, "report.json").read_text()))
    sign(http)
    bench.work()
    assert [one["id"] for one in erosions(bench.report().model_dump())] == [drafted["id"]]

    for name, words in {"report.pdf": "Examine the joints", "patient.pdf": "Wear of a jaw joint"}.items():
        pages = pypdfium2.PdfDocument(http.get(f"jobs/1/{name}").content)
        assert words in "".join(page.get_textpage().get_text_bounded() for page in pages)
