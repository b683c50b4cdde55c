"""Today's node carries on with unsigned edits, a held patient, a watched folder, HL7 messages and a backup.

The tests share one node. Each changes a job that no other changes, so their order does not matter.
"""

import json

import pytest

from tests.released import outside
from tests.released.hl7_receiver import field, receiving
from tests.released.make_practice import UNSIGNED_EDITS
from tests.released.outside import RELEASES, json_from, opgnode, select, serving, unpack
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

STATES = {
    outside.EDITED: "DELIVERED",
    outside.HELD: "SEALED",
    outside.WATCHED: "DELIVERED",
    outside.WITHDRAWN: "WITHDRAWN",
    outside.WITHHELD: "DELIVERED",
    outside.FORCED: "DELIVERED",
    outside.OWED: "SEALED",
}


@pytest.fixture(scope="module", params=[one for one in RELEASES if one.name != "276ce0e"], ids=lambda one: one.name)
def practice(request, tmp_path_factory):
    return unpack(request.param, tmp_path_factory.mktemp("clinic")) / "practice"


@pytest.fixture(scope="module")
def receiver():
    with receiving() as running:
        yield running


@pytest.fixture(scope="module")
def node(practice, receiver):
    with serving(practice, variables=receiver.variables) as running:
        running.log_in()
        yield running


def spool_files(data_dir):
    spool = data_dir / "spool"
    return {file.relative_to(spool): file.read_bytes() for file in spool.rglob("*") if file.is_file()}


def triple_of(finding):
    return finding["location"], finding["field"], finding["value"]


def triples(report):
    return set(map(triple_of, report["findings"]))


def test_a_backup_is_restored_whole(practice, tmp_path):
    data_dir = tmp_path / "data"

    opgnode("restore", practice / "backup", "--data-dir", data_dir)

    assert {job["id"]: job["state"] for job in json_from("jobs", "list", "--data-dir", data_dir)} == STATES
    assert spool_files(data_dir) == spool_files(practice / "backup")
    assert select(data_dir, "SELECT job_id, user FROM drafts") == [(outside.EDITED, outside.USER)]


def test_unsigned_edits_are_signed_as_they_were_left(node):
    study = node.study(outside.EDITED)
    edits = study["draft"]["edits"]
    assert len(study["draft"]["history"]) == 1
    decided = {triple_of(decision) for decision in UNSIGNED_EDITS["decisions"]}
    for location, field_name, value in triples(study["report"]) - decided:
        action = "reject" if location == "46" else "accept"
        edits["decisions"].append({"action": action, "location": location, "field": field_name, "value": value})

    signed = node.post(f"jobs/{outside.EDITED}/signature", **edits).json()

    assert triples(signed) >= {
        ("36", "restoration", "crown"),
        ("15", "restoration", "filling"),
        ("24", "caries", "present"),
        ("46", "restoration", "filling"),
    }
    assert not triples(signed) & {("36", "endodontic", "root_canal_filling"), ("16", "restoration", "filling")}
    assert {"46", "47"} & {tooth["fdi"] for tooth in signed["teeth"]} == {"46"}
    assert ["Both sinuses are clear."] in [section["lines"] for section in signed["sections"]]
    assert signed["measurements"][0]["points"] == UNSIGNED_EDITS["measurements"][0]["points"]
    assert signed["review"]["comment"] == UNSIGNED_EDITS["comment"]


def test_a_held_patient_waits_until_a_person_gives_the_id(practice, node):
    def filed():
        return [bundle for bundle in node.peers.ehr.bundles if f"2.25.{outside.HELD}001" in json.dumps(bundle)]

    config = ["--config", practice / "opgnode.toml"]
    node.wait_until(outside.OWED, "DELIVERED")
    assert node.deliveries(outside.HELD, "fhir") == ["BLOCKED"]
    assert "patient ID" in opgnode("jobs", "show", outside.HELD, *config).stdout
    assert filed() == []

    opgnode("jobs", "retry", outside.HELD, "--patient-id", "T9", *config)

    (bundle,) = wait_for(filed)
    (patient,) = [entry["resource"] for entry in bundle["entry"] if entry["resource"]["resourceType"] == "Patient"]
    assert patient["identifier"][0]["value"] == "T9"


def test_an_owed_message_is_sent_as_it_was_sealed(practice, node, receiver):
    ((folder,),) = select(node.data_dir, "SELECT folder FROM jobs WHERE id = ?", outside.OWED)
    (sealed,) = practice.glob(f"backup/spool/*/{folder}/*/oru.hl7")

    node.wait_until(outside.OWED, "DELIVERED")

    (sent,) = [message for message in receiver.messages if field(message, "PID", 3).startswith(f"P{outside.OWED}")]
    assert sent.split("\r")[1:] == sealed.read_bytes().decode().split("\r")[1:]


def test_a_watched_files_amendment_replaces_its_signed_message(practice, node, receiver):
    signed = json.loads((practice / "hl7.json").read_text("utf-8"))[-1]
    finding = node.study(outside.WATCHED)["report"]["findings"][0]

    node.sign(outside.WATCHED, rejecting=finding)

    (amended,) = [message for message in receiver.messages if field(message, "PID", 3) == field(signed, "PID", 3)]
    assert (field(signed, "OBR", 25), field(amended, "OBR", 25)) == ("F", "C")
    assert field(amended, "OBR", 3) == field(signed, "OBR", 3)
    assert len(list(practice.glob("results/4711_*_report.pdf"))) == 3


def test_a_watched_file_is_not_read_again(practice, node):
    """It gets a new time, as after a move to another machine."""
    (picture,) = (practice / "export").iterdir()
    picture.touch()

    wait_for(lambda: select(node.data_dir, "SELECT count(*) FROM taken_files") != [(1,)])

    assert {job_id for (job_id,) in select(node.data_dir, "SELECT id FROM jobs")} == STATES.keys()


def test_a_withdrawn_job_keeps_the_words_of_the_person(practice):
    shown = opgnode("jobs", "show", outside.WITHDRAWN, "--config", practice / "opgnode.toml").stdout

    assert "WITHDRAWN" in shown
    assert "Wrong patient" in shown


def test_a_withheld_reading_still_says_why(node):
    report = node.study(outside.WITHHELD)["report"]

    assert report["withheld"]
    assert report["warnings"] == ["The image seems to be upside down. No findings are given."]


def test_a_forced_reading_stays_untrusted(node):
    study = node.study(outside.FORCED)

    assert study["report"]["findings"]
    assert study["no_comparison"] == "untrusted"
