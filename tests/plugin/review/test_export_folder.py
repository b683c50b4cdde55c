"""What `reviews export` does to the folder that it is given."""

import pytest
from sqlalchemy import update

from opgnode.access.audit import OPERATOR
from opgnode.errors import OperatorError
from opgnode.jobs import erasure
from opgnode.review.export import export_reviews
from opgnode.storage.ledger.queries import job_record
from opgnode.storage.ledger.schema import Job, State
from tests.support.images import dicom
from tests.support.nodes import DAY_S, Bench


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "files",
    [
        {"images/1.png": "", "manifest.json": '{"images": [{"id": "1", "file": "images/1.png"}]}'},
        {"images/1.png": "", "truth.jsonl": '{"file": "images/1.png"}'},
        {"manifest.json": '{"images": []}', "truth.jsonl": '{"file": "images/1.png"}'},
        {"images/1.png": "", "manifest.json": "[1]"},
        {"images/1.png": ""},
    ],
)
def test_somebody_elses_labels_are_not_overwritten(tmp_path, files):
    out = tmp_path / "labels"
    (out / "images").mkdir(parents=True)
    for name, text in files.items():
        (out / name).write_text(text)
    before = contents(out)

    with pytest.raises(OperatorError, match="choose another --out"):
        export_reviews(Bench(tmp_path).node, out)

    assert contents(out) == before


@pytest.mark.slow
def test_an_export_loses_a_study_that_was_erased_and_keeps_one_that_only_grew_old(tmp_path, pacs):
    bench = Bench(tmp_path, pacs={"address": pacs.address}, retention={"names_days": 60})
    for job_id in (1, 2):
        bench.read(dicom(PatientID=str(job_id)))
        bench.sign(job_id)
    out = tmp_path / "labels"
    assert export_reviews(bench.node, out).exported == 2
    erasure.erase(bench.node, OPERATOR, [job_record(bench.ledger, 1)])
    assert export_reviews(bench.node, out).exported == 1
    before = contents(out)
    assert len(before) == 3

    bench.ledger.change(update(Job).filter_by(id=2).values(state=State.PURGED, has_pixels=False))
    bench.pass_time(61 * DAY_S)
    erasure.erase_expired(bench.node)

    assert bench.states() == [State.WITHDRAWN] * 2
    assert export_reviews(bench.node, out).exported == 1
    assert contents(out) == before
    assert export_reviews(Bench(tmp_path / "another node").node, out).exported == 1
