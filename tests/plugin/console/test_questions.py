"""Questions in the console, about a patient's second radiograph."""

import json

import pytest

from tests.support.console import console, decision, edits_of, logged_in, sign
from tests.support.images import dicom
from tests.support.models import Scripted
from tests.support.nodes import Bench

pytestmark = pytest.mark.slow

CROWNS = {"form": "list", "place": "", "findings": ["crown"], "link": "or", "without": [], "time": "now"}


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    """Both reports are signed, and only the second has caries on 13. The model is set after they were read."""
    folder = tmp_path_factory.mktemp("clinic")
    bench = Bench(folder, organisation="Example Dental")
    with console(bench) as url:
        http = logged_in(bench, url)
        for job_id, added in enumerate([(), (decision("add", "13 caries present"),)], start=1):
            bench.receive(dicom(StudyDate=f"202{job_id}0101"))
            bench.work()
            sign(http, *added, job_id=job_id)
            bench.work()
    with Scripted() as server:
        vlm = {"models": {"a": {"url": server.url, "model": "a"}}}
        bench = Bench(folder, organisation="Example Dental", vlm=vlm)
        with console(bench) as url:
            yield logged_in(bench, url, "second"), server


def ask(http, question, language="en", **body):
    answer = http.post("jobs/2/question", json={"question": question, **body}, headers={"X-Page-Language": language})
    return answer.raise_for_status().json()


def test_the_past_is_answered_from_the_earlier_report_in_the_pages_language(clinic):
    http, _ = clinic

    assert ask(http, "Hatte 13 beim letzten Mal Karies?", "de")["text"].startswith("Nein. ")
    assert ask(http, "¿Tenía corona el 36 la última vez?", "es")["text"].startswith("Sí. ")
    assert ask(http, "Which caries is new?")["teeth"] == ["13"]


def test_unsigned_words_are_quoted_and_not_called_signed(clinic):
    http, _ = clinic
    edits = edits_of(http, 2, written={"impression": {"text": "Residual cyst at 46."}})

    cyst, summary = (ask(http, question, edits=edits) for question in ("Is there a cyst?", "Summarize"))

    assert cyst["text"].startswith("The reader wrote under Impression: Residual cyst at 46.")
    assert summary["notes"][0] == "With your unsigned edits."
    assert "signed" not in summary["text"]


def test_a_models_reading_of_free_wording_is_shown_and_its_failure_leaves_the_facts(clinic):
    http, server = clinic
    server.script = lambda call: json.dumps(CROWNS)
    answer = ask(http, "Wo sitzt so ein Hütchen?", "de")
    assert (answer["text"], answer["understood"]) == ("Krone (1): 36.", "Verstanden als: Liste; Krone.")

    server.script = lambda call: (404, {})
    answer = ask(http, "Wackelt die Krone auf 36?", "de")
    assert (answer["partial"], answer["teeth"]) == (True, ["36"])
    assert answer["notes"][1].startswith("Das Sprachmodell ist ausgefallen")
