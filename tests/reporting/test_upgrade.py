"""Reports and evidence that earlier releases stored: their sentences become reasons, and their things get IDs."""

import json
import tarfile
from collections import defaultdict
from pathlib import Path

import pytest

from opgnode.pipeline.evidence import Evidence
from opgnode_reporting import Report, causes, prose
from opgnode_reporting.reasons import Reason
from opgnode_reporting.wording import Wording

FORCED = "It was read at an operator's request: trust no side or number."


@pytest.fixture(scope="module")
def released():
    """Every report.json that a release stored, by its path."""
    reports = {}
    for archive in Path(__file__).parents[1].glob("released/*/clinic.tar.xz"):
        with tarfile.open(archive) as files:
            for member in files:
                if member.name.endswith("report.json") and member.isfile():
                    reports[Path(archive.parent.name, member.name)] = json.load(files.extractfile(member))
    return reports


@pytest.fixture
def stored(released):
    """A first reading of the synthetic radiograph, to change."""
    (report,) = (report for path, report in released.items() if path.match("52037d1/*/plain/report.json"))
    return json.loads(json.dumps(report))


def is_contained(old, new):
    """Whether JSON has kept every key and value of some other."""
    if isinstance(old, dict):
        return all(key in new and is_contained(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_contained, old, new))
    return old == new


def ids(report):
    things = (*report.teeth, *report.removed_teeth, *report.findings, *report.uncertain)
    return [thing.id for thing in things]


def test_a_released_report_keeps_every_key_and_sentence_and_can_be_stored_again(released):
    assert len(released) > 20
    for path, old in released.items():
        report = Report.model_validate(old)
        assert is_contained(old, json.loads(report.model_dump_json())), path
        assert Report.model_validate_json(report.model_dump_json()) == report
        assert len(set(ids(report))) == len(ids(report))
        assert report.models[0].sha256 == old["algorithm"]["weights_sha256"]


def test_a_released_finding_has_one_id_in_all_its_revisions(released):
    revisions = defaultdict(lambda: defaultdict(list))
    for path, old in released.items():
        for finding in Report.model_validate(old).findings:
            revisions[path.parent.parent][finding.value, finding.evidence, finding.outline].append(finding.id)
    lasting = [found for job in revisions.values() for found in job.values() if len(found) > 1]
    assert lasting
    assert all(len(set(found)) == 1 for found in lasting)


def test_ids_follow_teeth_that_a_reader_swapped_and_a_finding_that_was_moved(stored):
    added = stored["findings"][0] | {"location": "36", "field": "caries", "value": "early", "evidence": ["reviewer"]}
    stored["findings"].append(added)
    before = Report.model_validate(stored)
    swapped = {"36": "37", "37": "36"}
    for tooth in stored["teeth"]:
        tooth["fdi"] = swapped.get(tooth["fdi"], tooth["fdi"])
    for finding in stored["findings"]:
        finding["location"] = (
            "21" if finding["value"] == "filling" else swapped.get(finding["location"], finding["location"])
        )
    after = Report.model_validate(stored)

    assert {one.triple for one in after.findings} >= {("37", "restoration", "crown"), ("21", "restoration", "filling")}
    assert ids(after) == ids(before)


@pytest.mark.parametrize(
    ("warning", "reasons"),
    [
        (f"The image seems to be upside down. {FORCED}", (causes.UPSIDE_DOWN(), causes.FORCED())),
        (
            f"The image seems to be sideways. {FORCED}",
            (Reason.verbatim("The image seems to be sideways."), causes.FORCED()),
        ),
        ("No tooth was found. Check that the jaws really have none.", (causes.NO_TEETH(),)),
        (
            "Anatomy is cut off at teeth 18, 48. What is not in the image is not assessed.",
            (causes.CUT_OFF_TEETH(teeth=("18", "48")), causes.OUTSIDE_IMAGE()),
        ),
        (
            "These teeth cannot be those of the patient's earlier radiograph. A lost tooth is back, or a treatment "
            "undone, at 16, 46. Check the patient and sides.",
            (causes.OTHER_PATIENT(teeth=("16", "46")),),
        ),
        ("Words with {braces}.", (Reason.verbatim("Words with {braces}."),)),
    ],
)
def test_a_stored_warning_becomes_reasons_and_a_forced_reading_stays_untrusted(stored, warning, reasons):
    report = Report.model_validate(stored | {"warnings": [warning]})
    evidence = {key: stored[key] for key in ("source", "algorithm")} | {"detections": [], "labels": []}

    assert (report.warning_reasons, report.warnings) == (reasons, (warning,))
    assert report.is_trusted == (FORCED not in warning)
    assert Evidence.model_validate(evidence | {"warnings": [warning]}).warnings == reasons


def test_each_sentence_that_was_released_gets_its_code(stored):
    """To reword a cause fails here. Its released words must then be kept in `upgrade`."""
    lines = Path(__file__).with_name("released_sentences.txt").read_text("utf-8").splitlines()
    codes, sentences = zip(*(line.split(" | ") for line in lines), strict=True)
    report = Report.model_validate(stored | {"limits": sentences})
    assert tuple(reason.code for reason in report.limit_reasons) == codes


def test_words_do_not_decide_whether_a_new_report_is_trusted(stored):
    report = Report.model_validate(stored).model_copy(update={"warning_reasons": (Reason.verbatim(FORCED),)})
    assert Report.model_validate_json(report.model_dump_json()).is_trusted


def test_the_released_weights_limits_are_still_translated_and_every_model_is_named(stored):
    stored["algorithm"]["replaced"] = {"caries": "hosted model teeth/3"}
    report = Report.model_validate(stored)
    german = report.worded(Wording("de"))

    assert not set(report.limits) & set(prose.limits(german))
    assert report.models[0].terms not in prose.provenance(german)
    assert f"opgnode-dense-4 ({report.models[0].sha256[:12]}), hosted model teeth/3" in prose.provenance(report)


@pytest.mark.parametrize(
    ("outcome", "code"),
    [("it answered HTTP 503", "model_http_error"), ("3 reported, 0 rejected", "reported"), ("Anything.", "verbatim")],
)
def test_a_stored_step_gets_a_reason_and_keeps_its_outcome(stored, outcome, code):
    old = {"id": "s1", "tool": "read_whole", "target": "", "source": "a", "outcome": outcome, "failed": False}
    (step,) = Report.model_validate(stored | {"steps": [old]}).steps
    assert (step.why.code, step.outcome) == (code, outcome)
