"""Radiographs that come in through a folder, and results that leave through one."""

import io
import json

import pypdf
import pytest
from PIL import Image
from pydantic import ValidationError
from pydicom import dcmread

from opgnode.config.file_names import compile_pattern
from opgnode.config.settings import Settings
from opgnode.errors import OperatorError, in_english
from opgnode.intake.folder import SETTLED_S, STALLED_S, WatchedFolder
from opgnode.intake.stated_patient import stated_header
from opgnode.intake.submit import Intake
from opgnode.jobs.retry import retry_job, withdraw_job
from opgnode.patients.identity import Assignment
from opgnode.storage.ledger.schema import State
from tests.support.console import console, logged_in
from tests.support.images import dicom, save, synthetic
from tests.support.nodes import Bench

pytestmark = pytest.mark.slow

PATTERN = "{id}_{family}_{given}_{born}"


class Practice(Bench):
    """A node with a folder in and a folder out."""

    def __init__(self, folder, **settings):
        self.inbox = folder / "in"
        self.outbox = folder / "out"
        self.inbox.mkdir()
        self.outbox.mkdir()
        folders = {"watch_folder": self.inbox, "results_folder": self.outbox, "file_name_pattern": PATTERN}
        super().__init__(folder, **folders | settings)
        self.restart()

    def restart(self):
        self.watched = WatchedFolder(self.node, Intake(self.node), "default")

    def watch(self, seconds=SETTLED_S):
        self.watched.look()
        self.pass_time(seconds + 1)
        self.watched.look()

    def results(self, pattern="*"):
        return sorted(self.outbox.glob(pattern))


@pytest.fixture
def practice(tmp_path):
    return Practice(tmp_path)


def picture(kind="PNG"):
    file = io.BytesIO()
    Image.fromarray(synthetic()).save(file, kind)
    return file.getvalue()


def text_of_pdf(file):
    return pypdf.PdfReader(file).pages[0].extract_text()


def test_a_picture_is_read_once_for_the_patient_in_its_name_and_stays_as_it_was(practice):
    file = practice.inbox / "sub" / "4711_Mu\u0308ller_Zoë_1981-03-04.PNG"
    file.parent.mkdir()
    file.write_bytes(picture())
    (practice.inbox / "notes.txt").write_text("no image")

    practice.watch()
    practice.work()
    practice.restart()
    practice.watch()

    assert practice.states() == [State.DELIVERED]
    assert file.read_bytes() == picture()
    endings = [result.name.rpartition("_rev")[2] for result in practice.results("4711_*")]
    assert endings == [f"1-draft_{name}" for name in ("overlay.png", "report.json", "report.pdf", "seg.dcm", "sr.dcm")]
    assert len(practice.results()) == len(endings)
    sr = dcmread(*practice.results("*sr.dcm"))
    assert (sr.PatientID, sr.PatientName, sr.PatientBirthDate) == ("4711", "Müller^Zoë", "19810304")


@pytest.mark.parametrize("kind", ["DICOM", "JPEG", "PNG", "BMP"])
@pytest.mark.parametrize("made_at_full_size", [False, True])
def test_a_slow_copy_is_taken_only_when_it_is_complete(practice, tmp_path, kind, made_at_full_size):
    content = save(dicom(), tmp_path / "a.dcm").read_bytes() if kind == "DICOM" else picture(kind)
    half = content[: len(content) // 2]
    file = practice.inbox / "scan"
    file.write_bytes(half.ljust(len(content), b"\0") if made_at_full_size else half)
    practice.watch(60)
    assert practice.jobs() == []

    file.write_bytes(content)
    practice.watch()

    assert practice.states() == [State.RECEIVED]


def test_a_file_that_stays_broken_or_is_too_large_is_shown_to_a_person(tmp_path):
    practice = Practice(tmp_path, limits={"free_disk_mb": 1, "file_mb": 1})
    (practice.inbox / "a.dcm").write_bytes(b"broken")
    (practice.inbox / "b.png").write_bytes(picture().ljust(2 << 20, b"x"))

    practice.watch(STALLED_S)

    assert practice.states() == [State.QUARANTINED] * 2
    assert "larger than the limit" in in_english(*practice.jobs()[1].reasons)


def test_a_picture_without_a_patient_goes_nowhere_until_a_person_names_one(tmp_path, pacs):
    practice = Practice(tmp_path, pacs={"address": pacs.address, "objects": ["sr"]})
    (practice.inbox / "scan.png").write_bytes(picture())
    practice.watch()
    practice.work()
    assert (pacs.datasets, practice.results()) == ([], [])
    assert in_english(practice.jobs()[0].doubt) == "the image has no patient ID"

    retry_job(practice.node, 1, assignment=Assignment("../7_a"))
    practice.work()

    assert practice.states() == [State.DELIVERED]
    assert [dataset.PatientID for dataset in pacs.datasets] == ["../7_a"]
    assert "ID ../7_a" in text_of_pdf(*practice.results("%2E%2E%2F7%5Fa_*.pdf"))


def test_paper_shows_the_id_that_a_person_gave_in_place_of_the_images(practice, tmp_path):
    practice.receive(dicom(PatientID="unknown"))
    practice.work()
    assert practice.results() == []

    retry_job(practice.node, 1, assignment=Assignment("4711"))
    practice.work()

    downloaded = tmp_path / "downloaded.pdf"
    with console(practice) as url:
        downloaded.write_bytes(logged_in(practice, url).get("jobs/1/report.pdf").content)
    for paper in (*practice.results("4711_*.pdf"), downloaded):
        assert "ID 4711" in text_of_pdf(paper)
        assert "unknown" not in text_of_pdf(paper)
    assert len(practice.results("4711_*.pdf")) == 1


def test_a_renamed_picture_takes_its_results_from_the_wrong_patient(practice):
    wrong = practice.inbox / "1_Wrong_Ann_19700202.png"
    wrong.write_bytes(picture())
    practice.watch()
    practice.work()

    wrong.rename(wrong.with_name("2_Right_Bea_19800303.png"))
    practice.watch()
    practice.work()

    assert practice.states() == [State.WITHDRAWN, State.DELIVERED]
    assert [file.name.rpartition("_")[2] for file in practice.results("1_*")] == ["WITHDRAWN.txt"]
    assert "Right, Bea" in text_of_pdf(*practice.results("2_*.pdf"))


def test_results_wait_for_a_share_that_is_away_and_a_withdrawal_takes_only_its_own(practice):
    practice.outbox.rmdir()
    practice.read()
    practice.read()
    assert not practice.outbox.exists()

    practice.outbox.mkdir()
    practice.pass_time(600)
    practice.sign(1)
    withdraw_job(practice.node, 2, "a test")
    practice.work()

    assert [file.name.rpartition("_rev")[2] for file in practice.results("*.pdf")] == [
        "1-draft_report.pdf",
        "2-signed_report.pdf",
    ]


def test_a_sidecar_gives_the_patient_and_must_not_contradict_the_name(tmp_path):
    sidecar = {"id": 7, "family": "山田", "born": "1981-03-04", "sex": "f"}
    for name in ("scan", "8_Other_Eve_19700202"):
        (tmp_path / f"{name}.json").write_text(json.dumps(sidecar, ensure_ascii=False), "utf-8-sig")

    assert stated_header(tmp_path / "scan.jpg", PATTERN) == {
        "PatientID": "7",
        "PatientName": "山田",
        "PatientBirthDate": "19810304",
        "PatientSex": "F",
    }
    with pytest.raises(Exception, match="different patient IDs"):
        stated_header(tmp_path / "8_Other_Eve_19700202.jpg", PATTERN)


@pytest.mark.parametrize(
    ("sidecar", "cause"), [('{"id": 1, "born": "03/04/1981"}', "born"), ("{}", "id"), ("id=1", "not JSON")]
)
def test_a_bad_sidecar_is_named_and_a_corrected_one_is_taken(practice, sidecar, cause):
    (practice.inbox / "scan.png").write_bytes(picture())
    (practice.inbox / "scan.png.json").write_text(sidecar)
    practice.watch()
    (practice.inbox / "scan.png.json").write_text('{"id": "12345"}')
    practice.watch()

    assert practice.states() == [State.QUARANTINED, State.RECEIVED]
    assert cause in in_english(*practice.jobs()[0].reasons)


@pytest.mark.parametrize(
    ("pattern", "name", "patient_id"),
    [
        ("{family}_{given}_{id}", "Doe_Jane_12", "12"),
        ("{family}_{given}_{id}", "van_Berg_Jo_12", None),
        ("OPG-{id}-{taken}_*", "opg-12-2026-01-05_any_thing", "12"),
        ("{id}", "12.3", "12.3"),
    ],
)
def test_a_name_fits_its_pattern_in_one_way_or_none(pattern, name, patient_id):
    match = compile_pattern(pattern).fullmatch(name)

    assert (match and match["id"]) == patient_id


@pytest.mark.parametrize(
    "settings",
    [
        {"file_name_pattern": "{family}"},
        {"file_name_pattern": "{id}{born}"},
        {"file_name_pattern": "*_{id}"},
        {"watch_folder": "/a", "results_folder": "/a/out"},
        {"watch_folder": "/a", "sites": {"north": {"watch_folder": "/a"}}},
        {"sites": {"north": {"results_folder": "/a"}}},
    ],
)
def test_settings_that_could_mix_patients_or_sites_are_refused(settings):
    with pytest.raises(ValidationError):
        Settings.model_validate(settings)


def test_another_id_is_refused_once_the_folder_has_the_results_under_this_one(tmp_path, ehr):
    practice = Practice(tmp_path, fhir={"url": ehr.url})
    ehr.down()
    practice.read()

    with pytest.raises(OperatorError, match="results_folder has job 1 under its present ID"):
        retry_job(practice.node, 1, assignment=Assignment("4711"))
