"""A site's own models: `--model`, the `models` settings and `models check`."""

import json
import re
import subprocess
import sys

import cv2
import numpy as np
import pytest

from opgnode.config.experts import ModelSettings, model_tables
from opgnode.config.loading import load_settings
from opgnode.errors import OperatorError
from opgnode.pipeline.cache import experts_fingerprint
from opgnode.pipeline.detection.combining import with_watched
from opgnode.pipeline.detection.loading import load_detector
from opgnode.pipeline.grounding import ground
from opgnode.pipeline.image.radiograph import open_radiograph
from opgnode.tools import model_check
from opgnode_dicom.conformance import Limits
from opgnode_models import WeightsError
from opgnode_models.weights import BUNDLED, file_sha256
from opgnode_reporting import Report
from tests.support.evidence import NOW, triples
from tests.support.images import dicom, save
from tests.support.kinds import restored_vocabulary
from tests.support.onnx_models import letterboxed, write_yolo
from tests.support.programs import in_process

DENTEX = ["Impacted", "Caries", "Periapical Lesion", "Deep Caries"]


def read(detector):
    return ground(detector.detect(open_radiograph(dicom(), Limits())), NOW)


def with_model(path, experts=None, **chosen):
    settings = load_settings(models={"own": {"path": path, **chosen}}, experts=experts)
    return load_detector(None, settings.experts, models=settings.models)


@pytest.fixture(scope="module")
def bundled(detector):
    return read(detector)


@pytest.fixture(scope="module")
def on(bundled):
    """Each tooth's box in a YOLO's input."""
    return {tooth.fdi: letterboxed(tooth.box) for tooth in bundled.teeth}


@pytest.fixture
def scan(tmp_path):
    return save(dicom(), tmp_path / "scan.dcm")


def test_models_take_over_their_classes_and_the_report_names_them(tmp_path, scan, on, bundled):
    (tmp_path / "other").mkdir()
    objects = [("Deep Caries", 0.9, on["34"]), ("Periapical Lesion", 0.8, on["44"])]
    dentex = write_yolo(tmp_path / "best.onnx", DENTEX, objects, license="AGPL-3.0")
    fillings = write_yolo(tmp_path / "other" / "best.onnx", ["Fillings", "attrition"], [("Fillings", 0.9, on["37"])])
    done = in_process("read", scan, "--out", tmp_path / "out", "--model", dentex, "--model", fillings)
    assert done.returncode == 0, done.stderr

    report = json.loads((tmp_path / "out" / "scan" / "report.json").read_text())
    found = {(one["location"], one["field"], one["value"]) for one in report["findings"]}
    new = {("34", "caries", "present"), ("44", "periapical", "present"), ("37", "restoration", "filling")}
    assert ("36", "restoration", "crown") in found
    assert found == {triple for triple in triples(bundled) if triple[2] != "filling"} | new
    weights, first, second = report["models"][-3:]
    assert (first["name"], first["sha256"], first["terms"]) == ("best.onnx", file_sha256(dentex), "AGPL-3.0")
    assert (second["sha256"], second["classes"]) == (file_sha256(fillings), ["filling"])
    assert {"caries", "caries_lesion", "periapical_lesion", "filling"}.isdisjoint(weights["classes"])
    assert "These classes of best.onnx are not reported: attrition." in report["limits"]
    assert any(file_sha256(dentex)[:12] in limit for limit in report["limits"])


@pytest.mark.parametrize(("use", "stays"), [("replace", False), ("join", True)])
def test_the_bundled_limit_on_a_class_goes_when_a_model_replaces_that_class(tmp_path, detector, use, stays):
    def on(word, limits):
        sentences = [limit.parameters["text"] for limit in limits if "text" in limit.parameters]
        return {sentence for sentence in sentences if word in sentence}

    limits = with_model(write_yolo(tmp_path / "a.onnx", ["Cavity"]), use=use).limits
    assert on("cari", detector.limits)
    assert on("cari", limits) == (on("cari", detector.limits) if stays else set())
    assert on("", limits) >= on("", detector.limits) - on("cari", detector.limits)


def test_ask_answers_from_the_model(tmp_path, scan, on):
    model = write_yolo(tmp_path / "best.onnx", DENTEX, [("Caries", 0.9, on["34"])])
    assert "34" in in_process("ask", scan, "Which teeth have caries?", "--model", model).stdout


def test_an_unknown_class_is_an_error_whose_mapping_works_as_it_is_shown(tmp_path, scan, on):
    model = write_yolo(tmp_path / "Mein Modell.onnx", ["Krone", "Zähne", "Implant"], [("Krone", 0.9, on["34"])])
    done = in_process("read", scan, "--out", tmp_path / "out", "--model", model)
    assert (done.returncode, "unknown classes Krone, Zähne." in done.stderr) == (2, True)

    line = re.search(r"write (models.*} })", done.stderr)[1]
    settings = tmp_path / "settings.toml"
    settings.write_text(line.replace('""', '"crown"', 1).replace("mein-modell", "krone"), "utf-8")
    assert list(load_settings(settings, models=model_tables([model])).models) == ["krone"]
    report = read(load_detector(models=load_settings(settings).models))
    assert {location for location, _, value in triples(report) if value == "crown"} == {"34"}
    assert in_process("models", "check", model, "-c", settings, "--out", tmp_path / "a.png").returncode == 0


def test_the_mapping_that_is_shown_for_a_watched_model_leaves_it_watched(tmp_path, scan):
    model = write_yolo(tmp_path / "a.onnx", ["Krone"])
    settings = tmp_path / "a.toml"
    settings.write_text('[models.north]\npath = "a.onnx"\nuse = "watch"\n')
    done = in_process("models", "check", model, scan, "-c", settings, "--out", tmp_path / "a.png")
    line = re.search("write (.*) and fill in our", done.stderr)[1]
    settings.write_text(settings.read_text() + line.replace('""', '"crown"'))
    assert load_settings(settings).models == {
        "north": ModelSettings(path=model, use="watch", classes={"Krone": "crown"})
    }


def test_a_flag_adds_a_model_beside_its_namesake_in_the_settings(tmp_path):
    (tmp_path / "a.toml").write_text('models.best = { path = "old/best.onnx", use = "join", threshold = 0.9 }')
    new = tmp_path / "new" / "best.onnx"
    assert load_settings(tmp_path / "a.toml", models=model_tables([new])).models == {
        "best": ModelSettings(path=tmp_path / "old" / "best.onnx", use="join", threshold=0.9),
        "best-2": ModelSettings(path=new),
    }


@pytest.mark.parametrize(
    ("classes", "cause"),
    [
        ({"Crwn": "crown"}, "the model has no class crwn, only Crown, Mandibular Canal"),
        ({"Crown": "krone"}, "Crown cannot be krone, since ours are the FDI numbers, appliance"),
        ({"Mandibular Canal": "mandibular_canal"}, "the model gives only boxes"),
        ({"Crown": ""}, "all of its classes are left out"),
    ],
)
def test_a_mapping_that_cannot_work_is_refused(tmp_path, classes, cause):
    with pytest.raises(WeightsError, match=cause):
        with_model(write_yolo(tmp_path / "a.onnx", ["Crown", "Mandibular Canal"]), classes=classes)


def test_thresholds_and_switched_off_experts_hold_for_a_model(tmp_path, on):
    model = write_yolo(tmp_path / "a.onnx", DENTEX, [("Caries", 0.3, on["34"]), ("Impacted", 0.9, on["44"])])

    def thresholds(*experts, **chosen):
        detections = with_model(model, *experts, **chosen).detect(open_radiograph(dicom(), Limits())).detections
        return {one.label: one.threshold for one in detections if one.label in ("caries", "impacted")}

    assert thresholds() == {"caries": 0.25, "impacted": 0.25}
    assert thresholds({"impaction": {"enabled": False}, "caries": {"threshold": 0.5}}) == {"caries": 0.5}
    assert thresholds({"caries": {"threshold": 0.5}}, threshold=0.4) == {"caries": 0.4, "impacted": 0.4}


def test_a_model_of_some_numbers_leaves_one_number_on_each_tooth_and_moves_no_finding(tmp_path, on, bundled):
    report = read(with_model(write_yolo(tmp_path / "a.onnx", ["28", "36"], [("28", 0.9, on["27"])])))
    assert {tooth.fdi for tooth in report.teeth} == set(on) - {"27", "36"} | {"28"}
    assert [tooth.outline for tooth in report.teeth if tooth.fdi == "28"] == [
        tooth.outline for tooth in bundled.teeth if tooth.fdi == "27"
    ]
    assert "crown" not in {value for *_, value in triples(report)}
    assert "crown" in {one.label for one in report.unbound}


def test_a_joined_model_adds_to_the_bundled_findings_and_both_are_cited(tmp_path, on, bundled):
    model = write_yolo(tmp_path / "a.onnx", ["Crown"], [("Crown", 0.9, on["34"]), ("Crown", 0.7, on["36"])])
    report = read(with_model(model, use="join"))
    assert triples(report) == triples(bundled) | {("34", "restoration", "crown")}
    (crown,) = [one for one in report.findings_at("36") if one.value == "crown"]
    assert {entry.model for entry in report.audit if entry.id in crown.evidence} == {"", "own"}
    assert any("joins the standard weights for crown" in limit for limit in report.limits)


@pytest.mark.parametrize("use", ["replace", "join"])
def test_a_watched_model_changes_nothing_and_gives_what_it_would_give_in_use(tmp_path, on, bundled, use):
    objects = [("28", 0.9, on["27"]), ("Filling", 0.9, on["34"])]
    model = write_yolo(tmp_path / "a.onnx", ["28", "36", "Filling"], objects)
    chosen = {"own": ModelSettings(path=model, use="watch")}
    evidence = load_detector(models=chosen).detect(open_radiograph(dicom(), Limits()))
    assert ground(evidence, NOW).model_dump(exclude={"source"}) == bundled.model_dump(exclude={"source"})

    supposed = ground(with_watched(evidence, "own", replacing=use == "replace"), NOW)
    in_use = read(with_model(model, use=use))
    assert ("34", "restoration", "filling") in triples(supposed)
    assert (supposed.teeth, supposed.findings, supposed.unbound) == (in_use.teeth, in_use.findings, in_use.unbound)


def test_a_flag_puts_a_watched_model_to_use_except_on_a_node(tmp_path):
    (tmp_path / "a.toml").write_text('models.north = { path = "best.onnx", use = "watch" }')
    flag = model_tables([tmp_path / "best.onnx"])
    assert load_settings(tmp_path / "a.toml", models=flag).models["north"].use == "replace"
    assert load_settings(tmp_path / "a.toml", models=flag, for_node=True).models["north"].use == "watch"


def test_a_class_becomes_a_new_kind_whose_reports_open_without_the_settings(tmp_path, scan, on):
    objects = [("Supra eruption", 0.9, on["34"]), ("Stein", 0.8, letterboxed((100, 450, 130, 480)))]
    write_yolo(tmp_path / "a.onnx", ["Supra eruption", "Stein"], objects)
    (tmp_path / "a.toml").write_text("""
        kinds.supra_eruption = {}
        kinds.sialolith = { words = "Salivary stone", place = "soft_tissue" }
        models.own = { path = "a.onnx", classes = { Stein = "sialolith" } }
    """)
    with restored_vocabulary():
        done = in_process("read", scan, "--out", tmp_path / "out", "-c", tmp_path / "a.toml", "--pdf")
        assert done.returncode == 0, done.stderr
        assert "34" in in_process("ask", scan, "Which teeth have supra eruption?", "-c", tmp_path / "a.toml").stdout
    assert "Salivary stone" in (tmp_path / "out" / "scan" / "fhir.json").read_text()
    with restored_vocabulary():
        report = Report.model_validate_json((tmp_path / "out" / "scan" / "report.json").read_bytes())
        new = {("34", "supra_eruption", "present"), ("soft_tissue_right", "sialolith", "present")}
        assert new < triples(report)
        assert report.findings_at("soft_tissue_right")[0].term.words == "Salivary stone"


@pytest.mark.parametrize("name", ["caries", "crown", "caries_lesion", "tooth", "mandibular_canal"])
def test_a_new_kind_cannot_take_a_name_that_has_a_meaning(name):
    with pytest.raises(OperatorError, match=f"the kind {name} cannot be added"):
        load_settings(kinds={name: {}})


def test_a_weights_folder_is_a_model_too(bundled):
    report = read(with_model(BUNDLED, classes={"crown": ""}))
    assert triples(report) == triples(bundled)
    assert report.models[-2].classes == ("crown",)


def test_cached_evidence_is_not_reused_for_a_changed_model(tmp_path):
    settings = load_settings(models=model_tables([write_yolo(tmp_path / "a.onnx", ["Crown"])]))
    before = experts_fingerprint(settings)
    write_yolo(tmp_path / "a.onnx", ["Implant"])
    assert experts_fingerprint(settings) != before


def test_the_check_shows_classes_time_and_a_picture_even_before_they_are_mapped(tmp_path, scan):
    model = write_yolo(tmp_path / "a.onnx", ["Crown", "Zahn"], [("Zahn", 0.9, letterboxed((300, 200, 400, 350)))])
    done = in_process("models", "check", model, scan, "--out", tmp_path / "a.png")
    assert (done.returncode, 'classes = { "Zahn" = "" }' in done.stderr) == (2, True)
    shown = " ".join(done.stdout.split())
    assert "Format: YOLO export Takes: 640 by 640 pixels Gives: boxes" in shown
    assert re.search(r"Crown crown 0 Zahn UNKNOWN 1 Time: \d+ ms", shown)
    is_coloured = np.ptp(cv2.imread(str(tmp_path / "a.png")), axis=2) > 0
    assert is_coloured[350, 300:400].all()
    assert not is_coloured[360:].any()


@pytest.mark.parametrize("out", ["scan.png", "a.onnx"])
def test_the_check_overwrites_neither_the_radiograph_nor_the_model(tmp_path, out):
    model = write_yolo(tmp_path / "a.onnx", ["Crown"])
    cv2.imwrite(str(tmp_path / "scan.png"), dicom().pixel_array)
    before = (tmp_path / out).read_bytes()
    done = in_process("models", "check", model, tmp_path / "scan.png", "--out", tmp_path / out)
    assert (done.returncode, "--out" in done.stderr) == (2, True)
    assert (tmp_path / out).read_bytes() == before


def test_the_checks_picture_has_every_text_of_detections_in_a_corner(tmp_path):
    def inked(count, corner):
        found = [model_check.Found("Crown", 0.9, (corner,) * 3)] * count
        model_check.draw(np.zeros((200, 400), np.float32), found, tmp_path / "new" / "a.png")
        return cv2.imread(str(tmp_path / "new" / "a.png")).any(axis=2).sum()

    assert inked(3, (395, 195)) > 2.5 * inked(1, (100, 100))


@pytest.mark.slow
def test_a_node_does_not_start_with_a_model_that_cannot_be_used(tmp_path):
    model = write_yolo(tmp_path / "a.onnx", ["Zahn"])
    done = in_process("serve", "--port", 0, "--data-dir", tmp_path / "data", "--model", model)
    assert (done.returncode, "unknown classes Zahn" in done.stderr) == (2, True)


@pytest.mark.slow
def test_an_onnx_model_needs_no_torch(tmp_path):
    model = write_yolo(tmp_path / "a.onnx", ["Crown"])
    code = "import sys; sys.modules['torch'] = None; from opgnode.cli import main; main()"
    command = [sys.executable, "-c", code, "models", "check", model, "--device", "cpu", "--out", tmp_path / "a.png"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
