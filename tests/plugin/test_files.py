"""`opgnode read`: which files are read, and which folder gets each one's results."""

import json
import signal
import subprocess
import sys
from itertools import islice

import numpy as np
import psutil
import pytest
from PIL import Image
from pydicom import dcmread

from opgnode.config.settings import Settings
from opgnode.files.folders import FolderNames
from opgnode.files.inputs import find_images
from opgnode.files.processes import default_workers
from opgnode.pipeline.run import Pipeline
from opgnode_dicom.conformance import Limits
from tests.support.images import dicom, save, synthetic
from tests.support.programs import in_process, opgnode, validation_errors

RESULTS = {"report.json", "sr.dcm", "seg.dcm", "overlay.dcm", "overlay.png", "fhir.json"}
VLM = {"models": {"one": {"url": "http://127.0.0.1:1/v1", "model": "m"}}}


def findings(folder):
    report = json.loads((folder / "report.json").read_text())
    return {(finding["location"], finding["field"], finding["value"]) for finding in report["findings"]}


def names_in(folder):
    return {path.name for path in folder.iterdir()}


def patients_by_folder(out):
    return {folder.name: dcmread(folder / "sr.dcm").PatientID for folder in out.iterdir()}


def export(folder, dataset):
    """As a viewer's export names every patient's first image."""
    folder.mkdir()
    save(dataset, folder / "IM000001.dcm")
    return folder


@pytest.mark.slow
def test_every_format_is_read_and_each_bad_file_gets_one_line(tmp_path):
    folder = tmp_path / "in"
    out = folder / "out"
    grey = synthetic()
    (folder / "sub").mkdir(parents=True)
    whole = save(dicom(), folder / "clean.dcm").read_bytes()
    Image.fromarray(grey).convert("RGBA").save(folder / "[bold] é.png")
    Image.fromarray(grey.astype(np.uint16) * 257).save(folder / "sub" / "clean.TIF")
    exif = Image.Exif()
    exif[0x0112] = 2  # mirrored
    Image.fromarray(grey[:, ::-1]).save(folder / "phone.jpg", quality=98, exif=exif)
    Image.new("1", (9000, 5000)).save(folder / "vast.png")
    bad = {"empty.dcm": b"", "half.dcm": whole[:9000], "words.dcm": b"hello " * 99}
    for name, content in (bad | {"half.jpg": (folder / "phone.jpg").read_bytes()[:9000], ".DS_Store": b"x"}).items():
        (folder / name).write_bytes(content)

    done = in_process("read", folder, tmp_path / "absent.dcm", "--out", out)

    causes = {"empty.dcm": "empty", "half.dcm": "cut short", "half.jpg": "cut short", "vast.png": "36 megapixels"}
    causes |= {"words.dcm": "not a DICOM", "absent.dcm": "No such file"}
    assert done.returncode == 1
    for line, (name, cause) in zip(done.stderr.splitlines(), causes.items(), strict=True):
        assert cause in line.partition(f"{name}: ")[2]
    assert names_in(out) == {"clean", "clean-2", "[bold] é", "phone"}
    assert names_in(out / "clean") == RESULTS
    assert findings(out / "clean") == findings(out / "clean-2") == findings(out / "[bold] é")
    assert ("36", "restoration", "crown") in findings(out / "phone")
    assert "[bold] é.png" in done.stdout
    assert len(find_images([folder], out, Limits())) == 9  # a second run would not read the results
    assert validation_errors(*(out / "phone" / f"{name}.dcm" for name in ("source", "sr", "seg", "overlay"))) == []


@pytest.mark.slow
def test_the_same_image_replaces_its_results_and_no_other_file(tmp_path):
    image = save(dicom(), tmp_path / "a.dcm")
    folder = tmp_path / "out" / "a"
    (tmp_path / "site.toml").write_text("[experts.history]\nenabled = false")
    assert in_process("read", image, "--out", folder.parent, "--gsps").returncode == 0
    (folder / "notes.txt").write_text("mine")
    (folder / ".hidden").write_text("mine too")

    done = in_process("read", image, folder / "overlay.png", "--out", folder.parent, "--config", tmp_path / "site.toml")

    assert {field for _, field, _ in findings(folder)} == {"status"}
    assert names_in(folder) == RESULTS | {"notes.txt", ".hidden"}
    assert names_in(folder.parent) == {"a"}
    assert done.returncode == 1
    assert "a result of opgnode" in done.stderr


@pytest.mark.slow
def test_another_patients_file_of_the_same_name_gets_the_next_free_folder(tmp_path):
    out = tmp_path / "results"
    first = dicom(PatientID="A")
    monday = export(tmp_path / "mon", first)
    tuesday = export(tmp_path / "tue", dicom(PatientID="B", SOPInstanceUID=first.SOPInstanceUID))
    assert in_process("read", monday, "--out", out).returncode == 0

    done = in_process("read", tuesday, "--out", out)

    assert done.returncode == 0
    assert f"-> {out / 'IM000001-2'} (not {out / 'IM000001'}, which holds another image's results" in done.stdout
    assert patients_by_folder(out) == {"IM000001": "A", "IM000001-2": "B"}
    assert in_process("read", tuesday, monday, "--out", out).returncode == 0
    assert patients_by_folder(out) == {"IM000001": "A", "IM000001-2": "B"}


@pytest.mark.slow
def test_a_folder_that_we_did_not_write_is_left_alone_and_a_failure_disowns_it(tmp_path):
    image = save(dicom(), tmp_path / "a.dcm")
    theirs = tmp_path / "out" / "a" / "report.json"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("another program's")
    assert in_process("read", image, "--out", tmp_path / "out").returncode == 0
    assert theirs.read_text() == "another program's"
    assert names_in(tmp_path / "out" / "a-2") == RESULTS

    image.write_bytes(image.read_bytes()[:9000])
    done = in_process("read", image, "--out", tmp_path / "out")

    assert done.returncode == 1
    assert f"what {theirs.parent} holds is from an earlier run" in done.stderr


def test_files_named_by_uid_and_clashing_names_get_folders_of_their_own(tmp_path):
    files = [tmp_path / name for name in ("1.2.3", "1.2.4", "a.dcm", "A.png", "a-2.dcm", "...dcm")]
    names = FolderNames(tmp_path / "out", files)
    chosen = []
    for file in files:
        chosen.append(next(names.candidates(file)))
        names.use(chosen[-1])
    assert [folder.name for folder in chosen] == ["1.2.3", "1.2.4", "a", "A-3", "a-2", "...dcm"]
    assert [folder.name for folder in islice(names.candidates(files[2]), 2)] == ["a-4", "a-5"]


@pytest.mark.slow
def test_an_image_that_lies_wrongly_is_told_the_flags_that_put_it_right(tmp_path):
    for name, stored in (("sideways", np.rot90), ("upended", np.flipud)):
        save(dicom(np.ascontiguousarray(stored(synthetic()))), tmp_path / f"{name}.dcm")

    sideways, upended = in_process("read", tmp_path, "--out", tmp_path / "out").stderr.splitlines()
    turned = in_process("read", tmp_path / "sideways.dcm", "--turn", 180, "--out", tmp_path / "out")

    assert sideways.endswith("(try --turn 90)")
    assert "--flip --turn 180 or --force)" in upended
    assert (turned.returncode, "(try" in turned.stderr) == (1, False)


def folder_of_images(folder, count):
    folder.mkdir()
    for number in range(count):
        save(dicom(PatientID=f"P{number}"), folder / f"{number:02}.dcm")
    return folder


@pytest.mark.slow
def test_several_processes_give_the_same_lines_folders_and_findings_as_one(tmp_path):
    exports = [export(tmp_path / name, dicom(PatientID=name)) for name in ("b", "a")]
    save(dicom(np.zeros((600, 1200), np.uint8)), exports[0] / "blank.dcm")
    (exports[0] / "words.dcm").write_text("hello " * 99)
    outputs = []
    for workers in (1, 2):
        out = tmp_path / f"by-{workers}"
        flags = ["--out", out, "--workers", workers, "--flip", "--gsps", "--notation", "palmer"]
        done = opgnode("read", *exports, tmp_path / "absent.dcm", *flags)
        lines = (done.stdout + done.stderr).replace(str(out), "")
        reports = {folder.name: json.loads((folder / "report.json").read_text()) for folder in out.iterdir()}
        undated = {name: report | {"created": None} for name, report in reports.items()}
        outputs.append((done.returncode, lines, undated, patients_by_folder(out), names_in(out / "IM000001")))
    assert outputs[0] == outputs[1]
    assert patients_by_folder(out) == {"IM000001": "b", "IM000001-2": "a"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("victim", "number", "status"),
    [
        ("reader", signal.SIGKILL, 1),
        ("command", signal.SIGKILL, -signal.SIGKILL),
        ("command", signal.SIGTERM, 143),
    ],
)
def test_a_stopped_process_leaves_no_other_running_and_no_partial_results(tmp_path, victim, number, status):
    folder = folder_of_images(tmp_path / "in", 12)
    command = [sys.executable, "-m", "opgnode", "read", folder, "--out", tmp_path / "out", "--workers", "2"]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as running:
        running.stdout.readline()
        readers = [child for child in running.children() if "spawn_main" in " ".join(child.cmdline())]
        (readers[0] if victim == "reader" else running).send_signal(number)
        _, complaint = running.communicate(timeout=60)  # which waits for every process that shares the pipes
    assert (len(readers), running.returncode, "Traceback" in complaint) == (2, status, False)
    assert ("try --workers 1" in complaint) == (victim == "reader")
    if status > 0:
        assert all(names_in(results) == RESULTS for results in (tmp_path / "out").iterdir())


@pytest.mark.parametrize(
    ("cores", "images", "settings", "workers"),
    [(2, 11, {}, 1), (2, 12, {}, 2), (1, 99, {}, 1), (64, 99, {}, 4), (8, 99, {"vlm": VLM}, 1)],
)
def test_only_many_images_and_our_own_networks_get_several_processes(monkeypatch, cores, images, settings, workers):
    monkeypatch.setattr("opgnode.files.processes.cores", lambda: cores)
    pipeline = Pipeline(Settings.model_validate({"device": "cpu", **settings}))
    assert default_workers(pipeline, images) == workers
