"""OPGAgent's table 3 on the synthetic panoramic, which lacks 46 and has a crown on 36 and a filling on 16."""

import json

import pytest

from tests.support.images import dicom, save
from tests.support.models import Scripted, findings
from tests.support.programs import in_process

pytestmark = pytest.mark.slow

TRUTH = """file,location,field,value
a.dcm,46,status,missing
a.dcm,36,restoration,crown
a.dcm,16,restoration,filling
a.dcm,47,caries,present
a.dcm,24,status,implant
"""
AGREED = ("47 caries present", "24 status implant")


def two_opinions(call):
    if "the whole radiograph" not in call.prompt:
        return findings()
    return findings(*AGREED, "36 restoration crown", "11 caries present") if call.model == "a" else findings(*AGREED)


@pytest.fixture
def server():
    with Scripted(two_opinions) as scripted:
        yield scripted


@pytest.fixture
def run(tmp_path, server):
    save(dicom(), tmp_path / "a.dcm")
    (tmp_path / "truth.csv").write_text(TRUTH)
    tables = [f'[vlm.models.{name}]\nurl = "{server.url}"\nmodel = "{name}"' for name in "ab"]
    (tmp_path / "c.toml").write_text("\n".join(tables))
    command = ["eval", "ablation", tmp_path / "truth.csv", "--out", tmp_path / "out", "--config", tmp_path / "c.toml"]
    return lambda *flags: in_process(*command, *flags)


def rows_in(folder):
    return {row["name"]: row for row in json.loads((folder / "out" / "results.json").read_text())["rows"]}


def test_each_row_adds_a_component_and_a_run_that_failed_goes_on_where_it_stopped(run, server, tmp_path):
    server.script = lambda call: (404, {}) if "quadrant 3," in call.prompt else two_opinions(call)
    failed = run()
    assert failed.returncode == 1
    assert "404" in failed.stderr
    assert not (tmp_path / "out" / "results.json").exists()

    server.calls.clear()
    server.script = two_opinions
    assert run().returncode == 0
    assert "quadrant 3," in server.calls[0].prompt
    rows = rows_in(tmp_path)
    missed = {name: {location for location, *_ in row["errors"][0]["missed"]} for name, row in rows.items()}
    assert missed == {
        "planner": {"46", "16"},
        "zoo": {"46", "16", "36"},
        "spatial": {"16", "36"},
        "detection": {"16", "24"},
        "no-model": {"47", "24"},
    }
    assert (rows["planner"]["precision"]["value"], rows["zoo"]["precision"]["value"]) == (0.75, 1)
    gain = rows["spatial"]["f1"]["value"] - rows["zoo"]["f1"]["value"]
    assert rows["spatial"]["gain"]["value"] == pytest.approx(gain, abs=0.001)
    assert (tmp_path / "out" / "intervals.png").exists()


def test_models_that_give_no_usable_reply_do_not_get_the_detectors_score(run, server, tmp_path):
    server.script = lambda call: "A fine set of teeth."
    done = run("--row", "detection")
    assert rows_in(tmp_path)["detection"]["recall"]["value"] == 0
    assert "0 of 4" in done.stdout


def test_the_rows_without_detectors_run_none(run, tmp_path):
    assert run("--row", "planner", "--row", "zoo").returncode == 0
    assert not (tmp_path / "out" / "evidence").exists()
