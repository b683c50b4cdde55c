"""Radiographs that come in through a folder, and results that leave through one."""

import pypdf
import pytest
from pydantic import ValidationError
from pydicom import dcmread

from opgnode.config.settings import Settings
from opgnode.errors import in_english
from opgnode.intake.folder import STALLED_S
from opgnode.jobs.retry import retry_job, withdraw_job
from opgnode.patients.identity import Assignment
from opgnode.storage.ledger.schema import State
from tests.support.console import console, logged_in
from tests.support.images import dicom, save
from tests.support.practice import Practice, picture

pytestmark = pytest.mark.slow


@pytest.fixture
def practice(tmp_path):
    return Practice(tmp_path)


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


def test_a_slow_copy_is_taken_only_when_it_is_complete(practice, tmp_path):
    contents = [save(dicom(), tmp_path / "a.dcm").read_bytes()]
    contents += map(picture, ["JPEG", "PNG", "BMP", "TIFF", "JPEG2000"])
    for number, content in enumerate(contents):
        start = content[: int(0.87 * len(content)) + 500]
        practice.put(f"made at full size {number}", start.ljust(len(content), b"\0"))
        if number != 4:  # nothing short of decoding shows that a TIFF is too short
            practice.put(f"growing {number}", start)
    practice.watch(60)
    assert [job.file_name for job in practice.jobs()] == []

    for file in practice.inbox.iterdir():
        file.write_bytes(contents[int(file.name[-1])])
    practice.watch()

    assert practice.states() == [State.RECEIVED] * len(contents)


def test_a_file_that_stays_broken_or_is_too_large_is_shown_to_a_person(tmp_path):
    practice = Practice(tmp_path, limits={"free_disk_mb": 1, "file_mb": 1})
    (practice.inbox / "a.dcm").write_bytes(b"broken")
    (practice.inbox / "b.png").write_bytes(picture().ljust(2 << 20, b"x"))

    practice.watch(STALLED_S)

    assert practice.states() == [State.QUARANTINED] * 2
    assert any("larger than the limit" in in_english(*job.reasons) for job in practice.jobs())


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
