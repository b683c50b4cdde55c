"""Experts behind Roboflow's protocol, over real HTTP."""

import base64
from urllib.parse import parse_qs, urlsplit

import cv2
import numpy as np
import pytest

from opgnode.config.loading import load_settings
from opgnode.errors import ImageError, OperatorError, OpgnodeError, TransientError
from opgnode.faults import translated_errors
from opgnode.pipeline.detection.loading import load_detector, load_replacement
from opgnode.pipeline.grounding import ground
from opgnode.pipeline.image.radiograph import open_radiograph
from opgnode_dicom.conformance import Limits
from opgnode_models import ExpertName
from opgnode_models.inference.passes import PreparedImage
from tests.support.evidence import NOW, triples
from tests.support.images import dicom, synthetic
from tests.support.peers import Ehr

pytestmark = pytest.mark.slow


@pytest.fixture
def server():
    """The scripted EHR answers any request as it is told to, so it can play an inference server."""
    with Ehr() as server:
        yield server


@pytest.fixture(scope="module")
def teeth(detector):
    return {tooth.fdi: tooth for tooth in read(detector).teeth}


def hosted_settings(server, name, **settings):
    endpoint = {"url": f"{server.url}/teeth/3", "api_key": "k&y"}
    return load_settings(experts={name: {"endpoint": endpoint, **settings}}).experts


def hosted(server, name, **settings):
    return load_detector(None, hosted_settings(server, name, **settings))


def read(detector, pixels=None):
    return ground(detector.detect(open_radiograph(dicom(pixels), Limits())), NOW)


def sent_picture(request):
    return cv2.imdecode(np.frombuffer(base64.b64decode(request.body), np.uint8), cv2.IMREAD_GRAYSCALE)


def prediction(name, box, confidence=0.9):
    left, top, right, bottom = box
    size = {"x": (left + right) / 2, "y": (top + bottom) / 2, "width": right - left, "height": bottom - top}
    return size | {"class": name, "confidence": confidence, "class_id": 0}


def answer_with(*predictions):
    return 200, {"predictions": predictions}


def test_a_lesion_that_several_tiles_see_is_one_graded_finding_in_the_right_place(server, teeth):
    left, _, right, bottom = teeth["31"].box
    x = round((left + right) / 2)
    y = round(bottom)
    pixels = (synthetic() * 0.8).astype(np.uint8)
    pixels[y - 6 : y + 6, x - 6 : x + 6] = 255
    pixels[:30, :200] = 255  # a burned-in name, which must not be sent

    def find_white_square(request):
        ys, xs = np.nonzero(sent_picture(request) > 240)
        if not len(xs):
            return answer_with()
        box = (int(xs.min()), int(ys.min()), int(xs.max()) + 1, int(ys.max()) + 1)
        if len(server.requests) % 2:
            return answer_with(prediction("4", box, 0.9))
        return answer_with(prediction(3, box, 0.8))

    server.answer = find_white_square
    report = read(hosted(server, "periapical"), pixels)
    (entry,) = (entry for entry in report.audit if entry.expert == "periapical")
    assert entry.box == pytest.approx((x - 6, y - 6, x + 6, y + 6), abs=1)
    assert {triple for triple in triples(report) if triple[1] == "periapical"} == {("31", "periapical", "pai_4")}
    assert "periapical" not in {gap.field for gap in report.not_assessed}
    assert [sent_picture(request).shape for request in server.requests[:2]] == [(428, 428), (428, 556)]
    query = parse_qs(urlsplit(server.requests[0].path).query)
    assert query == {
        "api_key": ["k&y"],
        "confidence": ["25"],
        "disable_active_learning": ["true"],
        "disable_model_monitoring": ["true"],
    }
    assert "k&y" not in report.model_dump_json()
    hosted_model = report.models[-1]
    assert (hosted_model.name, hosted_model.sha256, hosted_model.hosted) == ("hosted model fhir/teeth/3", "", True)
    assert "periapical" not in report.models[-2].classes


def test_the_papers_history_classes_drop_in_and_what_they_lack_is_not_assessed(server, teeth):
    span = (teeth["24"].box[0], teeth["25"].box[3] - 30, teeth["26"].box[2], teeth["25"].box[3])
    server.answer = lambda _: answer_with(prediction("Dental_Fillings", teeth["37"].box), prediction("bridge", span))
    report = read(hosted(server, "history"))
    restored = {(location, value) for location, field, value in triples(report) if field == "restoration"}
    assert restored == {("37", "filling"), ("24", "bridge"), ("26", "bridge")}
    assert ("25", "status", "pontic") in {finding.triple for finding in report.uncertain}
    assert [gap.values for gap in report.not_assessed if gap.field == "status"] == [("pontic", "root_remnant")]


def test_numbered_boxes_take_the_networks_outlines_and_one_number_each(server, teeth):
    box = teeth["36"].box
    server.answer = lambda _: answer_with(prediction("LL7", box, 0.9), prediction("LL6", box, 0.6))
    report = read(hosted(server, "numbering", classes={"LL7": 37, "LL6": "36"}))
    assert [(tooth.fdi, tooth.outline) for tooth in report.teeth] == [("37", teeth["36"].outline)]
    assert ("37", "restoration", "crown") in triples(report)


def test_an_implausible_image_is_not_sent(server):
    assert read(hosted(server, "jaw"), synthetic()[::-1]).withheld
    assert server.requests == []


def test_an_endpoint_that_fails_gives_no_report(server):
    server.answer = lambda _: 503
    with pytest.raises(TransientError, match="the jaw expert's endpoint failed: it answered HTTP 503"):
        read(hosted(server, "jaw"))


def failure_of(server):
    """The error with which the pipeline would stop."""
    settings = hosted_settings(server, "jaw")[ExpertName.JAW]
    pack = load_replacement(ExpertName.JAW, settings)
    with pytest.raises(OpgnodeError) as raised, translated_errors():
        pack.detect(PreparedImage(np.zeros((20, 40), np.float32)))
    assert "api_key" not in str(raised.value)
    return raised.value


@pytest.mark.parametrize(
    ("fault", "statuses"),
    [
        (TransientError, [408, 429, 500, 502, 503, 504]),
        (OperatorError, [301, 401, 403, 404, 405, 407]),
        (ImageError, [400, 413, 415, 422]),
    ],
)
def test_a_status_says_whose_fault_it_is(server, fault, statuses):
    for status in statuses:
        server.answer = lambda _, status=status: status
        error = failure_of(server)
        assert type(error) is fault, status
        assert f"endpoint failed: it answered HTTP {status}" in str(error)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((200, {"message": "busy"}), "no valid predictions"),
        (answer_with(prediction("Mandibular Canal", (1, 1, 9, 9), confidence=90)), "no valid predictions"),
        (answer_with(prediction("nasal cavity", (1, 1, 9, 9))), "unknown classes: nasal_cavity"),
        (answer_with(prediction("Mandibular Canal", (1, 1, 9, 9))), "only boxes"),
    ],
)
def test_invalid_predictions_are_the_operators_to_put_right(server, answer, cause):
    server.answer = lambda _: answer
    error = failure_of(server)
    assert isinstance(error, OperatorError)
    assert cause in str(error)


def test_a_server_that_is_down_will_be_tried_again(server):
    server.down()
    error = failure_of(server)
    assert isinstance(error, TransientError)
    assert "does not answer" in str(error)


@pytest.mark.parametrize("breaks_off", ["before its headers", "before its body"])
def test_a_server_that_breaks_off_will_be_tried_again(server, breaks_off):
    def break_off(_):
        if breaks_off == "before its headers":
            raise ConnectionAbortedError
        return 200, object()  # which the server fails to write as JSON

    server.answer = break_off
    error = failure_of(server)
    assert isinstance(error, TransientError)
    assert "no complete answer" in str(error)
