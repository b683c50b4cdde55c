"""`eval` in a process that can import none of the packages that the extras bring."""

import json
import subprocess
import sys

import pytest

from tests.support.images import synthetic
from tests.support.labels import coco, write_picture

pytestmark = pytest.mark.slow

WITHOUT_EXTRAS = """
import sys

sys.modules.update(dict.fromkeys(["torch", "monai", "onnxscript", "matplotlib"]))
from opgnode.cli import main

main()
"""


def evaluate(*arguments):
    """Run `opgnode eval`, and return the lines that say how to install something."""
    command = [sys.executable, "-c", WITHOUT_EXTRAS, "eval", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [line for line in done.stdout.splitlines() if "pip install" in line]


def names_in(folder):
    return {file.name for file in folder.iterdir()}


def test_findings_are_scored_without_a_plot_and_an_earlier_runs_plot_is_moved_away(tmp_path):
    write_picture(tmp_path / "a.png", synthetic())
    (tmp_path / "truth.csv").write_text("file,location,field,value\na,36,restoration,crown")
    out = tmp_path / "out"
    out.mkdir()
    (out / "intervals.png").touch()
    (advice,) = evaluate("findings", tmp_path / "truth.csv", "--out", out)
    assert "[plots]" in advice
    assert names_in(out) == {"results.json", "results.csv", "earlier"}
    assert names_in(out / "earlier" / "1") == {"intervals.png"}
    assert json.loads((out / "results.json").read_text())["score"]["value"] == 1


def test_detectors_are_scored_without_plots_and_surface_metrics(tmp_path):
    labels = coco(tmp_path / "set", [("crown", (400, 180, 432, 240))], seeds=[1])
    out = tmp_path / "out"
    plots_advice, surface_advice = evaluate("detectors", labels, "--out", out)
    assert "[plots]" in plots_advice
    assert "[train]" in surface_advice
    assert names_in(out) == {"results.json", "results.csv"}
    (crowns,) = json.loads((out / "results.json").read_text())["classes"]
    assert list(crowns) == ["name", "labelled", "ap50", "f1", "precision", "recall", "dice", "confidence", "labels"]
    assert crowns["dice"] is not None


def test_questions_are_scored_without_a_plot(tmp_path):
    write_picture(tmp_path / "a.png", synthetic())
    (tmp_path / "q.csv").write_text("image,question,option1,option2,answer\na.png,Which tooth is absent?,36,46,B")
    out = tmp_path / "out"
    (advice,) = evaluate("vqa", tmp_path / "q.csv", "--out", out)
    assert "[plots]" in advice
    assert names_in(out) == {"answers.jsonl", "results.jsonl", "summary.json", "evidence"}
    (row,) = json.loads((out / "summary.json").read_text())["rows"]
    assert row["score"] == 100
