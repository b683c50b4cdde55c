"""The Python API, as docs/python.md shows it."""

import base64
import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pydicom.uid import CTImageStorage

import opgnode
from opgnode_models import WeightsError
from opgnode_models.packs.function import FunctionPredictor
from opgnode_reporting import Report
from opgnode_reporting.view import corners
from tests.support.images import dicom, save


@pytest.fixture(scope="module")
def reader():
    return opgnode.Reader(device="cpu")


def test_a_data_set_is_read_and_left_as_it_was(reader):
    dataset = dicom(StudyID=None)
    before = dataset.to_json_dict()
    report = reader.read(dataset)
    assert ("36", "restoration", "crown") in {finding.triple for finding in report.findings}
    assert dataset.to_json_dict() == before


def test_a_data_set_without_a_transfer_syntax_is_refused_with_the_cause(reader):
    dataset = dicom()
    del dataset.file_meta
    with pytest.raises(opgnode.ImageError, match="Transfer Syntax UID"):
        reader.read(dataset)


@pytest.mark.slow
def test_results_go_to_the_folder_that_is_named_unless_it_is_another_images(reader, tmp_path):
    folder = tmp_path / "results" / "first"
    report = reader.read(str(save(dicom(), tmp_path / "a.dcm")), out=folder, also=["pdf"])
    assert {"sr.dcm", "seg.dcm", "overlay.png", "fhir.json", "pdf.dcm"} < {path.name for path in folder.iterdir()}
    with pytest.raises(opgnode.OperatorError, match="another image's results"):
        reader.read(dicom(), out=folder)
    assert Report.model_validate_json((folder / "report.json").read_bytes()) == report
    assert list(folder.parent.iterdir()) == [folder]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"image": dicom(SOPClassUID=CTImageStorage)}, opgnode.ImageError, "CT Image"),
        ({"image": dicom(np.zeros((600, 1200), np.uint8))}, opgnode.ImageError, "blank"),
        ({"image": __file__}, opgnode.ImageError, "not a DICOM"),
        ({"image": "absent.dcm"}, FileNotFoundError, "absent.dcm"),
        ({"image": "a.dcm", "also": "pdf", "out": "o"}, opgnode.OperatorError, "is a list"),
        ({"image": "a.dcm", "also": ["pdf"]}, opgnode.OperatorError, "needs `out`"),
    ],
)
def test_an_error_says_whose_fault_it_is(reader, arguments, error, message):
    with pytest.raises(error, match=message):
        reader.read(**arguments)


def test_unusable_weights_are_the_operators_fault(tmp_path):
    with pytest.raises(opgnode.OperatorError, match=r"weights\.safetensors"):
        opgnode.read(dicom(), weights=tmp_path)


@pytest.fixture(scope="module")
def exam(reader):
    return reader.examine(dicom())


def test_an_examination_has_tables_that_cite_each_other_and_shows_itself(exam):
    crown = next(row for row in exam.findings if (row["location"], row["value"]) == ("36", "crown"))
    (detection,) = [row for row in exam.evidence if row["id"] in crown["evidence"]]
    assert (detection["label"], detection["outcome"], detection["outline"]) == ("crown", "finding", crown["outline"])
    assert re.search(r"36 +restoration +crown", repr(exam))
    assert "<td>36</td><td>restoration</td><td>crown</td>" in exam._repr_html_()
    shown = base64.b64decode(re.search(r"base64,([^\"]*)", exam._repr_html_())[1])
    assert Image.open(io.BytesIO(shown)).size == exam.overlay.size


def test_an_examination_answers_or_says_that_it_cannot(exam):
    assert exam.ask("Does 36 have a crown?").verdict == "yes"
    assert exam.ask("What is on 36?", ["An implant", "A crown"]).choice == "B"
    with pytest.raises(opgnode.OperatorError, match="not understood"):
        exam.ask("Will it rain?")


@pytest.mark.parametrize("form", ["box", "outline", "mask"])
def test_a_function_is_a_pack_whose_shapes_are_bound_to_teeth(exam, form):
    x0, y0, x1, y1 = box = tuple(map(round, exam.report.tooth("34").box))

    def find(image):
        assert np.array_equal(image, exam.image)
        mask = np.zeros(image.shape, bool)
        mask[y0:y1, x0:x1] = True
        return [("Krone", np.float32(0.9), {"box": box, "outline": corners(box), "mask": mask}[form])]

    own = opgnode.examine(dicom(), models=[opgnode.Model(find, {"Krone": "crown"})])
    assert [row["location"] for row in own.findings if row["value"] == "crown"] == ["34"]
    assert [row["box"] for row in own.evidence if row["model"] == "find"] == [pytest.approx(box, abs=0.5)]
    assert own.report.models[-1].name == "find"


def test_a_functions_unknown_class_is_an_error_that_shows_the_python_to_write():
    with pytest.raises(opgnode.OperatorError) as raised:
        opgnode.Reader(models=[opgnode.Model(lambda _: [], ["Dentikel", "Fillings"])])
    assert "opgnode.Model classes={'Dentikel': '', 'Fillings': 'filling'}" in str(raised.value)
    assert "--config" not in str(raised.value)


def test_an_array_is_refused_with_the_remedy(reader):
    with pytest.raises(opgnode.OperatorError, match="as a PNG first"):
        reader.examine(np.zeros((600, 1200), np.uint8))


@pytest.mark.parametrize(
    ("returned", "cause"),
    [
        (None, "must return a list"),
        ([("crown", (1, 2, 30, 40))], "must give each object as"),
        ([("crwn", 0.9, (1, 2, 30, 40))], "crwn, which is not among its `classes`"),
        ([("crown", 90, (1, 2, 30, 40))], "not from 0 to 1"),
        ([("crown", 0.9, (0.1, 0.2, 0.3, 0.4))], "in pixels"),
        ([("crown", 0.9, (300, 200, 30, 40))], "in pixels"),
        ([("crown", 0.9, np.ones((64, 64)))], r"a mask \(600, 1200\)"),
    ],
)
def test_what_a_function_returns_is_checked(returned, cause):
    predict = FunctionPredictor("find", lambda _: returned, ["crown"])
    with pytest.raises(WeightsError, match=cause):
        predict([np.zeros((600, 1200), np.uint8)], 0.25)


@pytest.mark.slow
def test_the_manuals_examples_run_without_torch_or_a_ledger(tmp_path):
    (tmp_path / "demo-output").mkdir()
    save(dicom(), tmp_path / "demo-output" / "source.dcm")
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    check = "import sys; print({'torch', 'matplotlib', 'sqlalchemy', 'celery'} & set(sys.modules))"
    done = subprocess.run([sys.executable, "-c", "\n".join([*examples, check])], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b"36 restoration crown" in done.stdout
    assert b"Bright spot" in done.stdout
    assert done.stdout.endswith(b"set()\n")
