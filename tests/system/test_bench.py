import json

import numpy as np
import pytest

from tests.support.images import dicom, save
from tests.support.programs import in_process, opgnode

pytestmark = pytest.mark.slow


def test_bench_measures_every_figure_and_leaves_the_sites_systems_alone(tmp_path, pacs):
    (tmp_path / "s.toml").write_text(f'pacs = "{pacs.address}"\ndata_dir = "data"\n[limits]\nfree_disk_mb = 1')
    done = opgnode("bench", "--reads", 1, "--burst", 2, "--no-baseline", "--json", "-c", tmp_path / "s.toml")
    assert done.returncode == 0, done.stderr
    figures = json.loads(done.stdout)
    stages = figures["read"]["seconds"]
    assert max(stages, key=stages.get) == "read"
    assert list(stages) == ["decode", "network", "grounding", "SR", "SEG", "overlay", "FHIR", "read"]
    assert min(figures["latency_s"], figures["burst"]["per_minute"], figures["fourfold"]["peak_mb"]) > 0
    assert 100 < figures["burst"]["worker_peak_mb"] < figures["burst"]["node_peak_mb"] < 1500
    assert figures["node_adds_s"]["median"] == pytest.approx(figures["latency_s"] - stages["read"], abs=0.05)
    assert figures["cold_s"] > 0
    assert figures["node_adds_in_reads"] * stages["read"] == pytest.approx(figures["node_adds_s"]["median"])
    assert figures["burst_share_of_read_rate"] * 60 / stages["read"] == pytest.approx(figures["burst"]["per_minute"])
    assert figures["baseline_in_reads"] is None
    assert figures["processor"]["name"]
    assert {part for part, seconds in figures["burst"]["cpu_s_each"].items() if seconds > 0} == {
        "listen",
        "detect",
        "report+seal",
        "deliver",
    }
    assert (pacs.datasets, (tmp_path / "data").exists()) == ([], False)


def test_bench_names_the_file_in_a_folder_that_it_cannot_use(tmp_path):
    save(dicom(), tmp_path / "a.dcm")
    save(dicom(np.zeros((600, 1200), np.uint8)), tmp_path / "blank.dcm")
    done = in_process("bench", tmp_path, "--no-baseline")
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert done.stderr.startswith(f"opgnode: {tmp_path / 'blank.dcm'}: ")
