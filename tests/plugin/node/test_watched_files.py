"""Nothing that happens to a file in a watched folder withdraws a report, or files one for another patient."""

import json

import numpy as np
import pytest

from opgnode import causes
from opgnode.access.audit import OPERATOR
from opgnode.errors import in_english
from opgnode.intake.folder import STALLED_S
from opgnode.jobs import erasure, rights
from opgnode.jobs.retry import retry_job, withdraw_job
from opgnode.patients.identity import Assignment
from opgnode.storage import images
from opgnode.storage.ledger.queries import job_record
from opgnode.storage.ledger.schema import State
from tests.support.images import dicom, synthetic
from tests.support.practice import Practice, picture

pytestmark = pytest.mark.slow

ANN = "1_Ash_Ann_19700202.png"
BEA = "2_Birch_Bea_19800303.png"


@pytest.fixture
def practice(tmp_path):
    results = {"kind": "results_folder", "folder": tmp_path / "out", "objects": ["json"]}
    return Practice(tmp_path, results_folder=results)


def sidecar(patient_id):
    return json.dumps({"id": patient_id}).encode()


def reports_filed(practice):
    """The patient's ID of each report in the results folder."""
    return [file.name.partition("_")[0] for file in practice.results("*report.json")]


def found(practice, text):
    return [record.job.id for record in rights.find(practice.node, OPERATOR, text)]


def test_copies_recycle_bins_and_previews_leave_a_draft_where_it_is(practice):
    practice.put(ANN, picture())
    practice.take()

    for name in (ANN.replace(".png", " - Copy.png"), f"old/{ANN}", "Ann's panoramic.png"):
        practice.put(name, picture())
    for folder in ("#recycle", "@Recycle", "$RECYCLE.BIN/S-1", "@eaDir/scan.png", ".snapshot"):
        practice.put(f"{folder}/{BEA}", picture())
    practice.take()

    assert practice.states() == [State.DELIVERED, State.SKIPPED]
    assert (reports_filed(practice), practice.files().count("source.dcm")) == (["1"], 1)
    assert found(practice, "panoramic") == []


def test_a_known_picture_under_another_name_waits_for_a_person_each_time(practice):
    wrong = practice.put(ANN, picture())
    practice.take()

    practice.put(BEA, picture())
    practice.take()
    assert (practice.jobs()[1].reasons, reports_filed(practice)) == ((causes.NAMED_OTHERWISE(other=1),), ["1"])

    retry_job(practice.node, 2, force=True)
    practice.work()
    assert reports_filed(practice) == ["2"]

    wrong.unlink()
    practice.put(f"mistakes/{ANN}", picture())
    practice.take()
    assert practice.states() == [State.WITHDRAWN, State.DELIVERED, State.QUARANTINED]
    assert reports_filed(practice) == ["2"]


def test_a_withdrawn_picture_under_another_name_waits_for_a_person(practice):
    file = practice.put(ANN, picture())
    practice.take()
    withdraw_job(practice.node, 1, "not hers")

    file.rename(file.with_name(BEA))
    practice.take()

    assert (practice.jobs()[1].reasons, reports_filed(practice)) == ((causes.WITHDRAWN_BEFORE(other=1),), [])


def test_a_late_sidecar_names_a_picture_that_was_nobodys_and_its_loss_changes_nothing(practice):
    practice.put("scan.png", picture())
    practice.take()

    late = practice.put("scan.JSON", sidecar(7))
    practice.take()
    practice.sign(2)
    late.unlink()
    (practice.inbox / "scan.png").touch()
    practice.restart()
    practice.take()

    assert practice.states() == [State.WITHDRAWN, State.DELIVERED, State.SKIPPED]
    assert reports_filed(practice) == ["7", "7"]


def test_a_picture_that_is_renamed_to_its_assigned_patient_is_a_copy(practice):
    file = practice.put("scan.png", picture())
    practice.take()
    retry_job(practice.node, 1, assignment=Assignment("1"))

    file.rename(file.with_name(ANN))
    practice.take()

    assert (practice.states(), reports_filed(practice)) == ([State.DELIVERED, State.SKIPPED], ["1"])


@pytest.mark.parametrize("order", [1, -1], ids=["sidecar first", "picture first"])
def test_a_unit_may_always_write_the_same_two_names(practice, order):
    for patient_id, width in (("A1", 1200), ("B2", 1202)):
        files = [("export.json", sidecar(patient_id)), ("export.png", picture(pixels=synthetic(width)))]
        for name, content in files[::order]:
            practice.put(name, content)
            practice.take(30)

    standing = [job_record(practice.ledger, job.id) for job in practice.jobs() if job.state is not State.WITHDRAWN]
    widths = {one.study.patient_id: practice.report(one.job.id).source.view.columns for one in standing}
    assert (widths, reports_filed(practice)) == ({"A1": 1200, "B2": 1202}, ["A1", "B2"])


def test_a_sidecar_names_the_patient_of_one_picture_even_after_her_erasure(practice):
    practice.put("export.json", sidecar("A1"))
    practice.put("export.png", picture())
    practice.take()
    erasure.erase(practice.node, OPERATOR, [job_record(practice.ledger, 1)])

    practice.put("export.png", picture(pixels=synthetic(1202)))
    practice.restart()
    practice.take(STALLED_S)

    assert (practice.jobs()[1].doubt, found(practice, "A1")) == (causes.NO_PATIENT_ID(), [])


def test_a_picture_that_is_saved_again_in_place_is_no_second_study(practice):
    practice.put(ANN, picture())
    practice.take()

    practice.put(ANN, picture(compress_level=1))
    practice.take()
    practice.put(ANN, picture(pixels=synthetic() // 2))
    practice.take()

    assert [job.reasons for job in practice.jobs()[1:]] == [(causes.COPY(other=1),), (causes.FILE_REPLACED(other=1),)]
    assert reports_filed(practice) == ["1"]


@pytest.mark.parametrize("suffix", [".dcm", ".bmp"])
def test_a_copy_that_stalls_for_long_is_never_read_and_the_whole_file_is(practice, suffix):
    content = images.encoded(dicom()) if suffix == ".dcm" else picture("BMP")
    name = ANN.replace(".png", suffix)
    practice.put(name, content[: int(0.83 * len(content)) + 300].ljust(len(content), b"\0"))
    practice.take(STALLED_S)
    assert [job.reasons for job in practice.jobs()] == [(causes.BREAKS_OFF(),)]

    practice.put(name, content)
    practice.take()

    assert practice.states() == [State.SKIPPED, State.DELIVERED]


def test_a_black_border_is_not_taken_for_a_stalled_copy(practice):
    rows, columns = np.indices(synthetic().shape)
    borders = [rows > 550, rows > 560 - (columns - 600) ** 2 / 9000, rows > 540 + columns / 40]
    for number, border in enumerate(borders):
        practice.put(f"{number}.dcm", images.encoded(dicom(np.where(border, 0, synthetic() | 1).astype(np.uint8))))

    practice.watch()

    assert practice.states() == [State.RECEIVED] * 3


def test_an_erased_patient_does_not_return_when_her_folder_is_renamed(practice):
    practice.put(f"a/{ANN}", picture())
    practice.put("a/1_Ash_Ann_19701302.png", picture(pixels=synthetic(1202)))
    practice.put("a/ceph.dcm", images.encoded(dicom(PatientName="Ash^Ann", SeriesDescription="Ceph")))
    practice.take()
    erasure.erase(practice.node, OPERATOR, rights.find(practice.node, OPERATOR, "Ash"))

    (practice.inbox / "a").rename(practice.inbox / "b")
    practice.take()

    assert practice.states() == [State.WITHDRAWN] * 3 + [State.SKIPPED] * 3
    assert (found(practice, "Ash"), practice.files(), reports_filed(practice)) == ([], [], ["1"])
    assert [job.file_name for job in practice.jobs()] == [""] * 6


def test_a_file_that_is_renamed_after_a_typo_leaves_nothing_of_its_first_job(practice):
    file = practice.put("1_Asj_Ann_19701302.png", picture())
    practice.take()
    assert (practice.states(), found(practice, "Asj")) == ([State.QUARANTINED], [1])

    file.rename(file.with_name(ANN))
    practice.take()

    assert (practice.states(), found(practice, "Asj")) == ([State.SKIPPED, State.DELIVERED], [])
    assert practice.files().count("source.dcm") == 1


def test_jpeg_2000_is_read_and_a_pdf_or_a_photograph_leaves_only_a_reason(practice):
    photograph = np.random.default_rng(0).integers(0, 256, (300, 600, 3), np.uint8)
    practice.put(ANN.replace(".png", ".jp2"), picture("JPEG2000"))
    practice.put("letter.pdf", picture("PDF"))
    practice.put("smile.png", picture(pixels=photograph))

    practice.take()

    assert {job.file_name: in_english(*job.reasons) for job in practice.jobs() if job.state is State.SKIPPED} == {
        "letter.pdf": "it is a PDF file, which is not read; export it as DICOM, PNG or JPEG",
        "smile.png": "it is a colour picture",
    }
    assert (reports_filed(practice), practice.files().count("source.dcm")) == (["1"], 1)


def test_only_files_from_before_the_first_watch_are_history(practice):
    practice.put(ANN, picture(), age_days=2)
    practice.watch()

    practice.put(BEA, picture(pixels=synthetic(1202)))
    practice.pass_time(3 * 24 * 3600)
    practice.restart()
    practice.take()

    assert [job.from_history for job in practice.jobs()] == [True, False]
    assert reports_filed(practice) == ["2"]
    assert [job_record(practice.ledger, job_id).study.taken_on for job_id in (1, 2)] == ["", ""]


def test_the_empty_folder_that_a_dropped_share_leaves_is_an_outage_also_after_a_restart(practice, tmp_path):
    practice.watched.look()
    share = practice.inbox.rename(tmp_path / "share")
    practice.inbox.mkdir()

    for _ in range(2):
        with pytest.raises(OSError, match="mount the share"):
            practice.watched.look()
        practice.restart()

    practice.inbox.rmdir()
    share.rename(practice.inbox)
    practice.put(ANN, picture())
    practice.watch()
    assert practice.states() == [State.RECEIVED]
