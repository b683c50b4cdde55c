"""Readers correct an error and sign, the reports are exported and trained on, and the error is gone."""

import json
import math

import cv2
import numpy as np
import pytest

from opgnode_models.inference.passes import PreparedImage
from opgnode_reporting.view import centre
from tests.support.console import console, decision, logged_in, sign
from tests.support.images import dicom, synthetic
from tests.support.labels import WIDTH_PX, picture
from tests.support.nodes import Bench
from tests.support.programs import in_process

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _small_steps(monkeypatch):
    """Few teeth a step, in the same precision on every processor."""
    monkeypatch.setattr("opgnode_models.training.loop._has_fast_bfloat16", lambda _: False)
    monkeypatch.setattr("opgnode_models.training.close_up_data._TRUSTED_IMAGES_PER_BATCH", 2)
    monkeypatch.setattr("opgnode_models.training.close_up_data._OTHER_IMAGES_PER_BATCH", 2)


@pytest.fixture
def lesions_px(detector):
    """The middles of the molars that have no restoration."""
    detections = detector.detect_pixels(PreparedImage(synthetic(WIDTH_PX) / 255))
    return [centre(one.box_px) for one in detections if one.label in ("17", "18", "26", "27", "37", "38", "48")]


def succeed(*arguments):
    done = in_process(*arguments)
    assert done.returncode == 0, done.stderr
    return done


def read_and_correct(bench, http, lesions_px):
    """A new patient has lesions such as the weights have never seen. The reader leaves caries on just those teeth."""
    job_id = len(bench.jobs()) + 1
    pixels = picture(job_id)
    for point in lesions_px:
        cv2.circle(pixels, np.rint(point).astype(int), 4, 255, cv2.FILLED)
    bench.read(dicom(pixels, PatientID=f"P-{job_id}"))
    report = bench.report(job_id)
    carious = {min(report.teeth, key=lambda tooth: math.dist(centre(tooth.box), point)).fdi for point in lesions_px}
    drafted = {finding.location for finding in report.findings if finding.field == "caries"}
    decisions = [decision("add", f"{tooth} caries present") for tooth in carious - drafted]
    decisions += [decision("reject", f"{tooth} caries present") for tooth in drafted - carious]
    sign(http, *decisions, job_id=job_id)
    bench.work()


def test_what_readers_keep_adding_is_learnt_and_measured_on_a_later_patient(tmp_path, lesions_px):
    bench = Bench(tmp_path)
    (bench.node.settings.data_dir / "export.key").write_text("seed")  # the pseudonyms decide who is validated on
    export = ["reviews", "export", "--data-dir", bench.node.settings.data_dir, "--out", tmp_path / "signed"]
    scoring = [tmp_path / "signed" / "truth.jsonl", "--weights", tmp_path / "new", "--out", tmp_path / "results"]
    with console(bench) as url:
        http = logged_in(bench, url)
        for _ in range(4):
            read_and_correct(bench, http, lesions_px)
        succeed(*export)
        succeed("train", tmp_path / "signed", "--steps", 0, "--close-up-steps", 30, "--out", tmp_path / "new")
        assert "trained or tuned on 4 of these images" in succeed("eval", "findings", *scoring).stderr
        assert "trained on every patient" in in_process("eval", "compare", *scoring).stderr
        read_and_correct(bench, http, lesions_px)
    succeed(*export)

    done = succeed("eval", "compare", *scoring)

    results = json.loads((tmp_path / "results" / "results.json").read_text())
    assert (results["cases"], results["left_out"]) == (1, 4)
    caries = next(row for row in results["classes"] if row["name"] == "caries present")
    assert caries["new"]["value"] > max(caries["current"]["value"], 0.8)
    assert "Undecided: a verdict needs 20 held-out cases" in done.stdout

    succeed(*export, "--hold-out", 100)
    assert "5 images (5 test)" in in_process("train", tmp_path / "signed", "--out", tmp_path / "none").stdout
