"""`opgnode read`: which files are read, and which folder gets each one's results."""

import json
from itertools import islice

import numpy as np
import pytest
from PIL import Image
from pydicom import dcmread

from opgnode.files.folders import FolderNames
from opgnode.files.inputs import find_images
from opgnode_dicom.conformance import Limits
from tests.support.images import dicom, save, synthetic
from tests.support.programs import in_process, validation_errors

RESULTS = {"report.json", "sr.dcm", "seg.dcm", "overlay.dcm", "overlay.png", "fhir.json"}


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
