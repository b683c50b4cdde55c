"""Files that a release wrote outside its data folder still open."""

import json
import re
import shutil
import subprocess

import pytest
from safetensors.numpy import load_file, save_file

from tests.released.interface import score_stored_report
from tests.released.outside import HERE, opgnode, unpack

pytestmark = pytest.mark.slow

ROOT = HERE.parents[1]
FORMAT_1 = HERE / "276ce0e" / "weights"
TENSORS_SHA256 = "0580bd87f65d59caea3b58b292f48a59e2b697ffeaec0b47af93b78045875f67"
WITH_GRAPHS = HERE / "52037d1" / "weights"
LARGE_FILES_WITH_GRAPHS = ("weights.safetensors", "whole.int8-f5176e0320f9.onnx", "close_up.int8-f5176e0320f9.onnx")


def results_in(folder):
    return json.loads((folder / "results.json").read_text("utf-8"))


def test_a_stored_report_is_scored(clinic, tmp_path):
    score_stored_report(clinic, tmp_path)

    results = results_in(tmp_path)
    assert results["unread"] == []
    assert results["errors"][0]["missed"] == [["11", "restoration", "crown"]]


def test_exported_labels_are_read(clinic, tmp_path):
    opgnode("eval", "detectors", clinic / "labels", "--out", tmp_path)

    results = results_in(tmp_path)
    labelled = {row["name"]: row["labelled"] for row in results["classes"]}
    images = len(list((clinic / "labels" / "images").iterdir()))
    assert results["images"] == images
    assert labelled["36"] == images
    assert labelled["crown"] == images


def bundled_with(commit, name):
    """A file of the weights that a release bundled."""
    shown = subprocess.run(
        ["git", "-C", ROOT, "show", f"{commit}:models/opgnode_models/bundled/{name}"], capture_output=True
    )
    if shown.returncode != 0:
        pytest.skip(f"this clone's history lacks {commit}")
    return shown.stdout


@pytest.fixture(scope="module")
def first_clinic(tmp_path_factory):
    return unpack(FORMAT_1.parent, tmp_path_factory.mktemp("clinic"))


@pytest.fixture
def weights(tmp_path):
    """As `opgnode train --steps 0 --close-up-steps 0` of 276ce0e wrote it, which left the tensors as they were."""
    folder = shutil.copytree(FORMAT_1, tmp_path / "weights")
    (folder / "weights.safetensors").write_bytes(bundled_with("276ce0e", "weights.safetensors"))
    return folder


def keep_only_crowns(weights):
    """The shape of weights that were trained anew on one state, with no close-up network."""
    classes = json.loads((weights / "classes.json").read_text("utf-8"))
    teeth = len(classes["teeth"])
    outputs = [*range(teeth), teeth + classes["states"].index("crown")]
    tensors = load_file(weights / "weights.safetensors")
    tensors = {name: tensor for name, tensor in tensors.items() if not name.startswith("close_up.")}
    for name in ("classes.weight", "classes.bias"):
        tensors[name] = tensors[name][outputs]
    save_file(tensors, weights / "weights.safetensors")
    classes["states"] = ["crown"]
    classes["calibration"] = {}
    (weights / "classes.json").write_text(json.dumps(classes), "utf-8")


def read_without_torch(clinic, weights):
    out = weights.parent / "out"
    flags = ["--out", out, "--weights", weights, "--device", "cpu"]
    done = opgnode("read", clinic / "images" / "plain.dcm", *flags, variables={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = re.findall(r"^import time:.*\| +(\w+)", done.stderr, re.MULTILINE)
    assert "numpy" in imported
    assert "torch" not in imported
    return json.loads((out / "plain" / "report.json").read_text("utf-8"))


def triples(report):
    return {(finding["location"], finding["field"], finding["value"]) for finding in report["findings"]}


def test_weights_of_format_1_read_without_torch(first_clinic, weights):
    report = read_without_torch(first_clinic, weights)

    assert report["algorithm"]["weights"] == "north-1"
    assert report["algorithm"]["weights_sha256"] == TENSORS_SHA256
    assert "These were too rare in validation to be measured: filling." in report["limits"]
    assert triples(report) >= {
        ("16", "restoration", "filling"),
        ("36", "restoration", "crown"),
        ("36", "endodontic", "root_canal_filling"),
        ("46", "status", "missing"),
    }


def test_weights_of_format_1_may_have_fewer_classes_and_no_close_up_network(first_clinic, weights):
    keep_only_crowns(weights)

    report = read_without_torch(first_clinic, weights)

    found = {triple for triple in triples(report) if triple[2] != "missing"}
    assert found == {("36", "restoration", "crown")}


def test_weights_with_their_own_graphs_read_without_torch(tmp_path):
    """As `opgnode train --steps 0 --close-up-steps 0` of 52037d1 wrote them."""
    clinic = unpack(WITH_GRAPHS.parent, tmp_path)
    weights = shutil.copytree(WITH_GRAPHS, tmp_path / "weights")
    for name in LARGE_FILES_WITH_GRAPHS:
        (weights / name).write_bytes(bundled_with("52037d1", name))

    report = read_without_torch(clinic, weights)

    stored = json.loads((clinic / "read" / "plain" / "report.json").read_text("utf-8"))
    assert report["algorithm"]["weights"] == "north-2"
    assert report["algorithm"]["weights_sha256"] == stored["algorithm"]["weights_sha256"]
    assert triples(report) == triples(stored)
