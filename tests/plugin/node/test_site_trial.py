"""A site's own model on a node: watched, and calibrated on what readers sign."""

import json
import re

import numpy as np
import pytest

from opgnode.access.audit import Principal
from opgnode.config.experts import ModelSettings
from opgnode.pipeline.detection.loading import load_detector
from opgnode.pipeline.grounding import ground
from opgnode.pipeline.image.radiograph import open_radiograph
from opgnode.review import signing
from opgnode.review.edits import Edits
from opgnode.storage.ledger.queries import job_record
from opgnode.storage.ledger.schema import State
from opgnode.storage.results import EVIDENCE_FILE, watched_reports
from opgnode.tools.site_calibration import fit
from opgnode_dicom.conformance import Limits
from opgnode_models import WeightsError
from tests.support.evidence import NOW
from tests.support.images import dicom
from tests.support.nodes import Bench
from tests.support.onnx_models import letterboxed, write_graph, write_yolo, yolo_metadata
from tests.support.programs import in_process

SIGNED = ("11", "12", "13", "21", "22", "23")
"""The teeth on which the reader adds a crown. The draft has one on 36, which she keeps."""
FALSE = ("31", "32", "41")


def read(detector):
    return ground(detector.detect(open_radiograph(dicom(), Limits())), NOW)


def crowns(report):
    return {finding.location: finding for finding in report.findings if finding.value == "crown"}


@pytest.fixture(scope="module")
def model(detector, tmp_path_factory):
    """It misses 36, is unsure of the true crowns, and is less sure still of the false ones."""
    on = {tooth.fdi: letterboxed(tooth.box) for tooth in read(detector).teeth}
    objects = [("Crown", 0.55 if tooth in SIGNED else 0.26, on[tooth]) for tooth in SIGNED + FALSE]
    return write_yolo(tmp_path_factory.mktemp("model") / "north.onnx", ["Crown", "Cyst"], objects)


@pytest.fixture(scope="module")
def site(model, tmp_path_factory):
    """Three studies that the model was watched on, of which two are signed."""
    site = Bench(tmp_path_factory.mktemp("site"), models={"north": {"path": model, "use": "watch"}})
    for _ in range(3):
        site.read()
    reader = Principal("reader", "Test Reader", may_sign=True, address="127.0.0.1")
    added = [{"action": "add", "location": tooth, "field": "restoration", "value": "crown"} for tooth in SIGNED]
    for job_id in (1, 2):
        kept = [
            {"action": "accept", "location": one.location, "field": one.field, "value": one.value}
            for one in site.report(job_id).findings
        ]
        signing.sign(site.node, job_record(site.ledger, job_id), reader, Edits(revision=1, decisions=kept + added))
    site.work()
    return site


def command(site, *arguments):
    return in_process("models", *arguments, "--data-dir", site.node.settings.data_dir)


def test_a_watched_model_is_in_no_result_and_is_scored_against_the_signed_reports(site):
    files = [file for file in site.node.spool.root.rglob("*") if file.is_file()]
    assert {file.name for file in files if b"north" in file.read_bytes()} == {EVIDENCE_FILE}
    assert set(crowns(site.report(3))) == {"36"}

    crown = next(row for row in json.loads(command(site, "watched", "--json").stdout) if row["kind"] == "crown")
    assert (crown["model"], crown["studies"], crown["signed"]) == ("north", 2, 14)
    figures = [crown[who][name]["value"] for who in ("watched", "draft") for name in ("precision", "recall")]
    assert figures == pytest.approx([6 / 9, 6 / 7, 1, 1 / 7], abs=1e-3)
    assert "crown: 14 signed" in command(site, "watched").stdout


def test_a_watched_model_that_fails_holds_up_no_reading(tmp_path, caplog):
    broken = write_graph(tmp_path / "a.onnx", {"output0": np.full((1, 5, 9), np.nan)}, yolo_metadata(["Crown"]))
    site = Bench(tmp_path, models={"north": {"path": broken, "use": "watch"}})
    site.read()
    assert site.states()[0] in (State.SEALED, State.DELIVERED)
    assert "watched model failed" in caplog.text
    assert watched_reports(site.node, job_record(site.ledger, 1)) == {}


def test_calibration_learns_how_far_to_trust_each_and_holds_only_for_its_model(site, model, tmp_path):
    file = tmp_path / "north.json"
    too_few = command(site, "calibrate", "north", "--model", model, "--out", file, "--studies", 1)
    assert (too_few.returncode, "1 studies have crown 7" in too_few.stderr, file.exists()) == (2, True, False)
    done = command(site, "calibrate", "north", "--model", model, "--out", file)
    assert re.search(r"join +0.824 \(.*\) +1.000", done.stdout), done.stderr

    def load(**chosen):
        return load_detector(models={"north": ModelSettings(**{"path": model, "calibration_file": file} | chosen)})

    joined = read(load(use="join"))
    assert set(crowns(joined)) == {*SIGNED, "36"}
    assert not any(crown.possible for crown in crowns(joined).values())
    assert "Confidences for crown are calibrated on 2 of the site's signed reports." in joined.limits
    assert set(crowns(read(load()))) == set(SIGNED)

    with pytest.raises(WeightsError, match="made for other classes"):
        load(classes={"Crown": "filling"})
    with pytest.raises(WeightsError, match="made for another model"):
        load(path=write_yolo(tmp_path / "a.onnx", ["Crown", "Cyst"]))


def test_a_fit_finds_the_true_probabilities_and_ignores_a_useless_score():
    random = np.random.default_rng(0)
    useful, useless = random.random((2, 3000))
    signed = random.random(3000) < 1 / (1 + np.exp(4 - 6 * useful))
    fitted = fit([({"a": a, "b": b}, truth) for a, b, truth in zip(useful, useless, signed, strict=True)])
    assert (fitted.intercept, fitted.weights["a"], fitted.weights["b"]) == pytest.approx((-4, 6, 0), abs=0.4)
